"""Load `postos serve` on loopback, beside a bare route, and time the national map.

python -m bench.serve [--stations N] [--requests N]

The client shares the machine with the server. Exits 1 if any answer failed or was mixed.
"""

import argparse
import asyncio
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice, takewhile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bench.generate.cnefe import write_cnefe
from bench.generate.country import Country, Plan, generate_country
from bench.generate.files import write_api_pages, write_boundaries, write_registry
from bench.measure import POSTOS
from bench.prices import survey_lines, surveyed
from postos.domain.places.evidence import CnefePoint
from postos.domain.places.location import Listing
from tests.samples import SURVEY_HEADER
from tests.web.serving import find_chromium, new_page, running_chromium

CLIENTS, RADIUS_M, PAGE_SIZE, MAP_LOADS = 8, 2000, 20, 3
MAX_REQUESTS_WHILE_PUBLISHING = 200_000
# About five weeks of the survey, which is as far back as a current price goes.
PRICES_PER_STATION = 2
RENAMED = " RENOMEADO"

_BARE_SERVER = """
from fastapi import FastAPI, Response
from postos.web.server import address_of, listen, run
app = FastAPI()
app.get("/v1/stations/near")(lambda: Response(b'{"generation":1,"stations":[]}'))
listener = listen("127.0.0.1", 0)
print(address_of(listener), flush=True)
run(lambda: app, listener)
"""
# The second frame starts only after the first, with the clusters in it, has been painted.
_WHEN_USABLE = """() => document.querySelector("#count").textContent && new Promise((done) =>
    requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"""


class Named(msgspec.Struct):
    legal_name: str


class Answer(msgspec.Struct):
    generation: int
    stations: list[Named]


@dataclass
class Tally:
    """Generation 2 renames every station, so a name shows which generation it came from."""

    latencies_ms: list[float] = field(default_factory=list)
    generations: set[int] = field(default_factory=set)
    stations: int = 0
    failed: int = 0
    mixed: int = 0
    wall_s: float = 0

    def count(self, head: bytes, body: bytes) -> None:
        if not head.startswith(b"HTTP/1.1 200"):
            self.failed += 1
            return
        answer = msgspec.json.decode(body, type=Answer)
        self.generations.add(answer.generation)
        self.stations += len(answer.stations)
        is_renamed = answer.generation > 1
        self.mixed += any(s.legal_name.endswith(RENAMED) != is_renamed for s in answer.stations)

    def __str__(self) -> str:
        answers, percentiles = (
            len(self.latencies_ms),
            statistics.quantiles(self.latencies_ms, n=100),
        )
        return (
            f"{answers / self.wall_s:,.0f} requests/s, p50 {percentiles[49]:.1f} ms, "
            f"p95 {percentiles[94]:.1f} ms; {answers:,} answers of {self.stations / answers:.1f} "
            f"stations from generations {sorted(self.generations)}, "
            f"{self.failed} failed, {self.mixed} mixed"
        )


