"""CNEFE in IBGE's CSV edition: 111 million rows, of which few matter.

Three filters, each dearer and finer than the last, keep that affordable. numpy finds where the
cells lie, Arrow picks rows by their codes, name, number and street, and Python reads what is left.
A column is cut out only for the rows that still need it.
"""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from postos.domain.errors import InputError
from postos.domain.identity.names import FUEL_HINT
from postos.domain.places.evidence import CnefePoint
from postos.domain.policy import GIB, MIB
from postos.domain.reports import Progress, no_progress
from postos.sources.archives import SourceFile, line_blocks, read_ahead
from postos.sources.declaration import Reading, skipped_note
from postos.sources.ibge.cnefe import (
    ADDRESS_LEVELS,
    OTHER_ESTABLISHMENT,
    CnefeFilter,
    CnefeRow,
    Wanted,
    read_degrees,
)
from postos.sources.ibge.cnefe_anchors import SEPARATOR, AnchorCollector
from postos.sources.tables import splittings

MAX_BYTES = 32 * GIB
BATCH_BYTES = 2 * MIB
_BATCHES_AHEAD = 2
"""With the places of its cells, a waiting batch takes three times its size."""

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
_NEWLINE, _SEMICOLON = b"\n;"
_EVERY_SECOND_BIT = bytes([0b10101010])


def read_cnefe_csv(
    source: SourceFile, wanted: Wanted, progress: Progress = no_progress
) -> Reading[CnefePoint]:
    row_filter = CnefeFilter(wanted, source.name)
    collector = AnchorCollector(row_filter.sought_keys, source.name)
    # IBGE writes UTF-8, but a name typed elsewhere can bring a stray byte along.
    lines = line_blocks(source, MAX_BYTES, progress)
    blocks = (block.decode(errors="replace").encode() for block in lines)
    header, _, first_block = next(blocks, b"").partition(b"\n")
    municipalities: set[str] = set()
    try:
        parser = _Parser(header.decode("utf-8-sig"), source.name)
        for found in read_ahead(_screened(parser, chain([first_block], blocks)), _BATCHES_AHEAD):
            municipalities.update(found.municipalities)
            likely = _likely(found, row_filter)
            for row in _rows(found.batch, likely, parser.complement_parts):
                row_filter.offer(row)
            _collect(found, collector)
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

    def coded(self, *names: str) -> Any:
        """The same for all rows, as a dictionary array."""


