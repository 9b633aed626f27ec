"""Fuzz a parser with atheris, which is not a project dependency. Keep each finding as a test.

uv run --with atheris python scripts/fuzz.py TARGET [CORPUS] -max_total_time=180

The targets are in TARGETS. Those that read files get far only from a corpus of small valid ones.
"""

import struct
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["postos"]):
    from postos.domain.addresses.address import parse_address, parse_number, postal_code
    from postos.domain.errors import InputError
    from postos.domain.identity.cnpj import is_valid, parse_cnpj
    from postos.sources.archives import SourceFile
    from postos.sources.ibge.boundaries import read_boundaries, read_boundaries_shapefile
    from postos.sources.osm.osm_json import read_osm_geojson, read_overpass_json
    from postos.sources.osm.osm_xml import read_osm_xml
    from postos.sources.osm.pbf import read_osm_pbf, varint
    from postos.sources.tables import typed_sheets


def address(data: bytes) -> None:
    line, _, complement = data.decode(errors="ignore").partition("|")
    parsed = parse_address(line, complement)
    assert parsed.published == line
    assert not parsed.number or parse_number(parsed.number) == (parsed.number, "")
    assert len(postal_code(line)) in (0, 8)


def cnpj(data: bytes) -> None:
    with suppress(InputError):
        assert is_valid(parse_cnpj(data.decode(errors="ignore")))


def boundaries(data: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file, suppress(InputError):
        Path(file.name).write_bytes(data)
        read_boundaries(SourceFile(Path(file.name)))


def shapefile(data: bytes) -> None:
    """A .shp and its .dbf, joined by the word PART."""
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        for name, content in zip(("a.shp", "a.dbf"), data.split(b"PART"), strict=False):
            Path(folder, name).write_bytes(content)
        read_boundaries_shapefile(SourceFile(Path(folder, "a.shp")))


def ods(data: bytes) -> None:
    """The bytes as a workbook's content.xml."""
    with tempfile.NamedTemporaryFile() as file, suppress(InputError):
        with zipfile.ZipFile(file.name, "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            archive.writestr("content.xml", data)
        for _, rows in typed_sheets(SourceFile(Path(file.name))):
            list(rows)


def osm_file(read: Callable, data: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file, suppress(InputError):
        file.write(data)
        file.flush()
        for site in read(SourceFile(Path(file.name))).records:
            assert abs(site.latitude) <= 90
            assert abs(site.longitude) <= 180


def pbf_block(data: bytes) -> None:
    """The bytes as one uncompressed block, which a fuzzer could not reach through zlib."""
    header = _framed(b"OSMHeader", _field(4, b"OsmSchema-V0.6"))
    osm_file(read_osm_pbf, header + _framed(b"OSMData", data))


def _framed(kind: bytes, block: bytes) -> bytes:
    blob = _field(1, block)
    header = _field(1, kind) + b"\x18" + varint(len(blob))
    return struct.pack(">I", len(header)) + header + blob


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + varint(len(content)) + content


TARGETS = {
    "address": address,
    "boundaries": boundaries,
    "cnpj": cnpj,
    "ods": ods,
    "osm-geojson": partial(osm_file, read_osm_geojson),
    "osm-xml": partial(osm_file, read_osm_xml),
    "overpass": partial(osm_file, read_overpass_json),
    "pbf-block": pbf_block,
    "pbf-file": partial(osm_file, read_osm_pbf),
    "shapefile": shapefile,
}

if __name__ == "__main__":
    target = TARGETS[sys.argv.pop(1)]
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()
