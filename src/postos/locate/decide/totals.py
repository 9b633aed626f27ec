"""The national counts, as a sum over stations, so that one station's part can be replaced."""

from collections.abc import Mapping

from msgspec.structs import replace

from postos.domain.location import Decision, Located
from postos.locate.calibrate import Calibration
from postos.locate.match.towns import StationMatches

_WITHOUT_BOUNDARY = "without_boundary"


def counted(station: StationMatches, decision: Decision) -> list[str]:
    """What a station counts for: the rules that pin it or would, and its position's method."""
    if decision.rule:
        items = [decision.rule]
    else:
        items = [each.rule for each in decision.candidates if each.outcome == "withheld"]
    if decision.approximate:
        items.append(decision.approximate.method)
    if station.checked.anp and not station.checked.has_boundary:
        items.append(_WITHOUT_BOUNDARY)
    return items


def located(
    decisions: dict[str, Decision], calibration: Calibration, totals: Mapping[str, int]
) -> Located:
    return Located(
        decisions=decisions,
        accuracy=[
            replace(entry, matches=totals.get(entry.rule, 0))
            for entry in calibration.accuracy
            if entry.rule in calibration.measured or totals.get(entry.rule)
        ],
        approximate=[
            replace(entry, positions=totals.get(method, 0))
            for method, entry in calibration.methods.items()
            if entry.overall.n or totals.get(method)
        ],
        points_without_boundary=totals.get(_WITHOUT_BOUNDARY, 0),
    )
