import csv
import gzip
import io
import re
import zipfile

import pytest
from msgspec.structs import replace

from bench import evidence_baselines
from bench.generate.cnefe import HEADER, planted_row, write_cnefe
from postos.domain.errors import InputError
from postos.domain.identity.names import FUEL_HINT, is_fuel_name
from postos.sources.ibge.cnefe_csv import read_cnefe_csv
from postos.sources.ibge.cnefe_geojson import read_cnefe_geojson
from tests.evidence.samples import OTHER_TOWN, TOWN, census_point, cnpj, source
from tests.reference import real_data

ADDRESSES = [(TOWN, "AV. XV DE NOVEMBRO,  1.250"), (TOWN, "RUA BAURU, 7-70"), (TOWN, "RUA A, S/N")]
KEPT = [
    census_point(1, 'POSTO "DO ZE', is_fuel=True, district="CENTRO", postal_code="01310100"),
    census_point(2, "PADARIA", "AVENIDA QUINZE DE NOVEMBRO", "1250", level=3),
    census_point(3, "AUTO POSTO SÃO JOÃO", "RODOVIA BR 116", "", is_fuel=True, km=45.0),
    census_point(4, "BAR", "RUA BAURU", "7-70"),
]
DROPPED = [
    planted_row(census_point(11, "POSTO BOM", level=4)),
    planted_row(census_point(12, "POSTO BOM"), species=5),
    planted_row(census_point(13, "POSTO BOM", town=OTHER_TOWN)),
    planted_row(census_point(14, "BAR", "AVENIDA QUINZE DE NOVEMBRO", "125")),
    planted_row(census_point(15, "BAR", "RUA A", "")),
    planted_row(census_point(16, "POSTO POLICIAL")),
]
ROWS = b"".join([*DROPPED, *map(planted_row, KEPT)])
HOMES = planted_row(census_point(99, ""), species=1) * 12_000  # more than one block


def read(tmp_path, content):
    (tmp_path / "35_SP.csv").write_bytes(content)
    return read_cnefe_csv(source(tmp_path / "35_SP.csv"), ADDRESSES)


@pytest.mark.parametrize(
    "name",
    [
        "POSTO",
        "Pôsto Três Irmãos",
        "AUTOPOSTO TREVO",
        "POSTO DE CONBUSTIVEL",
        "POSTO DE SERVICOS LIDER",
        "POSTO DE GASOLINA AGUA BOA",
        "BOMBA DE GAZOLINA",
        "SILVA DERIVADOS DE PETROLEO",
        "POSTO DE PETROLEO",
        "REDE DE POSTOS SILVA",
    ],
)
def test_fuel_names(name):
    assert is_fuel_name(name)
    assert re.search(FUEL_HINT, name)


@pytest.mark.parametrize(
    "name",
    [
        "POSTO DE SAUDE",
        "POSTO DE SEGURANCA",
        "POSTO POLICIAL",
        "POSTO DE MOLAS",
        "POSTO DE ABASTECIMENTO DE AGUA",
        "POSTO DE GASOLINA DESATIVADO",
        "BORRACHARIA DO POSTO",
        "POSTO IBGE",
        "EQUIPADORA PARA POSTOS",
        "MANUTENCAO DE POSTOS DE COMBUSTIVEIS",
        "DISTRIBUIDORA DE COMBUSTIVEIS",
        "IGREJA APOSTOLICA",
        "MOTORES A COMBUSTAO",
        "",
    ],
)
def test_other_names(name):
    assert not is_fuel_name(name)


def test_porto_ferreira_has_twelve_fuel_rows():
    path = real_data("porto-ferreira/qg_810_endereco_Munic3540705.json.zip")
    reading = read_cnefe_geojson(source(path), [(TOWN, "")])
    assert (reading.rows_read, reading.scopes) == (27_043, [TOWN])
    assert [point.is_fuel for point in reading.records] == [True] * 12
    assert not any("SEGURANCA" in point.name for point in reading.records)
    assert sum(not point.number for point in reading.records) == 2


def test_the_real_csv_layout():
    path = real_data("other/cnefe-layout.csv")
    assert path.read_bytes().splitlines()[0] == HEADER.strip()
    reading = read_cnefe_csv(source(path), [("4128302", "RUA GIRASSOL, S/N")])
    assert (reading.rows_read, reading.records, reading.scopes) == (6, [], ["4128302"])


