"""All that a generation is made of: the applied inputs, the verdicts and the settings."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple, Self

import msgspec
from sqlalchemy import Connection

from postos.directory import review_log
from postos.directory.head import read_head, read_settings
from postos.directory.inputs import log
from postos.directory.inputs.kept_rows import KeptRows
from postos.directory.stations.records import RECONCILE_VERSION
from postos.domain.addresses.municipality import bundled_sha256
from postos.domain.inputs import Input
from postos.domain.places.evidence import Evidence
from postos.domain.settings import DirectorySettings
from postos.domain.station import FIELDS
from postos.locate import RULES_VERSION


class Basis(NamedTuple):
    inputs: list[Input]
    last_verdict: tuple[int, str]
    settings: DirectorySettings

    @classmethod
    def read(cls, connection: Connection) -> Self:
        inputs, verdict = log.applied_inputs(connection), review_log.last_verdict(connection)
        return cls(inputs, verdict, read_settings(connection))

    def fingerprint(self, is_calibrated: bool = True) -> str:
        """A verdict is published at once, and the next publication measures the rules with it."""
        program = RULES_VERSION, RECONCILE_VERSION, list(FIELDS), bundled_sha256()
        inputs = [(given.id, given.run_id, given.given_at) for given in self.inputs]
        content = program, inputs, self.last_verdict, self.settings, is_calibrated
        return hashlib.sha256(msgspec.msgpack.encode(content)).hexdigest()

    def added_since(self, earlier: Self) -> list[Input] | None:
        """None if some input was taken out."""
        earlier_ids = {given.id for given in earlier.inputs}
        added = [given for given in self.inputs if given.id not in earlier_ids]
        return added if len(self.inputs) - len(added) == len(earlier_ids) else None


def published_basis(connection: Connection) -> Basis | None:
    """That of the newest generation and the stored stations, or None after an upgrade.

    Whatever changes the basis publishes in the same transaction, so ask before changing it.
    """
    basis, stored = Basis.read(connection), read_head(connection).fingerprint
    return basis if stored in map(basis.fingerprint, (True, False)) else None


def evidence_of(
    connection: Connection, inputs: Iterable[Input] | None = None, dataset: str | None = None
) -> Evidence:
    """By default, of the applied inputs and of every data set."""
    # The publishers' declarations take a while to import, which a verdict is spared.
    from postos.evidence import replacement, rows

    inputs = log.applied_inputs(connection) if inputs is None else inputs
    return rows.load(replacement.in_use(inputs, dataset), KeptRows(connection))


def boundaries_of(connection: Connection) -> dict[str, bytes]:
    """Each municipality's, as WKB."""
    return evidence_of(connection, dataset="boundaries").boundaries_wkb
