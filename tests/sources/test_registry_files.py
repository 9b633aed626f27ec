"""Registry files as people save them give the same stations, or a message that names the cause."""

import bz2
import codecs
import gzip
import shutil
import zipfile
from datetime import date

import pytest
import xlsxwriter

from postos.domain.errors import InputError
from postos.sources.anp.registry import read_registry
from postos.sources.archives import SourceFile
from tests.samples import HEADER, cnpj, row, rows, write_ods, write_registry
from tests.site import Site

STATIONS = [*rows(2), row(3, CEP="01310100", COMPLEMENTO='SALA "B"; FUNDOS')]


def prepared(site, path, *flags):
    out = path.parent / f"batch-of-{path.name}"
    site.run("prepare", path, "--out", out, *flags)
    assert (out / "quarantine.jsonl").read_bytes() == b""
    return (out / "assertions.jsonl").read_text()


@pytest.fixture
def clean(site, tmp_path):
    return prepared(site, write_registry(tmp_path / "clean.csv", STATIONS))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """To copy, which is quicker than building it again."""
    site = Site(tmp_path_factory.mktemp("built") / "workspace")
    site.run("build", write_registry(site.root.with_name("first.csv"), rows(2)))
    return site


@pytest.fixture
def text(tmp_path):
    return write_registry(tmp_path / "clean.csv", STATIONS).read_bytes().decode()


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\r\n", "\n"),
        lambda text: text.replace("\r\n", "\r"),
        lambda text: text.rstrip(),
        lambda text: "sep=;\nRevendedores; março\n\n" + text,
        lambda text: text.replace("\r\n", "\r\n;;;\r\n\r\n"),
        lambda text: text.replace("\r\n", ";;\r\n"),
        lambda text: text.replace("RAZAOSOCIAL", " Razão social ").replace("CNPJ", "cnpj"),
        lambda text: text.replace("01/03/2024", "2024-03-01").replace("15/03/2024", "15/3/24"),
        lambda text: text.replace(";01310100;", ";1310100;"),
        lambda text: text.replace(cnpj(1), "00.000.001/0001-" + cnpj(1)[-2:]),
        lambda text: text.replace("1001;", "1001.0;").replace("1002;", "1.002;"),
        lambda text: text.replace("1001;", "1.001E+03;").replace("78005000", "7.8005000E+07"),
        lambda text: text.replace("1001;", "\uff11001;").replace("78005000", "7800500\uff10"),
        lambda text: text.replace("POSTO ", "POSTO\xa0"),
        lambda text: text.replace("Á", "A\u0301"),
    ],
)
def test_resaved_text(site, tmp_path, clean, text, resave):
    (tmp_path / "saved.csv").write_bytes(resave(text).encode())
    assert prepared(site, tmp_path / "saved.csv") == clean


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "cp1252"), ("\t", "utf-16")])
def test_other_separators_and_declared_encodings(site, tmp_path, clean, delimiter, encoding):
    path = write_registry(tmp_path / "saved.csv", STATIONS, delimiter, encoding)
    assert prepared(site, path, "--encoding", encoding) == clean


def test_archives(site, tmp_path, clean, text):
    (tmp_path / "saved.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "saved.zip", "w") as archive:
        archive.writestr("folder/registry.csv", text)
        archive.writestr("__MACOSX/._registry.csv", b"\0\5")
        archive.writestr("LEIAME.txt", "Fonte: ANP")
    assert prepared(site, tmp_path / "saved.gz") == prepared(site, tmp_path / "saved.zip") == clean


def test_workbook_with_typed_cells_a_cover_sheet_and_another_order(site, tmp_path, clean):
    with xlsxwriter.Workbook(tmp_path / "saved.xlsx", {"default_date_format": "mm/dd/yy"}) as book:
        book.add_worksheet("Capa").write(0, 0, "Revendedores")
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, HEADER[::-1])
        for index, station in enumerate(STATIONS, start=3):
            typed = station | {"CEP": int(station["CEP"]), "DATAPUBLICACAO": date(2024, 3, 1)}
            sheet.write_row(index, 1, [typed[name] for name in HEADER[::-1]])
    assert prepared(site, tmp_path / "saved.xlsx") == clean


def test_bzip2(site, tmp_path, clean, text):
    (tmp_path / "saved.bz2").write_bytes(bz2.compress(text.encode()))
    assert prepared(site, tmp_path / "saved.bz2") == clean


def test_an_ods_workbook(site, tmp_path, clean):
    typed = [station | {"CNPJ": int(station["CNPJ"])} for station in STATIONS]
    path = write_ods(tmp_path / "saved.ods", [HEADER, *(station.values() for station in typed)])
    assert prepared(site, path) == clean


@pytest.mark.parametrize(
    ("own", "other", "cause"), [(";", ",", "commas"), (",", ";", "semicolons")]
)
def test_a_csv_split_at_the_wrong_mark_is_joined_only_if_no_digit_is_lost(
    site, tmp_path, clean, own, other, cause
):
    lines = write_registry(tmp_path / "r.csv", STATIONS, own).read_text().splitlines()
    for name, last_line in (("whole.xlsx", []), ("saved.xlsx", [f"1{own}40", 512])):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            for index, pieces in enumerate([*(line.split(other) for line in lines), last_line]):
                sheet.write_row(index, 0, pieces)
    assert prepared(site, tmp_path / "whole.xlsx") == clean
    (tmp_path / "saved.csv").write_text("".join(f"{line}{other}\n" for line in lines))
    for name in ("saved.xlsx", "saved.csv"):
        assert f"split at its {cause}" in site.error("build", tmp_path / name)