class _SplitLines:
    """Unquoted lines that all have the header's columns, as IBGE writes them."""

    def __init__(self, text: bytes, names: Sequence[str], starts: Any, separators: Any) -> None:
        self._text, self._names = pa.py_buffer(text), names
        self._starts, self._separators = starts, separators

    def cells(self, *names: str, rows: Any = None) -> Any:
        if not self._are_adjacent(names):
            return _joined([self.cells(names[0], rows=rows), self.cells(*names[1:], rows=rows)])
        pieces = self._pieces(names, slice(None) if rows is None else rows)
        return pieces.take(np.arange(1, len(pieces), 2))

    def coded(self, *names: str) -> Any:
        if not self._are_adjacent(names):
            return self.cells(*names).dictionary_encode()
        coded = self._pieces(names, slice(None)).dictionary_encode()
        indices = np.frombuffer(coded.indices.buffers()[1], np.int32, len(coded))[1::2]
        return pa.DictionaryArray.from_arrays(indices, coded.dictionary, safe=False)

    def _are_adjacent(self, names: tuple[str, ...]) -> bool:
        first = self._names.index(names[0])
        return tuple(self._names[first : first + len(names)]) == names

    def _pieces(self, names: tuple[str, ...], rows: Any) -> Any:
        """The text, uncopied, as cells alternating with what lies between them, which is null."""
        first, last = self._names.index(names[0]), self._names.index(names[-1])
        starts = self._separators[rows, first - 1] + 1 if first else self._starts[rows]
        offsets = np.zeros(2 * len(starts) + 1, np.int32)
        offsets[1::2], offsets[2::2] = starts, self._separators[rows, last]
        validity = _EVERY_SECOND_BIT * (len(starts) // 4 + 1)
        buffers = [pa.py_buffer(validity), pa.py_buffer(offsets), self._text]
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

    def coded(self, *names: str) -> Any:
        return self.cells(*names).dictionary_encode()


def _joined(columns: Sequence[Any], separator: str = SEPARATOR) -> Any:
    return pc.binary_join_element_wise(*columns, separator)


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
        self.complement_parts = [name for name in _COMPLEMENT_PARTS if name in self._names]
        self._read = [*_COLUMNS, *self.complement_parts]
        self._can_split = not self._is_quoted and self._names[-1] not in self._read

    def batches(self, blocks: Iterable[bytes]) -> Iterator[_Batch]:
        held: list[bytes] = []
        for block in blocks:
            if not block.endswith(b"\n") and block.strip():
                self._refuse_cut(block)
            held.append(block)
            if sum(map(len, held)) >= BATCH_BYTES:
                yield self._batch(b"".join(held))
                held = []
        if any(held):
            yield self._batch(b"".join(held))

    def _refuse_cut(self, last_line: bytes) -> None:
        if last_line.count(self._separator.encode()) < len(self._names) - 1:
            raise InputError(f"{self._file_name} is cut inside its last row", "download it again")

    def _batch(self, lines: bytes) -> _Batch:
        return (self._split(lines) if self._can_split else None) or self._parse(lines)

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
    labels: Any
    """As `AnchorCollector.uses` takes them."""


def _screened(parser: _Parser, blocks: Iterable[bytes]) -> Generator[_Screened, None, None]:
    """This is half of the work and needs no GIL, so it runs on another core."""
    for batch in parser.batches(blocks):
        towns, codes = batch.coded(_MUNICIPALITY), batch.coded(_LEVEL, _SPECIES)
        is_coded = _fits(towns, "[0-9]{7}") & _fits(codes, "[0-9];[0-9]")
        parser.malformed += len(is_coded) - int(np.count_nonzero(is_coded))
        yield _Screened(
            batch,
            towns.dictionary.take(towns.indices.filter(is_coded).unique()).to_pylist(),
            is_coded & _fits(codes, f"[{''.join(map(str, ADDRESS_LEVELS))}];."),
            _fits(codes, f".;{OTHER_ESTABLISHMENT}"),
            _paired(towns, batch.coded("CEP", "DSC_LOCALIDADE", *_STREET_PARTS)),
        )


def _paired(left: Any, right: Any) -> Any:
    """Two dictionary arrays joined by SEPARATOR. Only the distinct pairs are made into text."""
    width = len(right.dictionary)
    numbers = left.indices.to_numpy().astype(np.int64) * width + right.indices.to_numpy()
    pairs = pa.array(numbers).dictionary_encode()
    in_left, in_right = np.divmod(pairs.dictionary.to_numpy(), width)
    texts = _joined([left.dictionary.take(in_left), right.dictionary.take(in_right)])
    return pa.DictionaryArray.from_arrays(pairs.indices, texts, safe=False)


def _fits(coded: Any, pattern: str) -> Any:
    """By row. Only the distinct values are tested."""
    fits = list(map(bool, map(re.compile(pattern).fullmatch, coded.dictionary.to_pylist())))
    return np.array(fits, bool)[coded.indices.to_numpy()]


def _is_in(column: Any, values: Iterable[str]) -> Any:
    return pc.is_in(column, pa.array(list(values), pa.string())).to_numpy(zero_copy_only=False)


def _likely(found: _Screened, row_filter: CnefeFilter) -> Any:
    """The businesses with a fuel-like name or with the house number of a local station."""
    batch, municipalities = found.batch, found.municipalities
    rows = np.flatnonzero(found.is_located & found.is_business)
    wanted = [
        code + number.partition("-")[0]
        for code in municipalities
        for number in row_filter.streets_by_number(code)
    ]
    towns = batch.cells(_MUNICIPALITY, rows=rows)
    numbered = _joined([towns, pc.ascii_ltrim(batch.cells(_NUMBER, rows=rows), "0")], "")
    has_hint = pc.match_substring_regex(batch.cells(_NAME, rows=rows), FUEL_HINT)
    is_unusual = pc.or_(has_hint, pc.invert(pc.ascii_is_decimal(numbered)))
    is_likely = _is_in(numbered, wanted) | is_unusual.to_numpy(zero_copy_only=False)
    return rows[is_likely & _is_in(towns, filter(row_filter.has_stations, municipalities))]


def _rows(batch: _Batch, rows: Any, complement_parts: Sequence[str]) -> Iterator[CnefeRow]:
    columns = {field: batch.cells(name, rows=rows) for field, name in _ROW_COLUMNS.items()}
    columns["street"] = _joined([batch.cells(part, rows=rows) for part in _STREET_PARTS], " ")
    parts = [batch.cells(part, rows=rows) for part in complement_parts]
    columns["complement"] = _joined(parts or [pa.repeat("", len(rows))], " ")
    return map(CnefeRow, *(columns[field].to_pylist() for field in CnefeRow._fields))


def _collect(found: _Screened, collector: AnchorCollector) -> None:
    batch, uses = found.batch, collector.uses(found.labels)
    rows = np.flatnonzero(found.is_located & (uses > 0))
    latitude, longitude = (_degrees(batch.cells(n, rows=rows)) for n in ("LATITUDE", "LONGITUDE"))
    doors = batch.cells(_NUMBER, _MODIFIER, rows=rows)
    collector.add(uses[rows], latitude, longitude, doors, found.is_business[rows])


def _degrees(column: Any) -> Any:
    try:
        return column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return np.fromiter(map(read_degrees, column.to_pylist()), np.float64)
