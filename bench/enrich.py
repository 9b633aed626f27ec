"""Time `enrich` without a CNPJ on a generated country, beside the same rows with theirs.

python -m bench.enrich [--stations 46000] [--rows 10000]
"""

import argparse
import csv
import random
import tempfile
from pathlib import Path

from bench.generate.country import Plan, generate_country
from bench.generate.files import write_registry
from bench.measure import POSTOS, measure
from postos.domain.places.location import Listing

_ROLES = ("name", "address", "number", "city", "uf")
METHODS = {
    "by CNPJ": ["--cnpj-column", "cnpj"],
    "without": [part for role in _ROLES for part in (f"--{role}-column", role)],
}


def as_typed(listing: Listing, dice: random.Random) -> list[str]:
    """In title case with short forms. One row in five lacks its number, and one in ten its name."""
    street = listing.address.street.replace("AVENIDA ", "AV. ").replace("RUA ", "R. ").title()
    name = listing.legal_name.title() if dice.random() > 0.1 else ""
    number = listing.address.number if dice.random() > 0.2 else ""
    return [listing.cnpj, name, street, number or "S/N", listing.municipality, listing.uf]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=46_000)
    parser.add_argument("--rows", type=int, default=10_000)
    arguments = parser.parse_args()
    plan = Plan(arguments.stations, osm_per_station=0, cnefe_per_station=0, overture_per_station=0)
    listings, dice = generate_country(plan).listings, random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        registry, table, out = (Path(name, f"{stem}.csv") for stem in ("registry", "list", "out"))
        workspace = ["--workspace", str(Path(name, "workspace"))]
        write_registry(registry, listings)
        measure([POSTOS, "build", registry, *workspace])
        with table.open("w", encoding="utf-8", newline="") as stream:
            rows = (as_typed(listing, dice) for listing in dice.sample(listings, arguments.rows))
            csv.writer(stream).writerows([("cnpj", *_ROLES), *rows])
        print("Generated data.\nmethod    wall s   cpu s  peak MB  matched   right")
        for method, options in METHODS.items():
            run = measure([POSTOS, "enrich", table, "--out", out, *options, *workspace])
            with out.open(encoding="utf-8", newline="") as stream:
                found = [row for row in csv.DictReader(stream) if row["match_status"] == "matched"]
            right = sum(row.get("matched_cnpj", row["cnpj"]) == row["cnpj"] for row in found)
            print(
                f"{method:8}{run.wall_s:8.2f}{run.cpu_s:8.2f}{run.peak_rss_mb:9.0f}"
                f"{len(found) / arguments.rows:9.1%}{right / len(found):8.1%}"
            )


if __name__ == "__main__":
    main()
