"""The accuracy report as one page that needs no network and runs no script."""

import math
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from postos.export.accuracy import AccuracyReport, origin_of, stated_error_of
from postos.runtime.atomic import replacing

_DECADES = 5
"""The distance axis runs from 1 m to 100 km."""


def write_page(report: AccuracyReport, path: Path) -> None:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"metres": _metres, "percent": _percent, "thousands": "{:,}".format}
    environment.filters |= {
        "along_axis": _along_axis,
        "origin": origin_of,
        "stated": stated_error_of,
    }
    template = files("postos.export").joinpath("accuracy.html.jinja").read_text("utf-8")
    with replacing(path) as scratch:
        scratch.write_text(environment.from_string(template).render(report=report), "utf-8")


def _metres(distance_m: float | None) -> str:
    return "-" if distance_m is None else f"{distance_m:,.0f}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _along_axis(distance_m: float | None) -> str:
    """As a share of a chart's width. The axis is logarithmic, and holds what lies past its ends."""
    if distance_m is None:  # a miss of unknown size
        return "100%"
    return f"{min(math.log10(max(distance_m, 1)) / _DECADES, 1):.2%}"
