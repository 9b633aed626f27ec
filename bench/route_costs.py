"""What each route costs beside the nearby route, and the server's memory under 64 clients.

python -m bench.route_costs [--stations N] [--keep FOLDER]

Cost is the server's CPU time a request, at limit=100. Exits 1 if a target is missed.
"""

import argparse
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import psutil
import requests
from msgspec.structs import replace

import postos
from bench.generate.country import Plan, generate_country
from bench.generate.files import write_api_pages, write_registry
from bench.measure import POSTOS
from bench.prices import survey_lines, surveyed
from postos.domain.addresses.municipality import UF_CODES
from tests.samples import SURVEY_HEADER

MAX_TIMES_NEARBY, MAX_SEARCH_TIMES_NEARBY, MAX_MB = 10, 5, 400
CLIENTS, REQUESTS_EACH, EXTRA_RUNS = 64, 2, 160
# Eight weeks of the survey, after which nearly every station that it visits has every price.
PRICES = 160_000
# CPU time is counted in ticks of 10 ms, so each route runs for many of them.
CPU_S_PER_ROUTE = 0.25
TOKEN = "only-for-this-benchmark"


class Call(NamedTuple):
    path: str
    body: object = None

    def send(self, session: requests.Session, url: str) -> requests.Response:
        return session.request("POST" if self.body else "GET", url + self.path, json=self.body)


class Cost(NamedTuple):
    call: Call
    first_ms: float
    later_ms: float


def build(folder: Path, stations: int) -> None:
    """Three generations (all added, half of them renamed, five more renamed), then prices."""
    no_evidence = {"osm_per_station": 0, "cnefe_per_station": 0, "overture_per_station": 0}
    listings = generate_country(Plan(stations=stations, **no_evidence)).listings
    write_api_pages(folder / "api", listings)
    workspace = folder / "workspace"
    postos.build(folder / "api", workspace=workspace, edition="2026-07-01")
    for edition, chosen in (("2026-07-02", listings[::2]), ("2026-07-03", listings[1:10:2])):
        renamed = [replace(s, legal_name=f"{s.legal_name} NOVO") for s in chosen]
        write_registry(path := folder / f"{edition}.csv", renamed)
        postos.build(path, workspace=workspace, edition=edition, partial=True, accept_held=True)
    lines = islice(survey_lines(surveyed(listings)), PRICES)
    (path := folder / "prices.csv").write_text(f"{SURVEY_HEADER}\n{''.join(lines)}", "utf-8")
    postos.build(path, workspace=workspace)
    _repeat_first_run(workspace / "directory.sqlite")


def _repeat_first_run(path: Path) -> None:
    """The rows that months of unchanged snapshots leave, without the time of loading them."""
    with closing(sqlite3.connect(path)) as database, database:
        _, _, *rest = database.execute("SELECT * FROM runs WHERE id = 1").fetchone()
        for id_ in range(100, 100 + EXTRA_RUNS):
            row = id_, f"copy {id_}", *rest
            database.execute(f"INSERT INTO runs VALUES ({', '.join('?' * len(row))})", row)
            database.execute("INSERT INTO run_outcomes VALUES (?, 'applied', '')", (id_,))


def calls(workspace: Path) -> list[Call]:
    """The nearby route first, with a full page. Filters that match nothing cost the most."""
    with postos.open(workspace) as directory:
        sample = directory.list(limit=2000, min_quality="address-point")
    town = Counter(s.municipality_ibge for s in sample).most_common(1)[0][0]
    here = next(s for s in sample if s.municipality_ibge == town)
    products = Counter(product.name for s in sample for product in s.products)
    (commonest, _), *_, (rarest, _) = products.most_common()
    line = [[here.longitude, here.latitude], [here.longitude + 0.2, here.latitude]]
    filters = (
        *("", "uf=RR", f"city={town}", "brand=nenhuma", f"product={rarest}", "road=true"),
        *("search=posto", "search=nenhures", "search=rua 98765", "min_quality=reviewed"),
        *(
            f"search={quote(here.legal_name)}",
            f"search={quote(here.address)}",
            "search=avenida brasil",
            "search=posto&uf=RR",
            f"company={here.cnpj_root}",
            f"product={rarest}&in_doubt=true",
            f"product={commonest}&bbox=0,0,1,1",
            f"product={commonest}&search=nenhures",
            "bbox=0,0,1,1",
            "format=geojson",
        ),
    )
    spans = "", "from=0&to=1", "from=0&full=true", "from=1&full=true", "from=0&search=nenhures"
    point = f"lat={here.latitude}&lon={here.longitude}"
    prices = (
        "",
        "product=etanol",
        "uf=RR",
        f"city={town}",
        "since=2030-01-01",
        "search=nenhures",
        f"{point}&radius=10000",
    )
    return [
        Call(f"/v1/stations/near?{point}&radius=10000"),
        Call(f"/v1/stations/near?{point}&radius=100000&approximate=true"),
        Call(f"/v1/stations/near?{point}&radius=10000&search=posto"),
        *(Call(f"/v1/stations?{query}") for query in filters),
        Call(f"/v1/stations/{here.cnpj}"),
        Call("/v1/stations/lookup", {"keys": [s.station_id for s in sample[::20]]}),
        Call("/v1/stations/along", {"type": "LineString", "coordinates": line}),
        *(Call(f"/v1/changes?{query}") for query in spans),
        *(Call(f"/v1/{name}") for name in ("generations", "coverage", "accuracy", "health")),
        *(Call(f"/v1/review/queue?{query}") for query in ("", "withheld=true")),
        *(Call(f"/v1/summary?by={by}") for by in ("uf", "city", "company")),
        *(Call(f"/v1/prices?{query}") for query in (*prices, f"{point}&radius=100000")),
    ]


