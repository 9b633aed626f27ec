"""Receita Federal's Estabelecimentos: 74 million rows, of which the stations' own are wanted.

A record starts with its CNPJ, so numpy looks at the first bytes of each line and only the records
of a station's company are parsed. Phones and e-mails are never kept, nor quoted in a message.
"""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from postos.domain.addresses.address import postal_code
from postos.domain.errors import InputError
from postos.domain.places.evidence import ReceitaEstablishment
from postos.domain.policy import GIB
from postos.domain.reports import Progress, no_progress
from postos.sources.archives import MAX_LINE_BYTES, SourceFile, unpacked_blocks
from postos.sources.declaration import Reading, refuse_over, skipped_note, tidy

MAX_BYTES = 32 * GIB
MAX_ESTABLISHMENTS = 500_000
COLUMNS = 30

_STATUSES = {"01": "nula", "02": "ativa", "03": "suspensa", "04": "inapta", "08": "baixada"}
_PARTITION = re.compile(r"(?:K\d+Y|Estabelecimentos)(\d)(?!\d)", re.IGNORECASE)
_AFTER_ROOT = int.from_bytes(b'";"', "little")
_ROOT_BYTES, _START_BYTES = 8, 17
_HASH_BITS = 22
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def read_receita(
    source: SourceFile, cnpjs: Collection[str], progress: Progress = no_progress
) -> Reading[ReceitaEstablishment]:
    may_be_wanted = np.zeros(1 << _HASH_BITS, bool)
    joined = b"".join(cnpj.encode()[:_ROOT_BYTES].ljust(_ROOT_BYTES) for cnpj in cnpjs)
    as_numbers = np.frombuffer(joined, "<u8")
    wanted_roots = set(as_numbers.tolist())
    may_be_wanted[_hashed(as_numbers)] = True
    found: dict[str, ReceitaEstablishment] = {}
    rows = parsed = malformed = 0
    for text, bounds in _record_blocks(source, progress):
        roots = _eight_bytes_at(text, bounds[:-1] + 1)
        rows += len(roots)
        likely = np.flatnonzero(may_be_wanted[_hashed(roots)])
        wanted = compress(likely.tolist(), map(wanted_roots.__contains__, roots[likely].tolist()))
        # The first is a sample, so that a changed layout shows even where no station does.
        for position in sorted({0, *wanted}):
            fields = _fields(text[bounds[position] : bounds[position + 1]])
            parsed += 1
            malformed += fields is None
            if fields and (cnpj := "".join(fields[:3])) in cnpjs and cnpj not in found:
                found[cnpj] = _establishment(cnpj, fields)
        refuse_over(len(found), MAX_ESTABLISHMENTS, "stations", source.name)
    fault = f"looked at lack Receita's {COLUMNS} columns"
    note = skipped_note(malformed, parsed, fault, source.name)
    return Reading(list(found.values()), rows, [_partition(source)], note)


def _record_blocks(
    source: SourceFile, progress: Progress
) -> Iterator[tuple[bytes, NDArray[np.intp]]]:
    """Text, and the offsets that bound its whole records. A record may span lines and blocks."""
    rest = b""
    for block in unpacked_blocks(source, MAX_BYTES, progress):
        text = rest + block.replace(b"\0", b"")
        starts = _record_starts(text)
        if len(text) >= _START_BYTES and not (len(starts) and starts[0] == 0):
            raise _changed_layout(source)
        if len(starts) > 1:
            yield text, starts
        rest = text[starts[-1] :] if len(starts) else text
        if len(rest) > MAX_LINE_BYTES:
            raise _changed_layout(source)
    if _fields(rest) is None:
        raise InputError(
            f"{source.name} is cut, or its last row lacks Receita's {COLUMNS} columns",
            "download it again",
        )
    yield rest, np.array([0, len(rest)])


def _record_starts(text: bytes) -> NDArray[np.intp]:
    """The lines that open with a quoted field of eight characters."""
    characters = np.frombuffer(text, np.uint8)
    starts = np.concatenate(([0], np.flatnonzero(characters == ord("\n")) + 1))
    starts = starts[starts <= len(text) - _START_BYTES]
    if not len(starts):
        return starts
    after_root = _eight_bytes_at(text, starts + 1 + _ROOT_BYTES) & np.uint64(0xFFFFFF)
    return np.extract((characters[starts] == ord('"')) & (after_root == _AFTER_ROOT), starts)


def _eight_bytes_at(text: bytes, offsets: NDArray[np.intp]) -> NDArray[np.uint64]:
    at_every_byte: NDArray[np.uint64] = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    return at_every_byte[offsets]


def _hashed(roots: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A slot in a bitmap, which rules out 99 roots in 100."""
    return (roots * _HASH_FACTOR) >> np.uint64(64 - _HASH_BITS)


def _fields(record: bytes) -> list[str] | None:
    """None unless the record is whole and laid out as expected."""
    line = record.decode("latin-1").rstrip("\r\n\x1a ")
    # Receita quotes every field but does not always double the quotes within one.
    fields = [field.replace('""', '"') for field in line[1:-1].split('";"')]
    if len(fields) > COLUMNS:
        with suppress(csv.Error):
            fields = next(csv.reader([line], delimiter=";"))
    is_whole = len(fields) == COLUMNS and line.endswith('"')
    # The status and the UF show that no column has moved, which could put a phone in a kept one.
    is_aligned = is_whole and len(fields[5]) <= 2 and len(fields[19]) <= 2
    return fields if is_aligned and not fields[19].isdigit() else None


def _establishment(cnpj: str, fields: list[str]) -> ReceitaEstablishment:
    def text(*columns: int) -> str:
        return tidy(" ".join(fields[column] for column in columns))

    return ReceitaEstablishment(
        cnpj=cnpj,
        trade_name=text(4),
        status=_STATUSES.get(fields[5].zfill(2), ""),
        opened_on=_iso_date(fields[10]),
        street=text(13, 14),
        number=text(15),
        complement=text(16),
        district=text(17),
        postal_code=postal_code(fields[18]),
        uf=text(19),
        municipality_code_receita=text(20),
    )


def _iso_date(digits: str) -> str:
    try:
        return date.fromisoformat(digits).isoformat()
    except ValueError:  # empty or zeros
        return ""


def _partition(source: SourceFile) -> str:
    """The digit that Receita gives the same partition every month; else the file's name."""
    found = _PARTITION.search(source.name) or _PARTITION.search(source.path.name)
    return found[1] if found else source.name


def _changed_layout(source: SourceFile) -> InputError:
    return InputError(
        f"{source.name} is not in Receita's layout of quoted fields with no header",
        "use the file as it was published",
    )
