"""CNEFE in IBGE's CSV edition: 111 million rows, of which few matter.

Three filters, each dearer and finer than the last, keep that affordable. numpy finds where the
cells lie and Arrow where a block face begins, a street is looked up once for each face, and Python
reads the few establishments that lie on a station's street or have a fuel-like name.
A column is cut out only for the rows that still need it.
"""

import re
import string
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from postos.domain.errors import InputError
from postos.domain.identity.names import FUEL_HINT
from postos.domain.places.evidence import CnefePoint
from postos.domain.policy import GIB
from postos.domain.reports import Progress, no_progress
from postos.runtime.threads import read_ahead
from postos.sources.archives import SourceFile, line_blocks
from postos.sources.declaration import Reading, skipped_note
from postos.sources.ibge.cnefe import (
    ADDRESS_LEVELS,
    OTHER_ESTABLISHMENT,
    CnefeFilter,
    CnefeRow,
    Wanted,
    read_degrees,
)
from postos.sources.ibge.cnefe_anchors import SEPARATOR, AnchorCollector, is_on_sought_street
from postos.sources.tables import splittings

MAX_BYTES = 32 * GIB

_MUNICIPALITY, _NUMBER, _NAME = "COD_MUNICIPIO", "NUM_ENDERECO", "DSC_ESTABELECIMENTO"
_LEVEL, _SPECIES, _MODIFIER = "NV_GEO_COORD", "COD_ESPECIE", "DSC_MODIFICADOR"
_STREET_PARTS = ("NOM_TIPO_SEGLOGR", "NOM_TITULO_SEGLOGR", "NOM_SEGLOGR")
_ROW_COLUMNS = {
    "address_id": "COD_UNICO_ENDERECO",
    "municipality_ibge": _MUNICIPALITY,
    "number": _NUMBER,
    "modifier": _MODIFIER,
    "latitude": "LATITUDE",
    "longitude": "LONGITUDE",
    "level": _LEVEL,
    "name": _NAME,
    "district": "DSC_LOCALIDADE",
    "postal_code": "CEP",
}
_COLUMNS = [*_ROW_COLUMNS.values(), *_STREET_PARTS, _SPECIES]
_COMPLEMENT_PARTS = [f"{part}_COMP_ELEM{n}" for n in (1, 2, 3) for part in ("NOM", "VAL")]
"""A block and a lot come first, and the last two pairs are not worth parsing."""
_LABEL_COLUMNS = (_MUNICIPALITY, "CEP", "DSC_LOCALIDADE", *_STREET_PARTS)
_NEWLINE, _SEMICOLON, _ZERO = b"\n;0"
_NO_DIGIT = 255
_TOWN_CODE = re.compile("[0-9]{7}")
_EVERY_SECOND_BIT = bytes([0b10101010])


def read_cnefe_csv(
    source: SourceFile, wanted: Wanted, progress: Progress = no_progress
) -> Reading[CnefePoint]:
    row_filter = CnefeFilter(wanted, source.name)
    collector = AnchorCollector(row_filter, source.name)
    # IBGE writes UTF-8, but a name typed elsewhere can bring a stray byte along.
    lines = line_blocks(source, MAX_BYTES, progress)
    blocks = (
        block if block.isascii() else block.decode(errors="replace").encode() for block in lines
    )
    header, _, first_block = next(blocks, b"").partition(b"\n")
    municipalities: set[str] = set()
    try:
        parser = _Parser(header.decode("utf-8-sig"), source.name)
        for found in read_ahead(_screened(parser, chain([first_block], blocks))):
            municipalities.update(found.municipalities)
            uses = collector.uses(found.labels)[found.run_of_row]
            is_likely = found.has_fuel_hint | found.is_business & is_on_sought_street(uses)
            for record in found.batch.records(np.flatnonzero(is_likely)):
                row_filter.offer(_row(record))
            _collect(found, uses, collector)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{source.name} is not CSV", "use the file as IBGE published it"
        ) from error
    pa.default_memory_pool().release_unused()  # Arrow would keep it from the anchors
    fault = "do not fit CNEFE's columns"
    note = skipped_note(parser.malformed, parser.rows, fault, source.name)
    return row_filter.reading(parser.rows, municipalities, note, collector.anchors())


class _Batch(Protocol):
    def cells(self, *names: str, rows: Any = None) -> Any:
        """For these row numbers, or for all, the named columns joined by SEPARATOR."""

    def records(self, rows: Any) -> list[dict[str, str]]:
        """A few rows, by column name."""

    def digits(self, name: str) -> Any:
        """For each row, the column's one digit, or a number above 9 if it holds anything else."""

    def starts_run(self, *names: str) -> Any:
        """For each row, whether these columns may differ from those of the row before."""