async def _client(port: int, paths: Iterator[str], tally: Tally) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for path in paths:
        started = time.perf_counter()
        writer.write(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        tally.latencies_ms.append(1000 * (time.perf_counter() - started))
        tally.count(head, body)
    writer.close()


def load(port: int, paths: Iterable[str]) -> Tally:
    tally, shared, started = Tally(), iter(paths), time.perf_counter()

    async def clients() -> None:
        await asyncio.gather(*(_client(port, shared, tally) for _ in range(CLIENTS)))

    asyncio.run(clients())
    tally.wall_s = time.perf_counter() - started
    return tally


@contextmanager
def port_of(*command: str | Path) -> Iterator[int]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(re.findall(r"127\.0\.0\.1:(\d+)", server.stdout.readline())[0])
        finally:
            server.terminate()


def nearby_paths(listings: list[Listing], count: int) -> list[str]:
    """Around stations, as drivers are, and not over empty country."""
    points = [listing.anp_point for listing in listings if listing.anp_point]
    return [
        f"/v1/stations/near?lat={p.latitude}&lon={p.longitude}&radius={RADIUS_M}&limit={PAGE_SIZE}"
        for p in random.Random(0).choices(points, k=count)
    ]


def warm_load(port: int, paths: list[str]) -> Tally:
    load(port, paths[:200])
    return load(port, paths)


def load_while_publishing(port: int, paths: list[str], build: list[str | Path]) -> Tally:
    with subprocess.Popen(build, stdout=subprocess.DEVNULL) as process:

        def during_and_after() -> Iterator[str]:
            bounded = islice(cycle(paths), MAX_REQUESTS_WHILE_PUBLISHING)
            yield from takewhile(lambda _: process.poll() is None, bounded)
            yield from paths[:100]

        return load(port, during_and_after())


def drivers_files(folder: Path, country: Country) -> list[Path]:
    """What gives the map its approximate areas, its prices and its boundaries."""
    lines = survey_lines(surveyed(country.listings))
    prices = "".join(islice(lines, PRICES_PER_STATION * len(country.listings)))
    (folder / "prices.csv").write_text(f"{SURVEY_HEADER}\r\n{prices}", "utf-8", newline="")
    boundaries = write_boundaries(folder / "boundaries.geojson", country)
    # Of the census, only a home at the address of each station.
    homes = [
        CnefePoint(
            f"{s.municipality_ibge}{row:07}",
            s.municipality_ibge,
            s.address.street,
            s.address.number or "",
            *country.truth[s.cnpj],
            level=1,
            district=s.district,
        )
        for row, s in enumerate(country.listings)
    ]
    write_cnefe(folder / "cnefe.zip", [], 0, country.seed, homes=homes)
    return [folder / "prices.csv", boundaries, folder / "cnefe.zip"]


def map_load(port: int) -> str:
    if (chromium := find_chromium()) is None:
        return "not measured: chromium is not on PATH"
    times_s = []
    with running_chromium(chromium) as browser:
        for _ in range(MAP_LOADS):
            page = new_page(browser)
            page.goto(f"http://127.0.0.1:{port}/", wait_until="commit")
            page.wait_for_selector(".cluster")
            times_s.append(page.evaluate(_WHEN_USABLE) / 1000)
            drawn = page.request.get(f"http://127.0.0.1:{port}/map/points").json()
            page.context.close()
    priced = sum(price is not None for *_, price, _ in drawn["pins"])
    return (
        f"usable in {statistics.median(times_s):.2f} s in a new browser profile, "
        f"{times_s[0]:.2f} s for a generation's first visitor ({len(drawn['pins']):,} pins, "
        f"{priced:,} with a price, and {len(drawn['areas']):,} approximate areas)"
    )


def run(folder: Path, country: Country, requests: int) -> bool:
    """Whether every answer was whole, before, during and after a publish."""
    listings = country.listings
    workspace, renamed = ("--workspace", folder / "workspace"), folder / "renamed.csv"
    write_api_pages(folder / "in" / "api", listings)
    write_registry(folder / "in" / "registry.csv", listings)
    write_registry(renamed, [replace(s, legal_name=s.legal_name + RENAMED) for s in listings])
    subprocess.run([POSTOS, "build", folder / "in", *workspace], check=True, capture_output=True)
    paths = nearby_paths(listings, requests)
    with port_of(sys.executable, "-c", _BARE_SERVER) as port:
        print(f"bare route:        {warm_load(port, paths)}")
    with port_of(POSTOS, "serve", "--port", "0", "--tiles", "none", *workspace) as port:
        print(f"nearby:            {(quiet := warm_load(port, paths))}")
        build = [POSTOS, "build", renamed, "--edition", time.strftime("%Y-%m-%d"), *workspace]
        build.append("--accept-held")
        print(f"during a publish:  {(busy := load_while_publishing(port, paths, build))}")
        build = [POSTOS, "build", *drivers_files(folder, country), *workspace]
        subprocess.run(build, check=True, capture_output=True)
        print(f"national map:      {map_load(port)}")
    return busy.generations == {1, 2} and not any(t.failed or t.mixed for t in (quiet, busy))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=46_000)
    parser.add_argument("--requests", type=int, default=4000)
    arguments = parser.parse_args()
    no_evidence = {"osm_per_station": 0, "cnefe_per_station": 0, "overture_per_station": 0}
    country = generate_country(Plan(stations=arguments.stations, **no_evidence))
    print(f"{len(country.listings):,} stations, one worker, {CLIENTS} clients, radius {RADIUS_M} m")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if run(Path(folder), country, arguments.requests) else 1)


if __name__ == "__main__":
    main()
