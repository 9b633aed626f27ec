"""What ANP's agents saw at one station: its pump prices and its fuel samples."""

import msgspec
from sqlalchemy import select

from postos.directory.inputs import counted
from postos.directory.queries.prices import recent_prices
from postos.directory.queries.view import View
from postos.directory.stores import schema
from postos.domain.fuel_samples import Sample
from postos.domain.prices import Price

_decode_sample = msgspec.json.Decoder(Sample).decode


class Observations(msgspec.Struct, frozen=True):
    """Each list is newest first."""

    prices: list[Price]
    samples: list[Sample]


def observations(view: View, cnpj: str) -> Observations:
    return Observations(recent_prices(view, cnpj), _samples(view, cnpj))


def _samples(view: View, cnpj: str) -> list[Sample]:
    """A sample in two files, such as a month's and its year's, is as the first gives it."""
    ids, results = counted.read(view.connection, "pmqc_results"), schema.pmqc_results.c
    query = select(results.id, results.sample).where(results.cnpj == cnpj).order_by(results.id)
    found: dict[tuple[str, str, str], Sample] = {}
    for id_, text in view.connection.execute(query) if ids else ():
        if id_ in ids:
            sample = _decode_sample(text)
            found.setdefault((sample.collected_on, sample.sample_ref, sample.product or ""), sample)
    return [found[key] for key in sorted(found, reverse=True)]
