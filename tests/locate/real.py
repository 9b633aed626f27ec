"""The real data sets as `locate` takes them, read by the project's own readers."""

from postos.domain.addresses.address import parse_address
from postos.domain.addresses.municipality import bundled_table
from postos.domain.dates import iso_date
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.places.evidence import PmqcPoint
from postos.domain.places.location import Listing
from postos.evidence.scanning import EvidenceFile
from postos.sources.anp.registry import read_registry
from postos.sources.anp.surveys import read_pmqc
from postos.sources.archives import unwrap
from postos.sources.publishers import recognise
from tests.evidence.samples import KeptEvidence
from tests.reference import real_data


def _source(name):
    (source,) = unwrap(real_data(name))
    return source


def listings(name):
    return [_listing(row) for row in read_registry(_source(name), None)]


def _listing(row):
    (code,) = bundled_table().codes(row.municipality, row.uf)
    return Listing(
        cnpj=parse_cnpj(row.cnpj),
        legal_name=row.legal_name,
        address=parse_address(row.address, row.complement),
        municipality=bundled_table().name(code),
        municipality_ibge=code,
        uf=row.uf,
        brand=row.brand,
        district=row.district,
        postal_code=row.postal_code,
        authorized_on=iso_date(row.authorized_on),
        brand_since=iso_date(row.brand_since),
        anp_point=row.facts.points[0] if row.facts and row.facts.points else None,
    )


def pmqc(name):
    return [
        PmqcPoint(
            parse_cnpj(row.cnpj),
            row.sample_ref,
            row.observed_at,
            float(row.latitude),
            float(row.longitude),
        )
        for row in read_pmqc(_source(name), None)
    ]


def evidence(folder, stations, *names):
    store = KeptEvidence()
    sources = [_source(name) for name in names]
    store.extract(
        [EvidenceFile(recognise(source).kind, source) for source in sources], lambda: stations
    )
    return store.load()
