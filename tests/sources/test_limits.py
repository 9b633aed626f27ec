"""Past a limit, the refusal comes at once and within a small memory allowance."""

import gzip
import subprocess
import sys
import zipfile

import xlsxwriter

from tests.samples import HEADER, write_ods

MIB = 1 << 20
HEADER_LINE = ";".join(HEADER).encode() + b"\n"


def sparse_csv(path):
    with path.open("wb") as stream:
        stream.write(HEADER_LINE)
        stream.truncate(101 * MIB)


def gzip_bomb(path):
    path.write_bytes(gzip.compress(HEADER_LINE) + gzip.compress(b"x" * 8 * MIB) * 1000)


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("registry.csv", HEADER_LINE + b"\n" * 101 * MIB)


def one_endless_row(path):
    path.write_bytes(gzip.compress(HEADER_LINE) + gzip.compress(b";x" * 4 * MIB) * 12)


def far_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write("XFD1048576", "x")


def far_ods_cell(path):
    write_ods(path, [HEADER, ["x"] * 100], gap_rows=900_000)


def nested_json(path):
    path.write_text('{"succeeded": true, "x": ' + "[" * 200_000 + "]" * 200_000 + "}")


def oversized_page(path):
    with path.open("wb") as stream:
        stream.write(b'{"succeeded": true, "data": [')
        stream.truncate(65 * MIB)


REFUSALS = {
    sparse_csv: "limit of 100 MiB",
    gzip_bomb: "line over 1 MiB",
    zip_bomb: "limit of 100 MiB",
    one_endless_row: "line over 1 MiB",
    far_cell: "cells",
    far_ods_cell: "cells",
    nested_json: "nested too deeply",
    oversized_page: "limit of 64 MiB",
}
BUILD_EACH_IN_LITTLE_MEMORY = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
from postos.cli import commands
for path in sys.argv[1:]:
    sys.argv = ["postos", "build", path, "--workspace", f"{path}-workspace"]
    try:
        commands.run()
    except SystemExit as stop:
        print(stop.code)
"""


def test_refusals(tmp_path):
    paths = [tmp_path / str(number) for number in range(len(REFUSALS))]
    for write, path in zip(REFUSALS, paths, strict=True):
        write(path)
    command = [sys.executable, "-c", BUILD_EACH_IN_LITTLE_MEMORY, *paths]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["1"] * len(paths), done.stderr
    for words, message in zip(REFUSALS.values(), done.stderr.splitlines(), strict=True):
        assert words in message


def test_row_limit(site, tmp_path, monkeypatch):
    monkeypatch.setattr("postos.sources.layouts.MAX_TABLE_ROWS", 3)
    (tmp_path / "three.csv").write_bytes(HEADER_LINE + b"x\n" * 3)
    (tmp_path / "four.csv").write_bytes(HEADER_LINE + b"x\n" * 4)
    site.run("prepare", tmp_path / "three.csv", "--out", tmp_path / "batch")
    assert "over 3 rows" in site.error("prepare", tmp_path / "four.csv", "--out", tmp_path / "b")
