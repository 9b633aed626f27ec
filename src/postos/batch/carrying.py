"""Copy the lines of unchanged stations from an earlier batch, instead of making them again."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from postos.batch import format as fmt
from postos.domain.errors import InputError
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.registry import RegistryRow

_encode = msgspec.msgpack.Encoder().encode


def _cnpj_after(prefix: str) -> slice:
    return slice(len(prefix), len(prefix) + 14)


CNPJ_IN_LINE = {
    fmt.ASSERTIONS: _cnpj_after(
        '{"schema_version":"station-assertion-v1","source":"registry-13col","source_key":"'
    ),
    fmt.FACTS: _cnpj_after('{"cnpj":"'),
}
"""Only in the batches that postos writes."""


class Carried(NamedTuple):
    """The stations that a batch holds exactly as the earlier one of `run_id` does."""

    run_id: str
    cnpjs: set[bytes]
    ufs: set[str]
    dropped_cnpjs: set[str]
    """At least those of the earlier batch that this one no longer holds."""


class Carrier:
    """Serves the writing of one batch. Only a station with a single row is ever carried."""

    def __init__(self, earlier: Path | None, cnpj_by_digest: dict[bytes, bytes]) -> None:
        """`earlier` is a sound batch, and `cnpj_by_digest` what `index` gave for it."""
        self._earlier, self._known = earlier, cnpj_by_digest
        self._seen: dict[bytes, bytes] = {}
        self._fresh: Counter[bytes] = Counter()
        self._dropped: set[bytes] = set()
        self.rows: dict[bytes, RegistryRow] = {}
        """The carried ones, by CNPJ."""

    def others(self, rows: Iterable[RegistryRow]) -> Iterator[RegistryRow]:
        """The rows whose lines must be made."""
        for row in rows:
            content = _encode(msgspec.structs.astuple(row)[1:])  # all but its place in the file
            digest = hashlib.sha256(content).digest()[:16]
            if (cnpj := self._known.get(digest)) and cnpj not in self.rows:
                self._seen[digest], self.rows[cnpj] = cnpj, row
                continue
            with suppress(InputError):
                self._seen[digest] = cnpj = parse_cnpj(row.cnpj).encode()
                self._fresh[cnpj] += 1
            yield row
        for cnpj in self.rows.keys() & self._fresh.keys():
            self._fresh[cnpj] += 1
            yield self.rows.pop(cnpj)

    def among_carried(self, name: str, lines: Iterable[bytes]) -> Iterable[bytes]:
        """The whole of a stream, given the lines that were made."""
        if not (self._earlier and self.rows and (self._earlier / name).exists()):
            return lines
        cnpj_of, whole = itemgetter(CNPJ_IN_LINE[name]), list(lines)
        with (self._earlier / name).open("rb", buffering=1 << 20) as stream:
            for line in stream:
                if cnpj_of(line) in self.rows:
                    whole.append(line)
                else:
                    self._dropped.add(cnpj_of(line))
        return sorted(whole, key=cnpj_of)

    def carried(self) -> Carried | None:
        if not (self._earlier and self.rows):
            return None
        ufs = {row.uf.upper() for row in self.rows.values()}
        return Carried(self._earlier.name, set(self.rows), ufs, {c.decode() for c in self._dropped})

    def index(self, made: Iterable[fmt.Assertion]) -> dict[bytes, bytes]:
        """For the next batch: by digest, the CNPJ of each accepted row that is its only one."""
        accepted = (row.source_key.encode() for row in made)
        single = self.rows.keys() | {cnpj for cnpj in accepted if self._fresh[cnpj] == 1}
        return {digest: cnpj for digest, cnpj in self._seen.items() if cnpj in single}
