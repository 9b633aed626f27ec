"""The options that several commands share."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from postos.domain.errors import InputError
from postos.domain.filters import (
    EVERYTHING,
    FILTERS,
    TAKE_SEVERAL,
    Place,
    Selection,
    StationFilter,
    place_of,
)

if TYPE_CHECKING:
    from postos.directory.queries.view import View
    from postos.pipeline.workspace import Workspace

EXIT_FAILED, EXIT_HELD = 1, 3
OSM_TILES_CREDIT = "© OpenStreetMap contributors"
_DURATION = re.compile(r"(\d{1,6}(?:\.\d+)?) ?([smhdw]?)", re.ASCII)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "": "days", "w": "weeks"}
_LONGEST = timedelta(days=36_500)  # a longer time ago could fall before the calendar's first year

Value = TypeVar("Value")
Command = Callable[..., None]


@contextmanager
def as_wrong_usage(option: str | None = None) -> Iterator[None]:
    """For a value that a rule refuses."""
    try:
        yield
    except InputError as error:
        raise typer.BadParameter(str(error), param_hint=option) from error


def parsed(text: str, parse: Callable[[str], Value], option: str | None = None) -> Value:
    with as_wrong_usage(option):
        return parse(text.strip())


def _date(text: str) -> str:
    from postos.domain.dates import iso_date

    return parsed(text, iso_date)


def day_option(meaning: str) -> Any:
    return typer.Option(parser=_date, metavar="DATE", help=meaning)


def _degrees(text: str) -> float:
    from postos.domain.text import parse_degrees

    return parsed(text, parse_degrees)


def place(
    lat: float | None = None,
    lon: float | None = None,
    radius_m: float | None = None,
    bbox: str | None = None,
) -> Place | None:
    with as_wrong_usage():
        return place_of(lat, lon, radius_m, bbox)


def duration(text: str) -> timedelta:
    found = _DURATION.fullmatch(text.strip().lower())
    if not found:
        raise typer.BadParameter("write a length of time such as 36h or 2d")
    return min(timedelta(**{_UNITS[found[2]]: float(found[1])}), _LONGEST)


WorkspaceOption = Annotated[
    Path | None,
    typer.Option("--workspace", help="The data folder; else POSTOS_WORKSPACE or ./postos-data."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Edition = Annotated[str | None, day_option("The snapshot's day; else the latest in it.")]
Encoding = Annotated[str | None, typer.Option(help="Of CSV files, such as cp1252; else UTF-8.")]
Partial = Annotated[bool, typer.Option("--partial", help="Only add and update; mark none absent.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, but keep nothing.")]
AsOf = Annotated[str | None, day_option("From the editions up to that day only.")]
Since = Annotated[str | None, day_option("Prices from this day on; else the current ones.")]
Bbox = Annotated[
    str | None, typer.Option(metavar="W,S,E,N", help="Only pins in this box, in degrees.")
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write them to a .csv, .xlsx, .geojson or .parquet file."),
]
TilesCredit = Annotated[str, typer.Option(metavar="TEXT", help="Shown with the base map.")]
AcceptHeld = Annotated[bool, typer.Option("--accept-held", help="Apply a file that is held.")]

_LATITUDE = typer.Option(parser=_degrees, metavar="DEGREES", help="Latitude.")
_LONGITUDE = typer.Option(parser=_degrees, metavar="DEGREES", help="Longitude.")
Latitude = Annotated[float, _LATITUDE]
Longitude = Annotated[float, _LONGITUDE]
OptionalLatitude = Annotated[float | None, _LATITUDE]
OptionalLongitude = Annotated[float | None, _LONGITUDE]
OptionalRadius = Annotated[
    float | None, typer.Option(min=0, help="In metres around --lat and --lon; else 5000.")
]
StationKey = Annotated[str, typer.Argument(metavar="CNPJ|ID", help="A CNPJ or a station id.")]

Limit = Annotated[int | None, typer.Option(min=1, help="At most this many.")]
After = Annotated[str | None, typer.Option(metavar="CNPJ|ID", help="Go on after this station.")]


def with_filters(*, but: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command one flag per filter, in the place of its `wanted: StationFilter`."""
    flags = {name: _filter_flag(name) for name in FILTERS if name not in but}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def filtered(**values: Any) -> None:
            wanted = StationFilter(**{name: values.pop(name) for name in flags})
            command(wanted=wanted, **values)

        parameters: list[inspect.Parameter] = []
        for name, parameter in inspect.signature(command).parameters.items():
            parameters += flags.values() if name == "wanted" else [parameter]
        filtered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return filtered

    return decorate


def _filter_flag(name: str) -> inspect.Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", help=FILTERS[name].meaning)
    declared = list[str] | None if name in TAKE_SEVERAL else FILTERS[name].type
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=getattr(StationFilter(), name),
        annotation=Annotated[declared, option],
    )


def open_workspace(root: Path | None) -> "Workspace":
    from postos.pipeline.workspace import Workspace

    return Workspace(root)


@contextmanager
def open_view(root: Path | None, selection: Selection = EVERYTHING) -> Iterator["View"]:
    from postos.pipeline.reading import answers

    with open_workspace(root) as workspace, answers.open_view(workspace, selection) as view:
        yield view


@contextmanager
def open_price_view(root: Path | None) -> Iterator["View"]:
    """Today's directory, with or without stations: for past prices a day only ends the window."""
    from postos.directory.queries.view import Reader

    with open_workspace(root) as opened, Reader(opened.store).view(needs_stations=False) as view:
        yield view
