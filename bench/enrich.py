"""Measure `enrich`. Real data is read from the folder that `POSTOS_TEST_DATA` names.

python -m bench.enrich matching [--stations 46000] [--rows 10000]   generated, without a CNPJ
python -m bench.enrich statements                                   real names, as cards print them
python -m bench.enrich audit [--rows 100000]                        purchases against the real 2024
"""

import argparse
import csv
import gzip
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from bench.generate.country import Plan, generate_country
from bench.generate.files import write_registry
from bench.measure import POSTOS, Measurement, measure
from postos.domain.addresses.address import parse_address
from postos.domain.dates import iso_date
from postos.domain.places.location import Listing
from postos.domain.text import ascii_upper, fold
from postos.locate.lookup import StationFinder
from tests.reference import real_data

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


def matching(stations: int, count: int) -> None:
    plan = Plan(stations, osm_per_station=0, cnefe_per_station=0, overture_per_station=0)
    listings, dice = generate_country(plan).listings, random.Random(1)
    with tempfile.TemporaryDirectory() as name:
        registry, table, out = (Path(name, f"{stem}.csv") for stem in ("registry", "list", "out"))
        workspace = ["--workspace", str(Path(name, "workspace"))]
        write_registry(registry, listings)
        measure([POSTOS, "build", registry, *workspace])
        with table.open("w", encoding="utf-8", newline="") as stream:
            rows = (as_typed(listing, dice) for listing in dice.sample(listings, count))
            csv.writer(stream).writerows([("cnpj", *_ROLES), *rows])
        print("Generated data.\nmethod    wall s   cpu s  peak MB  matched   right")
        for method, options in METHODS.items():
            run = measure([POSTOS, "enrich", table, "--out", out, *options, *workspace])
            with out.open(encoding="utf-8", newline="") as stream:
                found = [row for row in csv.DictReader(stream) if row["match_status"] == "matched"]
            right = sum(row.get("matched_cnpj", row["cnpj"]) == row["cnpj"] for row in found)
            print(
                f"{method:8}{run.wall_s:8.2f}{run.cpu_s:8.2f}{run.peak_rss_mb:9.0f}"
                f"{len(found) / count:9.1%}{right / len(found):8.1%}"
            )


def _shortened(name: str) -> str:
    for words, short in (("AUTO POSTO", "A P"), ("POSTO", "PTO"), (r"COMBUSTIVE\w+", "COMB")):
        name = re.sub(rf"\b{words}\b", short, name)
    return name


STYLES: dict[str, Callable[[str], str]] = {
    "Whole": str,
    "Cut to 22": lambda name: name[:22].strip(),
    "Short forms": _shortened,
    "No spaces": lambda name: name.replace(" ", ""),
    "Behind PAG*": lambda name: f"PAG*{name}",
    "All at once": lambda name: f"PAG*{_shortened(name).replace(' ', '')}"[:22],
}
_TENTHS_TRIED = 5
_RULES_WRITTEN_ON = {"GO", "PE", "RJ", "RS"}


def real_listings(name: str, keep: Callable[[str], bool] = bool) -> list[Listing]:
    """`keep` judges the UF."""
    with real_data(name).open(encoding="utf-8-sig") as stream:
        return [
            Listing(
                cnpj=row["CNPJ"].zfill(14),
                legal_name=row["RAZAOSOCIAL"],
                address=parse_address(""),
                municipality=row["MUNICIPIO"],
                municipality_ibge=f"{fold(row['MUNICIPIO'])}/{row['UF']}",
                uf=row["UF"],
            )
            for row in csv.DictReader(stream, delimiter=";")
            if keep(row["UF"])
        ]


