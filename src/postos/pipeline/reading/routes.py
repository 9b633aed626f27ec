"""A route from wherever a user holds it: a file, a request's body or a Python value."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from postos.domain.errors import InputError
from postos.domain.places.route import Line, Route, route_of
from postos.sources.routes import parse_lines, read_lines


def load_route(source: object) -> Route:
    """From a path, a document's bytes, a GeoJSON mapping, or a value with `__geo_interface__`."""
    match getattr(source, "__geo_interface__", source):
        case str() | os.PathLike() as path:
            return route_of(_file_lines(Path(path)))
        case bytes() as content:
            return route_of(parse_lines(content, "the route"))
        case Mapping() as document:
            content = msgspec.json.encode(dict(document), enc_hook=_plain)
            return route_of(parse_lines(content, "the route"))
    raise InputError("give the route as a GeoJSON or GPX file, a GeoJSON mapping or a geometry")


def _file_lines(path: Path) -> list[Line]:
    try:
        return read_lines(path)
    except OSError as error:
        raise InputError(f"cannot read the route {path!s:.200}: {error.strerror}") from error


def _plain(value: Any) -> object:
    """NumPy's numbers and arrays, and whatever a table's other columns hold."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
