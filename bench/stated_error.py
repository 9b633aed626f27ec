"""Set each stated `error_p95_m`, and the doubts, against a generated country's planted truth.

python -m bench.stated_error [STATIONS] [--seed N]
"""

import argparse
from collections import defaultdict
from typing import NamedTuple

from bench.from_nothing import locate
from bench.generate.country import Country, Plan, generate_country
from postos.domain.places.geo import haversine_m
from postos.domain.places.location import Located, LocationPolicy, stated_error_m, stated_errors
from postos.locate.calibrate import WITHIN_M, summarise


class Claim(NamedTuple):
    """The pins of one rule that state the same figure."""

    rule: str
    stated_m: float
    pins: int
    true_p95_m: float
    share_within_stated: float


def true_errors_m(country: Country, located: Located) -> dict[str, float]:
    return {
        cnpj: haversine_m(decision.latitude, decision.longitude, *country.truth[cnpj])
        for cnpj, decision in located.decisions.items()
        if decision.rule
    }


def claims(country: Country, located: Located) -> list[Claim]:
    figures, groups = stated_errors(located.accuracy), defaultdict(list)
    for cnpj, error_m in true_errors_m(country, located).items():
        pin = located.decisions[cnpj]
        stated_m = stated_error_m(
            figures,
            pin.rule,
            is_confirmed=bool(pin.confirmed_by),
            is_in_doubt=bool(pin.location_doubt),
        )
        if stated_m is not None:
            groups[pin.rule, stated_m].append(error_m)
    return [
        Claim(
            rule,
            stated_m,
            len(errors_m),
            summarise(errors_m).p95_m,
            sum(error_m <= stated_m for error_m in errors_m) / len(errors_m),
        )
        for (rule, stated_m), errors_m in sorted(groups.items())
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stations", type=int, nargs="?", default=46_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    country = generate_country(Plan(arguments.stations, arguments.seed))
    located = locate(country.listings, country.evidence, [], [], LocationPolicy())
    print("Generated data.\nrule                  pins  stated m  true p95 m  within stated")
    for claim in claims(country, located):
        print(
            f"{claim.rule:19}{claim.pins:7,}{claim.stated_m:10,.1f}{claim.true_p95_m:12,.1f}"
            f"{claim.share_within_stated:15.1%}"
        )
    doubts = defaultdict(list)
    for cnpj, error_m in true_errors_m(country, located).items():
        is_in_doubt = bool(located.decisions[cnpj].location_doubt)
        doubts["right" if error_m <= WITHIN_M else "wrong"].append(is_in_doubt)
    for kind, flags in sorted(doubts.items()):
        print(f"{sum(flags):,} of {len(flags):,} {kind} pins are in doubt.")


if __name__ == "__main__":
    main()
