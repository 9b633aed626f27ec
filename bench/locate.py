"""Time `locate` on generated countries, beside a plain exact-address join.

python -m bench.locate [STATIONS ...]
"""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import msgspec

from bench.measure import measure
from postos.domain.addresses.street import parse_street
from postos.domain.places.evidence import Evidence
from postos.domain.places.geo import haversine_m, in_brazil
from postos.domain.places.location import Listing, LocationPolicy
from postos.domain.text import compact

Point = tuple[float, float]


class Inputs(msgspec.Struct):
    listings: list[Listing]
    evidence: Evidence
    truth: dict[str, Point]


def with_postos(inputs: Inputs) -> dict[str, Point]:
    from bench.from_nothing import locate  # its imports are part of its cost

    decisions = locate(inputs.listings, inputs.evidence, [], [], LocationPolicy()).decisions
    return {cnpj: (d.latitude, d.longitude) for cnpj, d in decisions.items() if d.rule}


def with_plain_join(inputs: Inputs) -> dict[str, Point]:
    """ANP's point if it is in Brazil, else the first site at the same street and number."""
    sites: dict[tuple[str, str, str], list[Point]] = defaultdict(list)
    for site in inputs.evidence.osm:
        address = compact(site.city), parse_street(site.street).key, site.housenumber
        sites[address].append((site.latitude, site.longitude))
    for row in inputs.evidence.cnefe:
        address = row.municipality_ibge, parse_street(row.street).key, row.number
        sites[address].append((row.latitude, row.longitude))
    pins = {}
    for listing in inputs.listings:
        point, door = listing.anp_point, (listing.address.street_key, listing.address.number)
        found = (
            sites[compact(listing.municipality), *door] + sites[listing.municipality_ibge, *door]
        )
        if point and in_brazil(point.latitude, point.longitude):
            pins[listing.cnpj] = point.latitude, point.longitude
        elif found and listing.address.number:
            pins[listing.cnpj] = found[0]
    return pins


METHODS = {"plain join": with_plain_join, "postos": with_postos}


def run_one(method: str, path: Path) -> None:
    inputs = msgspec.msgpack.decode(path.read_bytes(), type=Inputs)
    started_s, started_cpu_s = time.perf_counter(), time.process_time()
    pins = METHODS[method](inputs)
    wall_s, cpu_s = time.perf_counter() - started_s, time.process_time() - started_cpu_s
    right = sum(haversine_m(*pin, *inputs.truth[cnpj]) <= 150 for cnpj, pin in pins.items())
    print(json.dumps([wall_s, cpu_s, len(pins) / len(inputs.listings), right / len(pins)]))


def write_inputs(stations: int, with_overture: bool, path: Path) -> None:
    from bench.generate.country import Plan, generate_country

    plan = Plan(stations) if with_overture else Plan(stations, overture_per_station=0)
    country = generate_country(plan)
    path.write_bytes(
        msgspec.msgpack.encode(Inputs(country.listings, country.evidence, country.truth))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stations", type=int, nargs="*", default=[46_000, 460_000])
    parser.add_argument("--overture", action="store_true", help="add Overture places")
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.run:
        run_one(arguments.run[0], Path(arguments.run[1]))
        return
    print("Generated data. Each run is a new process; its peak memory includes the inputs.")
    print("stations  method       wall s   cpu s  peak MB  pinned  within 150 m")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "country.msgpack"
        for stations in arguments.stations:
            write_inputs(stations, arguments.overture, path)
            for method in METHODS:
                run = measure([sys.executable, "-m", "bench.locate", "--run", method, path])
                wall_s, cpu_s, pinned, right = json.loads(run.stdout)
                print(
                    f"{stations:8,}  {method:11}{wall_s:8.2f}{cpu_s:8.2f}{run.peak_rss_mb:9.0f}"
                    f"{pinned:8.1%}{right:14.1%}"
                )


if __name__ == "__main__":
    main()
