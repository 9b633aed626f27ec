"""Time `along`, `summary` and the dearer filters on generated stations.

python -m bench.routes

PostGIS is measured too where its server is installed.
"""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sized
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import shapely

import postos
from bench.directory import STATIONS, listings, stores
from bench.generate.files import write_api_pages
from bench.measure import POSTOS, measure
from postos.domain.places.geo import haversine_m
from tests.postgres import find_binaries, running_server

ROUTE_M, POINTS, WITHIN_M, REPEATS = 1_000_000, 15_000, 2000, 9
METRES_PER_DEGREE = 111_195


def winding_route(directory: postos.Directory) -> shapely.LineString:
    """From the largest city to the nearest town not yet visited, and so on for 1,000 km."""
    pinned = directory.list(min_quality="address-point")
    towns = {station.municipality_ibge: (station.latitude, station.longitude) for station in pinned}
    stops, length_m = [towns.pop(directory.summary("city")[0].key)], 0.0
    while length_m < ROUTE_M:
        step_m, code = min((haversine_m(*stops[-1], *at), code) for code, at in towns.items())
        stops.append(towns.pop(code))
        length_m += step_m
    line = shapely.LineString([stop[::-1] for stop in stops])
    shares = np.linspace(0, ROUTE_M / length_m, POINTS)
    return shapely.LineString(shapely.line_interpolate_point(line, shares, normalized=True))


def flat_scan(route: shapely.LineString, points: np.ndarray) -> np.ndarray:
    """Shapely on points already in memory, in flat degrees."""
    shapely.prepare(route)
    beside = points[shapely.dwithin(route, points, WITHIN_M / METRES_PER_DEGREE)]
    return np.sort(shapely.line_locate_point(route, beside))


def timed(call: Callable[[], Sized]) -> str:
    wall_ms, cpu_ms = [], []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        rows = len(call())
        wall_ms.append((time.perf_counter() - wall) * 1000)
        cpu_ms.append((time.process_time() - cpu) * 1000)
    return f"{statistics.median(wall_ms):.0f} | {statistics.median(cpu_ms):.0f} | {rows:,}"


def report(store: str, directory: postos.Directory) -> None:
    route, pinned = winding_route(directory), directory.list(min_quality="address-point")
    document = json.dumps(route.__geo_interface__).encode()
    points = shapely.points([(station.longitude, station.latitude) for station in pinned])
    numbered = next(station for station in pinned if station.number)
    calls = {
        "along": partial(directory.along, document, WITHIN_M),
        "baseline: Shapely in memory": partial(flat_scan, route, points),
        "summary by city": partial(directory.summary, "city"),
        "summary by company": partial(directory.summary, "company"),
        "search a street and number": partial(directory.list, search=numbered.address),
        "summary of those that sell GNV": partial(directory.summary, product="gnv"),
    }
    for name, call in calls.items():
        print(f"| {name}, {store} | {timed(call)} |", flush=True)


def main() -> None:
    print("| What | Wall ms | CPU ms, without the server | Rows |\n|---|--:|--:|--:|")
    with ExitStack() as stack:
        binaries = find_binaries()
        server = stack.enter_context(running_server(binaries)) if binaries else None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="postos-bench-")))
        pages = write_api_pages(folder / "api", listings(STATIONS))
        for store, new_url in stores(server).items():
            os.environ["POSTOS_DATABASE_URL"] = new_url()
            measure([POSTOS, "build", pages, "--workspace", folder / store])
            with postos.open(folder / store) as directory:
                report(store, directory)


if __name__ == "__main__":
    main()