@pytest.mark.parametrize(
    ("actual", "given", "advice"),
    [
        ("utf-8", "cp1252", "leave out --encoding"),
        ("utf-8", "utf-16", "leave out --encoding"),
        ("cp1252", "UTF16", "--encoding cp1252"),
        ("utf-16", "windows-1252", "--encoding utf-16"),
    ],
)
def test_a_wrong_encoding_is_not_suggested_again(site, tmp_path, actual, given, advice):
    path = write_registry(tmp_path / "r.csv", STATIONS, encoding=actual)
    message = site.error("build", path, "--encoding", given)
    assert advice in message
    assert f"--encoding {codecs.lookup(given).name}" not in message


def test_any_cut_fails_or_is_a_whole_shorter_file(tmp_path, text):
    path = tmp_path / "cut.csv"
    content = text.encode()
    path.write_bytes(content)
    whole = list(read_registry(SourceFile(path), None))
    read_lengths = set()
    for size in range(content.index(b"\n1002"), len(content)):
        path.write_bytes(content[:size])
        try:
            shorter = list(read_registry(SourceFile(path), None))
        except InputError:
            continue
        assert shorter == whole[: len(shorter)]
        read_lengths.add(len(shorter))
    assert read_lengths == {1, 2, 3}


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: b"", "empty"),
        (lambda text: b"\x89PNG\r\n\x1a\n\0\0", "is not UTF-8 text"),
        (lambda text: b"a;b\n1;2\n", "not a file that postos knows"),
        (lambda text: b"<!DOCTYPE html><title>403</title>", "web page"),
        (lambda text: b'{"hello": 1}', "JSON of no layout"),
        (lambda text: b'{"succeeded": false, "title": "Erro"}', "error reply"),
        (lambda text: text.replace("BAIRRO;", "").encode(), "missing column 'BAIRRO'"),
        (lambda text: text.replace("BAIRRO", "CEP").encode(), "repeated column 'CEP'"),
        (lambda text: text.encode("utf-16"), "--encoding utf-16"),
        (lambda text: text[:-30].encode(), "cut inside its last row"),
        (lambda text: text[:-4].encode(), "cut inside its last row"),
        (lambda text: text.replace(";POSTO", ';"POSTO', 2).encode(), "quote opened on line 2"),
        (lambda text: text.replace("15/03", "03/15").encode(), "month first"),
        (lambda text: gzip.compress(text.encode())[:-9], "damaged archive"),
    ],
)
def test_bad_files_leave_the_directory_as_it_was(site, built, tmp_path, text, spoil, words):
    shutil.copytree(built.root, site.root)
    before = site.stations()
    (tmp_path / "bad.csv").write_bytes(spoil(text))
    good = write_registry(tmp_path / "good.csv", rows(4))
    assert words in site.error("build", good, tmp_path / "bad.csv")
    assert not site.json("publish")["changed"]
    assert site.stations() == before


def test_undeclared_encoding_is_held_and_names_the_flag(site, tmp_path):
    path = write_registry(tmp_path / "windows.csv", STATIONS, encoding="cp1252")
    assert "--encoding cp1252" in site.error("build", path, code=3)
    assert {r["reason"] for r in site.json("quarantine")} == {"invalid_field"}
    assert site.json("build", path, "--encoding", "cp1252")["stations"] == 3
    assert site.json("status")["held"] == []


def test_bad_rows_are_quarantined_with_their_place(site, tmp_path):
    path = write_registry(
        tmp_path / "r.csv",
        [row(1), row(2, CNPJ="1,23456E+11"), row(3, BAIRRO="X" * 9000), row(4, BAIRRO="A\0B")],
    )
    with path.open("a") as stream:
        stream.write(";".join(row(5, ENDERECO="RUA A; 5").values()) + "\n")
    site.run("build", path, code=3)
    rejected = site.json("quarantine")
    assert [(r["row_locator"], r["reason"]) for r in rejected] == [
        *(("r.csv:3", "invalid_cnpj"), ("r.csv:4", "record_too_large")),
        *(("r.csv:5", "invalid_field"), ("r.csv:6", "invalid_field")),
    ]
    assert "rounded by a spreadsheet" in rejected[0]["detail"]


@pytest.mark.parametrize("method", [None, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_damage_is_named_whatever_the_compression(site, tmp_path, text, method):
    path = tmp_path / "packed"
    if method is None:
        path.write_bytes(bz2.compress(text.encode()))
    else:
        with zipfile.ZipFile(path, "w", method) as archive:
            archive.writestr("registry.csv", text)
    content = path.read_bytes()
    path.write_bytes(content[:100] + b"x" * 10 + content[110:])
    assert "packed is a cut or damaged archive" in site.error("build", path)


def test_a_line_break_in_a_wrongly_split_sheet_is_refused(site, tmp_path):
    lines = write_registry(tmp_path / "r.csv", STATIONS, ";").read_text().splitlines()
    with xlsxwriter.Workbook(tmp_path / "r.xlsx") as book:
        book.add_worksheet().write_column(0, 0, [*lines, "checked\nby hand"])
    assert "split at its commas" in site.error("build", tmp_path / "r.xlsx")
