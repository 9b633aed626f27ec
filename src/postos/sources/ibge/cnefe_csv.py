"""CNEFE in IBGE's CSV edition: 111 million rows, of which about one in a thousand matters.

Three filters, each dearer and finer than the last, keep that affordable. numpy finds the lines that
hold an establishment's codes, Arrow parses those and picks by name and house number, and Python
reads the street of what is left.
"""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from postos.domain.errors import InputError
from postos.domain.evidence import CnefePoint
from postos.domain.fuel_words import FUEL_HINT
from postos.domain.policy import GIB, MIB
from postos.domain.progress import Progress, no_progress
from postos.sources.archives.blocks import line_blocks
from postos.sources.archives.files import SourceFile
from postos.sources.ibge.cnefe import ADDRESS_LEVELS, OTHER_ESTABLISHMENT, CnefeFilter, CnefeRow
from postos.sources.reading import Reading, skipped_note

MAX_BYTES = 32 * GIB
BATCH_BYTES = 4 * MIB

_MUNICIPALITY, _NUMBER, _NAME = "COD_MUNICIPIO", "NUM_ENDERECO", "DSC_ESTABELECIMENTO"
_LEVEL, _SPECIES = "NV_GEO_COORD", "COD_ESPECIE"
_STREET_PARTS = ("NOM_TIPO_SEGLOGR", "NOM_TITULO_SEGLOGR", "NOM_SEGLOGR")
_ROW_COLUMNS = {
    "address_id": "COD_UNICO_ENDERECO",
    "municipality_ibge": _MUNICIPALITY,
    "number": _NUMBER,
    "modifier": "DSC_MODIFICADOR",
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


def read_cnefe_csv(
    source: SourceFile, addresses: Iterable[tuple[str, str]], progress: Progress = no_progress
) -> Reading[CnefePoint]:
    row_filter = CnefeFilter(addresses, source.name)
    blocks = line_blocks(source, MAX_BYTES, progress)
    header, _, first_block = next(blocks, b"").partition(b"\n")
    municipalities: set[str] = set()
    try:
        parser = _Parser(header.decode("utf-8-sig"), source.name)
        for table in parser.tables(first_block, blocks):
            present = pc.unique(table[_MUNICIPALITY]).to_pylist()
            municipalities.update(present)
            for row in _rows(_likely(table, present, row_filter)):
                row_filter.offer(row)
    except (UnicodeDecodeError, pa.ArrowInvalid, csv.Error) as error:
        raise InputError(
            f"{source.name} is not UTF-8 CSV; use the file as IBGE published it"
        ) from error
    fault = "do not fit CNEFE's columns"
    note = skipped_note(parser.malformed, parser.rows, fault, source.name)
    return row_filter.reading(parser.rows, municipalities, note)


class _Parser:
    """Turns blocks of lines into tables that hold at least every establishment."""

    def __init__(self, header: str, file_name: str) -> None:
        self.rows = self.malformed = 0
        self._file_name = file_name
        self._separator = max(";,\t", key=header.count)
        # IBGE quotes nothing and has stray quotes in its text; a copy saved again is quoted.
        self._is_quoted = self._separator != ";" or '"' in header
        cells = next(csv.reader([header], delimiter=self._separator), [])
        self._names = [name.strip().upper() for name in cells]
        if unclear := [name for name in _COLUMNS if self._names.count(name) != 1]:
            raise InputError(
                f"{file_name}: its header lacks or repeats {', '.join(unclear)}; "
                "use the file as IBGE published it"
            )
        level, species = self._names.index(_LEVEL), self._names.index(_SPECIES)
        codes_adjoin = 0 < level == species - 1 < len(self._names) - 2
        self._can_narrow = codes_adjoin and not self._is_quoted

    def tables(self, first_block: bytes, blocks: Iterator[bytes]) -> Iterator[Any]:
        batch = bytearray()
        for block in chain([first_block], blocks):
            if not block.endswith(b"\n") and block.strip():
                self._refuse_cut(block)
            # The first block is parsed whole: codes that had changed would be narrowed to nothing.
            batch += (
                self._narrowed(block) if self._can_narrow and block is not first_block else block
            )
            if len(batch) >= BATCH_BYTES or (batch and block is first_block):
                yield self._parse(batch)
                batch = bytearray()
        if batch:
            yield self._parse(batch)

    def _refuse_cut(self, last_line: bytes) -> None:
        if last_line.count(self._separator.encode()) < len(self._names) - 1:
            raise InputError(f"{self._file_name} is cut inside its last row; download it again")

    def _narrowed(self, block: bytes) -> Any:
        """The lines that hold `;L;6;`, or the whole block if some line has other columns."""
        text = np.frombuffer(block, np.uint8)
        ends = np.flatnonzero(text == _NEWLINE) + 1
        is_separator = text == _SEMICOLON
        if np.count_nonzero(is_separator) != len(ends) * (len(self._names) - 1):
            return block
        found = text[3:-1] == ord(str(OTHER_ESTABLISHMENT))
        for separators in (is_separator[:-4], is_separator[2:-2], is_separator[4:]):
            found &= separators
        is_wanted = np.zeros(len(ends), bool)
        is_wanted[np.searchsorted(ends, np.flatnonzero(found), "right")] = True
        offsets = pa.py_buffer(np.concatenate(([0], ends)).astype(np.int32))
        lines = pa.Array.from_buffers(pa.binary(), len(ends), [None, offsets, pa.py_buffer(block)])
        wanted = lines.filter(is_wanted)
        self.rows += len(lines) - len(wanted)
        return memoryview(wanted.buffers()[2])

    def _parse(self, lines: bytearray) -> Any:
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
                include_columns=_COLUMNS + _COMPLEMENT_PARTS,
                include_missing_columns=True,
                column_types=dict.fromkeys(_COLUMNS + _COMPLEMENT_PARTS, pa.string()),
                check_utf8=False,  # the rows that are kept are decoded strictly
            ),
        )
        return self._well_formed(table)

    def _well_formed(self, table: Any) -> Any:
        is_coded = pc.and_(_is_digits(table[_MUNICIPALITY], 7), _is_digits(table[_SPECIES], 1))
        is_coded = pc.and_(is_coded, _is_digits(table[_LEVEL], 1))
        coded = table if pc.all(is_coded).as_py() else table.filter(is_coded)
        self.rows += len(table)
        self.malformed += len(table) - len(coded)
        return coded

    def _skip(self, row: Any) -> str:
        self.rows += 1
        self.malformed += 1
        return "skip"