@pytest.mark.parametrize("before", [b"", HOMES], ids=["one block", "several"])
def test_only_fuel_names_and_station_addresses_are_kept(tmp_path, before):
    reading = read(tmp_path, HEADER + before + ROWS)
    assert reading.records == KEPT
    assert reading.rows_read == before.count(b"\n") + 10


def test_a_street_without_a_name_asks_for_no_other_streets_door(tmp_path):
    (path := tmp_path / "35_SP.csv").write_bytes(HEADER + planted_row(KEPT[1]))
    wanted = [(TOWN, "RUA PROJETADA 1250,  S/N"), (TOWN, "AV. XV DE NOVEMBRO, 7")]
    assert read_cnefe_csv(source(path), wanted).records == []


def test_a_generated_archive_agrees_with_the_standard_library(tmp_path):
    write_cnefe(tmp_path / "35_SP.zip", KEPT, 20_000, seed=1)
    reading = read_cnefe_csv(source(tmp_path / "35_SP.zip"), ADDRESSES)
    assert (reading.records, reading.rows_read, reading.note) == (KEPT, 20_004, "")
    stations = [[cnpj(1), *address] for address in ADDRESSES]
    assert evidence_baselines.cnefe(tmp_path / "35_SP.zip", stations) == ["1", "2", "3", "4"]


def saved_again(content):
    rows = [line.split(";")[::-1] for line in content.decode().splitlines()]
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


@pytest.mark.parametrize(
    "change",
    [
        gzip.compress,
        saved_again,
        lambda content: b"\xef\xbb\xbf" + content.replace(b"\r\n", b"\n") + b"\n\n",
        lambda content: content.rstrip(),
        lambda content: content.replace(b"-21.85", b"-21,85"),
    ],
)
def test_other_spellings_give_the_same_rows(tmp_path, change):
    assert read(tmp_path, change(HEADER + HOMES + ROWS)).records == KEPT


def test_a_kilometre_in_the_street_name_is_taken_out_of_it(tmp_path):
    point = census_point(1, "POSTO", "ESTRADA SP 215 KM 89", "", is_fuel=True)
    assert read(tmp_path, HEADER + planted_row(point)).records == [
        replace(point, street="ESTRADA SP 215", km=89.0)
    ]


def test_a_stray_byte_costs_its_letter_and_is_counted(tmp_path):
    reading = read(tmp_path, HEADER + HOMES + ROWS.replace("SÃO".encode(), b"S\xc3O"))
    assert len(reading.records) == len(KEPT)
    assert reading.records[2].name == "AUTO POSTO S\ufffdO JOÃO"
    assert reading.note == "1 addresses lost a letter that is not UTF-8"


def test_a_stray_bad_row_is_skipped_and_counted(tmp_path):
    stray = planted_row(census_point(20, "BAR; MERCEARIA"))
    reading = read(tmp_path, HEADER + HOMES + stray + ROWS)
    assert (reading.records, reading.rows_read) == (KEPT, 12_011)
    assert reading.note == "1 rows skipped that do not fit CNEFE's columns"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + ROWS[:-30], "cut inside its last row"),
        (HEADER.replace(b"LATITUDE", b"LAT") + ROWS, "lacks or repeats LATITUDE"),
        (HEADER + ROWS.replace(b"\r\n", b";\r\n"), "10 of 10 rows do not fit"),
        (HEADER + ROWS.replace(b";6;", b";Outros;"), "do not fit"),
        (HEADER + ROWS.replace(b"-21.850000", b"-21.850.000"), "no point in Brazil"),
    ],
    ids=["cut", "header", "columns", "codes", "degrees"],
)
def test_a_changed_layout_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"35_SP\.csv.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_a_bad_crc_is_refused(tmp_path, method):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        archive.writestr("35_SP.csv", HEADER + ROWS)
        archive.getinfo("35_SP.csv").CRC ^= 1
    with pytest.raises(InputError, match="damaged archive"):
        read(tmp_path, packed.getvalue())


def test_a_cut_gzip_is_refused(tmp_path):
    with pytest.raises(InputError, match="damaged archive"):
        read(tmp_path, gzip.compress(HEADER + ROWS)[:-20])
