"""What is kept of the files that are too big to store row by row, and of IBGE's table."""

import zlib
from collections.abc import Iterable, Iterator, MutableMapping

from sqlalchemy import Connection, delete, insert, select

from postos.directory.stores import schema
from postos.domain.addresses.municipality import MunicipalityTable, refreshed_table
from postos.domain.errors import StoreError
from postos.domain.inputs import LOCALIDADES, Input

_table = schema.kept_rows


class KeptRows(MutableMapping[str, bytes]):
    """Encoded rows by their digest, so that the same ones are stored once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __getitem__(self, digest: str) -> bytes:
        content = self._connection.scalar(select(_table.c.content).filter_by(digest=digest))
        if content is None:
            raise KeyError(digest)
        try:
            return zlib.decompress(content)
        except zlib.error:
            raise StoreError("stored evidence is damaged", "restore a backup") from None

    def __contains__(self, digest: object) -> bool:
        return bool(self._connection.scalar(select(_table.c.digest).filter_by(digest=digest)))

    def __setitem__(self, digest: str, content: bytes) -> None:
        if digest not in self:
            packed = zlib.compress(content, level=1)
            self._connection.execute(insert(_table).values(digest=digest, content=packed))

    def __delitem__(self, digest: str) -> None:
        self._connection.execute(delete(_table).filter_by(digest=digest))

    def __iter__(self) -> Iterator[str]:
        return iter(self._connection.scalars(select(_table.c.digest)).all())

    def __len__(self) -> int:
        return sum(1 for _ in self)


def towns(connection: Connection, inputs: Iterable[Input]) -> MunicipalityTable:
    """The bundled table, refreshed by IBGE's replies. Each is kept under its run id."""
    kept = KeptRows(connection)
    replies = (each for each in inputs if each.kind == LOCALIDADES and each.state != "retracted")
    return refreshed_table(*filter(None, (kept.get(reply.run_id) for reply in replies)))
