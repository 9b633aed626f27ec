"""What the stand-in publishers serve: real files, wrapped as each publisher wraps them."""

import io
import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from tests.fetch import publishers as at
from tests.fetch.publishers import Answer, gzipped, static, zipped
from tests.reference import real_data
from tests.samples import SURVEY_HEADER, inspected, price, write_inspections, write_week


def real(name):
    return real_data(name).read_bytes()


def api_records():
    return json.loads(real("other/anp-api-df.json"))["data"]


def pmqc_archive(twin=b'{"UF":{"RJ":{"municipios":{"1":{"amostras":{}}}}}}'):
    return zipped({"2026/PMQC_2026_09.csv": real("rj/pmqc.csv"), "2026/PMQC_2026_09.json": twin})


def cnefe_archive():
    return zipped({"41_PR.csv": real("other/cnefe-layout.csv")})


def receita_partitions(count=10):
    rows = real("other/receita.ESTABELE").splitlines(keepends=True)
    return {
        f"Estabelecimentos{n}.zip": zipped(
            {f"K3241.K03200Y{n}.D61010.ESTABELE": b"".join(rows[n::10])}
        )
        for n in range(count)
    }


def overture_part(*places, filler_bytes=0):
    """Each place is a category, a longitude and a latitude, in a row group of its own."""
    rows = [
        {
            "id": f"place {x} {y}",
            "geometry": shapely.Point(x, y).wkb,
            "bbox": {"xmin": x, "xmax": x, "ymin": y, "ymax": y},
            "names": {"primary": "Posto Exemplo"},
            "basic_category": category,
            "websites": "w" * filler_bytes,
        }
        for category, x, y in places
    ]
    part = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), part, row_group_size=1, compression="none")
    return part.getvalue()


def daily_routes():
    return {
        at.REGISTRY: Answer(real("other/registry-rj-2025-03.csv")),
        at.API: at.api(api_records(), page_size=4),
        at.MUNICIPALITIES: gzipped(real("ibge/localidades-flat.json")),
        at.BOUNDARIES: gzipped(real("rj/boundaries.geojson")),
    }


def price_routes():
    """The newest workbook is named in the rarer way, and is not the page's first."""
    lpc = f"{at.WEEKLY_PRICES}/arquivos-lpc/2026"
    newest = f"{lpc}/revendas_lpc_2026_10_11-2026_10_17.xlsx"
    links = [
        f"{lpc}/resumo_semanal_lpc_2026-10-18_2026-10-24.xlsx",
        f"{lpc}/revendas_lpc_2026-10-04_2026-10-10.xlsx",
        f"{newest}/view",
    ]
    page = "".join(f'<a href="https://www.gov.br{link}">xlsx</a>' for link in links)
    week = io.BytesIO()
    write_week(week, [(1, "POSTO SOL", "ETANOL", 3.99, date(2026, 10, 13))])
    return {
        f"{at.PRICES}-gasolina-etanol.csv": static(_survey("GASOLINA")),
        f"{at.PRICES}-diesel-gnv.csv": static(_survey("GNV")),
        at.PRICES_PAGE: static(f"<!doctype html><html>{page}</html>".encode()),
        newest: static(week.getvalue()),
    }


def _survey(product):
    return f"{SURVEY_HEADER}\n{price(1, day='13/10/2026', product=product)}\n".encode()


def inspections():
    """One of a station, and one of a person."""
    day, table = date(2026, 8, 3), io.BytesIO()
    write_inspections(table, [inspected(1, day, 101), inspected("52998224725", day, 102, name="")])
    return table.getvalue()


def optional_routes():
    parts = [
        overture_part(("gas_station", 2.3, 48.8)),
        overture_part(("gas_station", -43.1, -22.9)),
    ]
    return {
        f"{at.ANP}/pmqc/pmqc_2026_09.zip": static(pmqc_archive()),
        f"{at.CNEFE}/53_DF.zip": static(cnefe_archive()),
        **price_routes(),
        at.INSPECTIONS: static(inspections()),
        **at.geofabrik(real("rj/niteroi.osm.pbf")),
        **at.receita({"2026-10": receita_partitions()}),
        **at.overture(parts),
    }
