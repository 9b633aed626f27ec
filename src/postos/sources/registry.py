"""Read a registry table in whichever of its layouts it is."""

from collections.abc import Iterator

from postos.domain.registry import RegistryRow
from postos.sources import anp_export, registry_csv, registry_normalised
from postos.sources.files import SourceFile
from postos.sources.tables import open_table

READERS = {
    registry_csv.LAYOUT: registry_csv.read_rows,
    registry_normalised.LAYOUT: registry_normalised.read_rows,
    anp_export.LAYOUT: anp_export.read_rows,
}


def read_registry(source: SourceFile, encoding: str | None) -> Iterator[RegistryRow]:
    with open_table(source, list(READERS), encoding) as table:
        yield from READERS[table.layout](table)
