"""The options that several commands share."""

import re
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from postos.domain.errors import InputError

if TYPE_CHECKING:
    from postos.pipeline.workspace import Workspace

EXIT_FAILED, EXIT_HELD = 1, 3
_DURATION = re.compile(r"(\d{1,6}(?:\.\d+)?) ?([smhdw]?)", re.ASCII)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "": "days", "w": "weeks"}

Value = TypeVar("Value")


def parsed(text: str, parse: Callable[[str], Value], option: str | None = None) -> Value:
    """A value that a rule refuses is wrong usage."""
    try:
        return parse(text.strip())
    except InputError as error:
        raise typer.BadParameter(str(error), param_hint=option) from error


def _date(text: str) -> str:
    from postos.domain.dates import iso_date

    return parsed(text, iso_date)


def _degrees(text: str) -> float:
    from postos.domain.numbers import parse_degrees

    return parsed(text, parse_degrees)


def duration(text: str) -> timedelta:
    found = _DURATION.fullmatch(text.strip().lower())
    if not found:
        raise typer.BadParameter("write a length of time such as 36h or 2d")
    return timedelta(**{_UNITS[found[2]]: float(found[1])})


WorkspaceOption = Annotated[
    Path | None,
    typer.Option("--workspace", help="The data folder; else POSTOS_WORKSPACE or ./postos-data."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Edition = Annotated[
    str | None,
    typer.Option(parser=_date, metavar="DATE", help="The snapshot's day; else the latest in it."),
]
Encoding = Annotated[str | None, typer.Option(help="Of CSV files, such as cp1252; else UTF-8.")]
Partial = Annotated[bool, typer.Option("--partial", help="Only add and update; mark none absent.")]
AcceptHeld = Annotated[bool, typer.Option("--accept-held", help="Publish a snapshot that is held.")]

Latitude = Annotated[float, typer.Option(parser=_degrees, metavar="DEGREES", help="Latitude.")]
Longitude = Annotated[float, typer.Option(parser=_degrees, metavar="DEGREES", help="Longitude.")]
StationKey = Annotated[str, typer.Argument(metavar="CNPJ|ID", help="A CNPJ or a station id.")]

Uf = Annotated[str | None, typer.Option(help="A state, such as SP.")]
City = Annotated[str | None, typer.Option(help="A municipality's name or IBGE code.")]
Brand = Annotated[str | None, typer.Option(help="A sign or distributor, such as shell.")]
ProductOption = Annotated[str | None, typer.Option(help="A fuel, such as gnv or 'diesel s10'.")]
Search = Annotated[str | None, typer.Option(help="Words of the name, address or CNPJ.")]
MinQuality = Annotated[
    str | None, typer.Option(help="reviewed, osm-mapped, anp-reported, address-point or unknown.")
]
Current = Annotated[bool, typer.Option("--current", help="Only those in the latest snapshot.")]
All = Annotated[bool, typer.Option("--all", help="Also those that have a successor.")]
Limit = Annotated[int | None, typer.Option(min=1, help="At most this many.")]
After = Annotated[str | None, typer.Option(metavar="CNPJ|ID", help="Go on after this station.")]


def open_workspace(root: Path | None) -> "Workspace":
    from postos.pipeline.workspace import Workspace

    return Workspace(root)