class _SplitLines:
    """Unquoted lines that all have the header's columns, as IBGE writes them."""

    def __init__(self, text: bytes, names: Sequence[str], starts: Any, separators: Any) -> None:
        self._text, self._names = text, names
        self._starts, self._separators = starts, separators

    def cells(self, *names: str, rows: Any = None) -> Any:
        if not self._are_adjacent(names):
            return _joined([self.cells(names[0], rows=rows), self.cells(*names[1:], rows=rows)])
        pieces = self._pieces(names, slice(None) if rows is None else rows)
        return pieces.take(np.arange(1, len(pieces), 2))

    def records(self, rows: Any) -> list[dict[str, str]]:
        spans = zip(self._starts[rows].tolist(), self._separators[rows, -1].tolist(), strict=True)
        lines = (self._text[start:end].decode() for start, end in spans)
        return [dict(zip(self._names, line.split(";"), strict=False)) for line in lines]

    def digits(self, name: str) -> Any:
        column = self._names.index(name)
        starts = self._cell_starts(column, slice(None))
        digits = np.frombuffer(self._text, np.uint8)[starts] - _ZERO
        return np.where(self._separators[:, column] - starts == 1, digits, _NO_DIGIT)

    def starts_run(self, *names: str) -> Any:
        """Comparing neighbours, with the columns between, costs a third of what hashing does."""
        pieces = self._pieces(sorted(names, key=self._names.index), slice(None))
        differs = pc.not_equal(pieces[2:], pieces[:-2]).fill_null(False)
        return np.concatenate(([True], differs.to_numpy(zero_copy_only=False)[1::2]))

    def _cell_starts(self, column: int, rows: Any) -> Any:
        return self._separators[rows, column - 1] + 1 if column else self._starts[rows]

    def _are_adjacent(self, names: tuple[str, ...]) -> bool:
        first = self._names.index(names[0])
        return tuple(self._names[first : first + len(names)]) == names

    def _pieces(self, names: Sequence[str], rows: Any) -> Any:
        """The text, uncopied, as cells alternating with what lies between them, which is null."""
        first, last = self._names.index(names[0]), self._names.index(names[-1])
        starts = self._cell_starts(first, rows)
        offsets = np.zeros(2 * len(starts) + 1, np.int32)
        offsets[1::2], offsets[2::2] = starts, self._separators[rows, last]
        validity = _EVERY_SECOND_BIT * (len(starts) // 4 + 1)
        buffers = list(map(pa.py_buffer, (validity, offsets, self._text)))
        return pa.Array.from_buffers(pa.string(), 2 * len(starts), buffers, len(starts))


class _ParsedLines:
    """Any other CSV, parsed whole at about twice the cost."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def cells(self, *names: str, rows: Any = None) -> Any:
        columns = [self._table[name].combine_chunks() for name in names]
        columns = columns if rows is None else [column.take(rows) for column in columns]
        if len(columns) == 1:
            return columns[0]
        return _joined([pc.replace_substring(column, SEPARATOR, ",") for column in columns])

    def records(self, rows: Any) -> list[dict[str, str]]:
        return list(self._table.take(rows).to_pylist())

    def digits(self, name: str) -> Any:
        places = pc.index_in(self._table[name], pa.array(list(string.digits)))
        return places.fill_null(_NO_DIGIT).to_numpy()

    def starts_run(self, *names: str) -> Any:
        return np.ones(len(self._table), bool)


def _joined(columns: Sequence[Any]) -> Any:
    return pc.binary_join_element_wise(*columns, SEPARATOR)


class _Parser:
    """Turns blocks of lines into batches, and counts the rows."""

    def __init__(self, header: str, file_name: str) -> None:
        self.rows = self.malformed = 0
        self._file_name = file_name
        split = max(splittings(f"{header}\n"), key=lambda sheet: len(sheet.head[0]))
        self._separator, self._names = split.delimiter, [n.strip().upper() for n in split.head[0]]
        # IBGE quotes nothing and has stray quotes in its text; a copy saved again is quoted.
        self._is_quoted = self._separator != ";" or '"' in header
        if unclear := [name for name in _COLUMNS if self._names.count(name) != 1]:
            raise InputError(
                f"{file_name}: its header lacks or repeats {', '.join(unclear)}",
                "use the file as IBGE published it",
            )
        self._read = [*_COLUMNS, *(name for name in _COMPLEMENT_PARTS if name in self._names)]
        self._can_split = not self._is_quoted and self._names[-1] not in self._read

    def batches(self, blocks: Iterable[bytes]) -> Iterator[_Batch]:
        for lines in filter(None, blocks):
            if not lines.endswith(b"\n") and lines.strip():
                self._refuse_cut(lines)
            yield (self._split(lines) if self._can_split else None) or self._parse(lines)

    def _refuse_cut(self, last_line: bytes) -> None:
        if last_line.count(self._separator.encode()) < len(self._names) - 1:
            raise InputError(f"{self._file_name} is cut inside its last row", "download it again")

    def _split(self, lines: bytes) -> _SplitLines | None:
        """None if some line has other columns."""
        text = np.frombuffer(lines, np.uint8)
        ends, separators = np.flatnonzero(text == _NEWLINE), np.flatnonzero(text == _SEMICOLON)
        if not len(ends) or len(separators) != len(ends) * (len(self._names) - 1):
            return None
        starts, by_line = np.concatenate(([0], ends[:-1] + 1)), separators.reshape(len(ends), -1)
        if (by_line[:, 0] < starts).any() or (by_line[:, -1] > ends).any():
            return None
        self.rows += len(ends)
        return _SplitLines(lines, self._names, starts, by_line)

    def _parse(self, lines: bytes) -> _ParsedLines:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(lines),
            pyarrow.csv.ReadOptions(
                column_names=self._names, use_threads=False, block_size=len(lines) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                quote_char='"' if self._is_quoted else False,
                newlines_in_values=self._is_quoted,
                invalid_row_handler=self._skip,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=self._read,
                column_types=dict.fromkeys(self._read, pa.string()),
                check_utf8=False,  # the blocks were checked as they were read
            ),
        )
        self.rows += len(table)
        return _ParsedLines(table)

    def _skip(self, row: Any) -> str:
        self.rows += 1
        self.malformed += 1
        return "skip"


class _Screened(NamedTuple):
    """A batch, with all that can be said of its rows without knowing the stations."""

    batch: _Batch
    municipalities: list[str]
    is_located: Any
    is_business: Any
    has_fuel_hint: Any
    labels: Any
    """Of each run of rows on one block face, as `AnchorCollector.uses` takes them."""
    run_of_row: Any


def _screened(parser: _Parser, blocks: Iterable[bytes]) -> Generator[_Screened, None, None]:
    """This is half of the work and needs no GIL, so it runs on another core."""
    for batch in parser.batches(blocks):
        starts_run = batch.starts_run(*_LABEL_COLUMNS)
        first_rows, run_of_row = np.flatnonzero(starts_run), np.cumsum(starts_run) - 1
        towns = batch.cells(_MUNICIPALITY, rows=first_rows).dictionary_encode()
        codes, town_of_row = towns.dictionary.to_pylist(), towns.indices.to_numpy()[run_of_row]
        is_town = np.array([bool(_TOWN_CODE.fullmatch(code)) for code in codes], bool)
        level, species = batch.digits(_LEVEL), batch.digits(_SPECIES)
        is_coded = is_town[town_of_row] & (level <= 9) & (species <= 9)
        parser.malformed += len(is_coded) - int(np.count_nonzero(is_coded))
        is_located = is_coded & np.isin(level, ADDRESS_LEVELS, kind="sort")
        is_business = is_located & (species == OTHER_ESTABLISHMENT)
        businesses = np.flatnonzero(is_business)
        has_fuel_hint = is_business.copy()
        names = batch.cells(_NAME, rows=businesses)
        has_fuel_hint[businesses] = np.asarray(pc.match_substring_regex(names, FUEL_HINT))
        yield _Screened(
            batch,
            list(compress(codes, np.bincount(town_of_row[is_coded]))),
            is_located,
            is_business,
            has_fuel_hint,
            batch.cells(*_LABEL_COLUMNS, rows=first_rows),
            run_of_row,
        )


def _row(record: dict[str, str]) -> CnefeRow:
    return CnefeRow(
        street=" ".join([record[part] for part in _STREET_PARTS]),
        complement=" ".join([record.get(part, "") for part in _COMPLEMENT_PARTS]),
        **{field: record[name] for field, name in _ROW_COLUMNS.items()},
    )


def _collect(found: _Screened, uses: Any, collector: AnchorCollector) -> None:
    batch, rows = found.batch, np.flatnonzero(found.is_located & (uses > 0))
    latitude, longitude = (_degrees(batch.cells(n, rows=rows)) for n in ("LATITUDE", "LONGITUDE"))
    doors = batch.cells(_NUMBER, _MODIFIER, rows=rows)
    collector.add(uses[rows], latitude, longitude, doors, found.is_business[rows])


def _degrees(column: Any) -> Any:
    try:
        return column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return np.fromiter(map(read_degrees, column.to_pylist()), np.float64)
