"""Fuzz a parser with atheris, which is not a project dependency. Keep each finding as a test.

uv run --with atheris python scripts/fuzz.py address|pbf-block|pbf-file [CORPUS] -max_total_time=180
"""

import struct
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["postos"]):
    from postos.domain.address import parse_address, parse_number, postal_code
    from postos.domain.errors import InputError
    from postos.sources.archives.files import SourceFile
    from postos.sources.osm.pbf import read_osm_pbf


def address(data: bytes) -> None:
    line, _, complement = data.decode(errors="ignore").partition("|")
    parsed = parse_address(line, complement)
    assert parsed.published == line
    assert not parsed.number or parse_number(parsed.number) == (parsed.number, "")
    assert len(postal_code(line)) in (0, 8)


def pbf_file(data: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file, suppress(InputError):
        file.write(data)
        file.flush()
        for site in read_osm_pbf(SourceFile(Path(file.name))).records:
            assert abs(site.latitude) <= 90
            assert abs(site.longitude) <= 180


def pbf_block(data: bytes) -> None:
    """The bytes as one uncompressed block, which a fuzzer could not reach through zlib."""
    pbf_file(_framed(b"OSMHeader", _field(4, b"OsmSchema-V0.6")) + _framed(b"OSMData", data))


def _framed(kind: bytes, block: bytes) -> bytes:
    blob = _field(1, block)
    header = _field(1, kind) + b"\x18" + _varint(len(blob))
    return struct.pack(">I", len(header)) + header + blob


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


if __name__ == "__main__":
    target = {"address": address, "pbf-block": pbf_block, "pbf-file": pbf_file}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()