def _is_digits(column: Any, length: int) -> Any:
    return pc.and_(pc.ascii_is_decimal(column), pc.equal(pc.binary_length(column), length))


def _likely(table: Any, municipalities: list[str], row_filter: CnefeFilter) -> Any:
    """The establishments with a fuel-like name or with the house number of a local station."""
    wanted = [
        code + number.partition("-")[0]
        for code in municipalities
        for number in row_filter.streets_by_number(code)
    ]
    numbered = pc.binary_join_element_wise(
        table[_MUNICIPALITY], pc.ascii_ltrim(table[_NUMBER], "0"), ""
    )
    by_number = pc.or_(_is_in(numbered, wanted), pc.invert(pc.ascii_is_decimal(numbered)))
    is_likely = pc.or_(by_number, pc.match_substring_regex(table[_NAME], FUEL_HINT))
    for column, codes in (
        (_SPECIES, [OTHER_ESTABLISHMENT]),
        (_LEVEL, ADDRESS_LEVELS),
        (_MUNICIPALITY, filter(row_filter.has_stations, municipalities)),
    ):
        is_likely = pc.and_(is_likely, _is_in(table[column], map(str, codes)))
    return table.filter(is_likely)


def _is_in(column: Any, values: Iterable[str]) -> Any:
    return pc.is_in(column, pa.array(list(values), pa.string()))


def _rows(table: Any) -> Iterator[CnefeRow]:
    columns = {field: table[name] for field, name in _ROW_COLUMNS.items()}
    columns["street"] = pc.binary_join_element_wise(*(table[part] for part in _STREET_PARTS), " ")
    parts = (table[part] for part in _COMPLEMENT_PARTS)
    columns["complement"] = pc.binary_join_element_wise(*parts, " ", null_handling="replace")
    return map(CnefeRow, *(columns[field].to_pylist() for field in CnefeRow._fields))