def statement_outcomes(listings: Sequence[Listing], sample: int) -> Mapping[str, Counter[str]]:
    """By style. Each name is sought among all stations, and without the tenth that holds it."""
    whole, nowhere = StationFinder(listings), parse_address("")
    parts = [set(listings[start::10]) for start in range(_TENTHS_TRIED)]
    outcomes: dict[str, Counter[str]] = {style: Counter() for style in STYLES}
    for part in parts:
        lacking = StationFinder([listing for listing in listings if listing not in part])
        asked = sorted(part, key=lambda listing: listing.cnpj)
        for listing in random.Random(1).sample(asked, min(sample // len(parts), len(asked))):
            town = listing.municipality, [listing.municipality_ibge]
            for style, printed in STYLES.items():
                row = printed(ascii_upper(listing.legal_name)), nowhere, *town
                outcomes[style]["names"] += 1
                outcomes[style][_outcome(listing.cnpj, whole.find(*row).cnpjs)] += 1
                outcomes[style][f"absent {_outcome(listing.cnpj, lacking.find(*row).cnpjs)}"] += 1
    return outcomes


def _outcome(cnpj: str, found: Collection[str]) -> str:
    is_its_company = {other[:8] for other in found} == {cnpj[:8]}
    if len(found) == 1:
        return "right" if cnpj in found else "other branch" if is_its_company else "other company"
    return "among branches" if is_its_company else "unmatched"


def statements() -> None:
    registries = {
        "RJ": real_listings("other/registry-rj-2025-03.csv"),
        "SP": real_listings("sp/registry-2018-08.csv"),
        "ES": real_listings("es-towns/registry.csv"),
        "23 UFs": real_listings("national/registry.csv", lambda uf: uf not in _RULES_WRITTEN_ON),
    }
    print("Real names.\n| Registry | Style | Names | Found | Among branches | Right ", end="")
    print("| Absent, to another company | Absent, to another branch |")
    for registry, listings in registries.items():
        for style, n in statement_outcomes(listings, 500).items():
            matches = n["right"] + n["other branch"] + n["other company"]
            found, *others = (
                f"{n[outcome] / n['names']:.1%}"
                for outcome in (
                    "right",
                    "among branches",
                    "absent other company",
                    "absent other branch",
                )
            )
            others.insert(1, f"{n['right'] / matches:.1%}")
            print(f"| {registry} | {style} | {n['names']:,} | {found} | {' | '.join(others)} |")


_AS_WRITTEN = {"GASOLINA": "GAS. COMUM", "ETANOL": "ALCOOL", "DIESEL": "DIESEL S-500"}
_AUDIT = ["--date-column", "data", "--product-column", "produto", "--price-column", "valor"]
_PLAIN_COPY = """
import csv, sys
with open(sys.argv[1]) as old, open(sys.argv[2], "w") as new:
    csv.writer(new).writerows(csv.reader(old, delimiter=";"))
"""


def write_purchases(path: Path, surveys: Sequence[Path], count: int) -> None:
    """At surveyed stations, within ten days and a tenth of a price that was seen there."""
    dice, lines = random.Random(1), []
    for survey in surveys:
        with gzip.open(survey, "rt", encoding="utf-8-sig") as stream:
            lines += dice.sample(list(stream)[1:], count // len(surveys))
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=";")
        writer.writerow(("doc", "posto", "cidade", "uf", "data", "produto", "valor"))
        for cells in csv.reader(lines, delimiter=";"):
            _, uf, town, name, cnpj, *_, fuel, seen_on, price = cells[:13]
            day = datetime.fromisoformat(iso_date(seen_on)) + timedelta(dice.uniform(-10, 10))
            paid = float(price.replace(",", ".")) * dice.uniform(0.9, 1.1)
            bought = f"{day:%d/%m/%Y %H:%M}", _AS_WRITTEN.get(fuel, fuel), f"R$ {paid:.3f}"
            writer.writerow((cnpj, name[:22], town, uf, *bought[:2], bought[2].replace(".", ",")))


def audit(count: int) -> None:
    surveys = [real_data(f"prices/ca-2024-0{half}.csv.gz") for half in (1, 2)]
    with tempfile.TemporaryDirectory() as name:
        table, out = Path(name, "purchases.csv"), Path(name, "out.csv")
        workspace = ["--workspace", str(Path(name, "workspace"))]
        write_purchases(table, surveys, count)
        measure([POSTOS, "build", real_data("national"), *surveys, *workspace])
        command = [POSTOS, "enrich", table, "--out", out, *workspace]
        by_name = ["--name-column", "posto", "--city-column", "cidade", "--uf-column", "uf"]
        print(f"Real prices, {count:,} generated purchases.")
        _show("A plain copy", measure([sys.executable, "-c", _PLAIN_COPY, table, out]))
        _show("Stations only", measure(command))
        for label, options in (("Audit by CNPJ", _AUDIT), ("Audit by name", _AUDIT + by_name)):
            _show(label, measure([*command, *options]))
            with out.open(encoding="utf-8", newline="") as stream:
                rows = csv.DictReader(stream, delimiter=";")
                print("  references:", dict(Counter(row["reference_basis"] for row in rows)))


def _show(label: str, run: Measurement) -> None:
    print(f"{label:15}{run.wall_s:6.1f} s, {run.cpu_s:.1f} of CPU, {run.peak_rss_mb:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["matching", "statements", "audit"])
    parser.add_argument("--stations", type=int, default=46_000)
    parser.add_argument("--rows", type=int)
    chosen = parser.parse_args()
    if chosen.what == "matching":
        matching(chosen.stations, chosen.rows or 10_000)
    elif chosen.what == "audit":
        audit(chosen.rows or 100_000)
    else:
        statements()


if __name__ == "__main__":
    main()