def unlike_summaries() -> list[Call]:
    """The dearest answer to make, asked in more ways than the server keeps answers."""
    return [
        Call(f"/v1/summary?by=company&uf={','.join(uf for uf in UF_CODES if uf != left_out)}")
        for left_out in islice(UF_CODES, 5)
    ]


class Server(NamedTuple):
    url: str
    process: psutil.Process

    def cpu_s(self) -> float:
        return sum(self.process.cpu_times()[:2])


@contextmanager
def serving(workspace: Path) -> Iterator[Server]:
    command = POSTOS, "serve", "--port", "0", "--workspace", workspace
    environment = os.environ | {"POSTOS_REVIEW_TOKEN": TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
        try:
            url = re.findall(r"http://127\.0\.0\.1:\d+", child.stdout.readline())[0]
            yield Server(url, psutil.Process(child.pid))
        finally:
            child.terminate()


def new_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    session.headers.update({"Authorization": f"Bearer {TOKEN}", "Accept-Encoding": "identity"})
    return session


def cost(server: Server, call: Call) -> Cost:
    with new_session() as session:
        started = server.cpu_s()
        call.send(session, server.url).raise_for_status()
        warmed, count = server.cpu_s(), 0
        while server.cpu_s() - warmed < CPU_S_PER_ROUTE:
            call.send(session, server.url).raise_for_status()
            count += 1
        return Cost(call, 1000 * (warmed - started), 1000 * (server.cpu_s() - warmed) / count)


def withstands_crowd(server: Server, *shared: Call) -> bool:
    def client(call: Call) -> list[int]:
        with new_session() as session:
            return [call.send(session, server.url).status_code for _ in range(REQUESTS_EACH)]

    peak_mb = 0.0
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, call) for call in islice(cycle(shared), CLIENTS)]
        while wait(clients, timeout=0.02).not_done:
            peak_mb = max(peak_mb, server.process.memory_info().rss / 1e6)
    statuses = Counter(status for done in clients for status in done.result())
    print(f"{CLIENTS} clients on {shared[0].path[:60]}: {dict(statuses)}, peak {peak_mb:.0f} MB")
    return statuses.keys() == {200} and peak_mb < MAX_MB


def run(workspace: Path) -> bool:
    every_call = calls(workspace)
    with serving(workspace) as server:
        with new_session() as session:
            nearby = every_call[0].send(session, server.url).json()["stations"]
        print(f"The nearby route gives {len(nearby)} stations.\n first ms  later ms  times nearby")
        costs = [cost(server, call) for call in every_call]
        for call, first_ms, later_ms in costs:
            print(
                f"{first_ms:9.0f} {later_ms:9.1f} {later_ms / costs[0].later_ms:7.1f} {call.path}"
            )
        dearest = max(costs, key=lambda each: each.later_ms)
        largest = Call("/v1/changes?from=1&full=true&limit=1000"), Call("/map/points")
        withstood = [withstands_crowd(server, call) for call in (dearest.call, *largest)]
        withstood.append(withstands_crowd(server, *unlike_summaries()))
    search_ms = max(each.later_ms for each in costs if "search=" in each.call.path)
    withstood.append(search_ms <= MAX_SEARCH_TIMES_NEARBY * costs[0].later_ms)
    return all(withstood) and dearest.later_ms <= MAX_TIMES_NEARBY * costs[0].later_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=46_000)
    parser.add_argument("--keep", type=Path, help="build there, or reuse what was built there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        if not (folder / "workspace").exists():
            build(folder, arguments.stations)
        sys.exit(0 if run(folder / "workspace") else 1)


if __name__ == "__main__":
    main()
