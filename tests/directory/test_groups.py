"""Counts by group, and the directory as an Arrow table and as a sheet of products."""

import openpyxl
import pyarrow.parquet as pq
import pytest
import shapely

import postos
from postos.domain.identity.cnpj import with_check_digits
from tests.samples import cnpj, row, write_api_page

STATIONS = [
    row(1, BANDEIRA="RAIZEN", point=(-15.6, -56.1), products=["ETANOL", "=GNV"]),
    row(2, BANDEIRA="SABBÁ", CNPJ=with_check_digits("000000010002"), RAZAOSOCIAL="REDE UM"),
    row(
        3, BANDEIRA="BANDEIRA BRANCA", CNPJ=with_check_digits("000000010003"), RAZAOSOCIAL="REDE UM"
    ),
    row(4, BANDEIRA="", UF="RJ", MUNICIPIO="NITEROI", point=(-22.9, -43.1), products=[]),
]
GROUPS = {
    "uf": [("MT", "MT", 3, 1), ("RJ", "RJ", 1, 1)],
    "city": [("5103403", "Cuiabá/MT", 3, 1), ("3303302", "Niterói/RJ", 1, 1)],
    "brand": [("SHELL", "Shell", 2, 1), ("", None, 1, 1), ("BRANCA", "BANDEIRA BRANCA", 1, 0)],
    "company": [("00000001", "REDE UM", 3, 1), ("00000004", "POSTO EXEMPLO 4 LTDA", 1, 1)],
}


def test_groups_count_what_their_key_lists(any_site, tmp_path):
    any_site.run("build", write_api_page(tmp_path / "page.json", STATIONS))
    with postos.open(any_site.root, database_url=any_site.database_url) as directory:
        for by, expected in GROUPS.items():
            groups = directory.summary(by)
            assert [(g.key, g.name, g.stations, g.pinned) for g in groups] == expected
            assert len(directory.list(**{by: groups[0].key})) == groups[0].stations
        with pytest.raises(postos.PostosError, match="uf, city, brand, company"):
            directory.summary("town")
    (shell,) = any_site.json("summary", "--by", "brand", "--uf", "mt", "--limit", 1)
    assert (shell["name"], shell["stations"]) == ("Shell", 2)
    assert "Niterói/RJ" in any_site.run("summary", "--by", "City").out


def test_tables_for_analysts(site, tmp_path):
    site.run("build", write_api_page(tmp_path / "page.json", STATIONS))
    site.run("export", tmp_path / "mt.parquet", "--uf", "mt")
    with postos.open(site.root) as directory:
        table, nothing = directory.to_arrow(uf="mt"), directory.to_arrow(uf="sp")
    assert table.to_pylist() == pq.read_table(tmp_path / "mt.parquet").to_pylist()
    assert shapely.from_wkb(table["geometry"][0].as_py()) == shapely.Point(-56.1, -15.6)
    assert table.field("geometry").metadata[b"ARROW:extension:name"] == b"geoarrow.wkb"
    assert b"ANP" in table.schema.metadata[b"attribution"]
    assert (nothing.num_rows, nothing.schema) == (0, table.schema)

    site.run("export", tmp_path / "two.xlsx", "--cnpj", f"{cnpj(1)},{cnpj(4)}")
    workbook = openpyxl.load_workbook(tmp_path / "two.xlsx", data_only=True)
    assert workbook.sheetnames == ["stations", "attribution", "products"]
    header, *rows = workbook["products"].values
    assert header[-3:] == ("product", "tank_m3", "nozzles")
    assert sorted((cells[1], *cells[-3:]) for cells in rows) == [
        (cnpj(1), "=GNV", 15, 4),
        (cnpj(1), "ETANOL", 15, 4),
    ]
