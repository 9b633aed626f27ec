"""A page for the country, each state and each town, and the small files that the search reads."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import Any

import msgspec
import shapely
from jinja2 import Environment, PackageLoader, StrictUndefined

from postos.domain.addresses.municipality import UF_NAMES
from postos.domain.fields import fields_of
from postos.domain.fuels import CURRENT_DAYS, FUELS, MedianPrice, PricedStation
from postos.domain.station import Station
from postos.domain.text import split_words
from postos.domain.trends import Trend
from postos.export.chart import trend_chart
from postos.export.package import Edition, ShortRow, caveats, name_of
from postos.export.text_formats import Table, write_csv_rows

COUNTRY = "all"
STATIONS_PER_PAGE = 200
_CHART_WIDTH = 400
_OUTLINE_STEPS = 400
_PREFIX_LETTERS = 3
# No file is written for a start as common as that of POSTO. Another word must narrow the search.
_MOST_PER_PREFIX = 3000
_LEAFLET_FILES = ("leaflet.js", "leaflet.css")


@dataclass
class Content:
    """The answers that the site shows. Their keys are a CNPJ, `COUNTRY`, a UF or a town's code."""

    edition: Edition
    stations: Sequence[Station]
    short_rows: Mapping[str, ShortRow]
    cheapest: Sequence[PricedStation]
    prices: Mapping[str, Mapping[str, PricedStation]]
    medians: Mapping[str, Sequence[MedianPrice]]
    trends: Mapping[str, Trend]
    boundaries_wkb: Mapping[str, bytes]


@dataclass
class _Area:
    key: str
    name: str
    stem: str
    """The path of its files, without their ending."""
    stations: list[Station] = field(default_factory=list)
    cheapest: dict[str, list[PricedStation]] = field(default_factory=lambda: defaultdict(list))
    parts: dict[str, "_Area"] = field(default_factory=dict)

    def part(self, key: str, name: str, stem: str) -> "_Area":
        return self.parts.get(key) or self.parts.setdefault(key, _Area(key, name, stem))

    def in_order(self) -> list["_Area"]:
        return sorted(self.parts.values(), key=lambda part: split_words(part.name))

    def page(self, number: int = 0) -> str:
        return f"{self.stem}.{number + 1}.html" if number else f"{self.stem}.html"


def write_site(folder: Path, content: Content, tiles: Mapping[str, str] | None) -> None:
    site = _Site(folder, content, tiles)
    site.write_area("country.html.jinja", site.country)
    for state in site.country.in_order():
        (folder / state.stem).parent.mkdir()
        site.write_area("state.html.jinja", state)
        for town in state.in_order():
            site.write_area("town.html.jinja", town, state)
    _write_search(folder / "busca", site.search_entries())
    assets = folder / "assets"
    assets.mkdir()
    leaflet = (files("xstatic.pkg.leaflet") / "data" / name for name in _LEAFLET_FILES)
    for source in (*(files(__package__) / "assets").iterdir(), *leaflet):
        (assets / source.name).write_bytes(source.read_bytes())


class _Site:
    def __init__(self, folder: Path, content: Content, tiles: Mapping[str, str] | None) -> None:
        self._folder, self._content = folder, content
        self.country = _Area(COUNTRY, "Brasil", "index")
        self._links: dict[str, str] = {}
        for station in sorted(content.stations, key=lambda s: (split_words(name_of(s)), s.cnpj)):
            *_, town = areas = self._areas_of(station)
            page = town.page(len(town.stations) // STATIONS_PER_PAGE)
            self._links[station.cnpj] = f"{page}#{station.cnpj}"
            for area in areas:
                area.stations.append(station)
        for price in content.cheapest:
            for area in self._areas_of(price):
                area.cheapest[price.product].append(price)
        self._templates = _templates()
        self._templates.globals |= {
            "FUELS": FUELS,
            "edition": content.edition,
            "medians": content.medians,
            "links": self._links,
            "prices": content.prices,
            "tiles": tiles,
        }

    def _areas_of(self, station: Station) -> tuple[_Area, _Area, _Area]:
        uf, code, name = station.uf, station.municipality_ibge, station.municipality
        state = self.country.part(uf, UF_NAMES[uf], f"{uf.lower()}/index")
        stem = "-".join(split_words(name)).lower()
        return self.country, state, state.part(code, name, f"{uf.lower()}/{stem}")

    def write_area(self, template: str, area: _Area, state: _Area | None = None) -> None:
        """A town comes with its state."""
        trend = self._content.trends.get(area.key)
        if trend:
            self._write(f"{area.stem}.svg", trend_chart(trend, "pt", _CHART_WIDTH))
        root, drawing = "", None
        if area is not self.country:
            root, drawing = "../", self._town_map(area) if state else self._state_map(area)
            rows = [self._content.short_rows[station.cnpj] for station in area.stations]
            table = Table(self._content.edition.generation, rows, [], fields_of(ShortRow))
            write_csv_rows(table, self._folder / f"{area.stem}.csv")
        starts = range(0, len(area.stations) if state else 1, STATIONS_PER_PAGE)
        pages = [area.stations[start : start + STATIONS_PER_PAGE] for start in starts]
        shown = {"area": area, "state": state, "root": root, "pages": pages, "map": drawing}
        for number in range(len(pages)):
            render = self._templates.get_template(template).render
            self._write(area.page(number), render(shown, number=number, has_trend=bool(trend)))

    def _write(self, path: str, text: str) -> None:
        (self._folder / path).write_bytes(text.encode())

    def _town_map(self, town: _Area) -> dict[str, Any] | None:
        """A point is its latitude, longitude, label, link and style."""
        points = [
            (*_rounded(s.latitude, s.longitude), name_of(s), self._links[s.cnpj], self._style(s))
            for s in town.stations
            if s.latitude is not None and s.longitude is not None
        ]
        return self._map(points, [town])

    def _style(self, station: Station) -> str:
        if station.location_doubt:
            return "doubt"
        return "priced" if station.cnpj in self._content.prices else "plain"

    def _state_map(self, state: _Area) -> dict[str, Any] | None:
        """Each town is marked amid its pins."""
        points = []
        for town in state.in_order():
            if pins := [(s.latitude, s.longitude) for s in town.stations if s.latitude is not None]:
                middle = _rounded(*map(median, zip(*pins, strict=True)))
                style = "priced" if town.cheapest else "plain"
                points.append((*middle, town.name, town.page(), style))
        return self._map(points, state.in_order())

    def _map(self, points: Sequence[object], towns: Sequence[_Area]) -> dict[str, Any] | None:
        known = self._content.boundaries_wkb
        shapes = shapely.from_wkb([known[town.key] for town in towns if town.key in known])
        rings = []
        if points and len(shapes):
            west, south, east, north = shapely.total_bounds(shapes)
            coarse = shapely.simplify(shapes, max(east - west, north - south) / _OUTLINE_STEPS)
            rings = [
                shapely.get_coordinates(ring)[:, ::-1].round(4).tolist()
                for ring in shapely.get_rings(shapely.get_parts(coarse))
            ]
        return {"points": points, "rings": rings} if points else None

    def search_entries(self) -> Iterator[tuple[str, str, str, str]]:
        """What a result shows in two lines, its link, and what finds it. Towns come first."""
        towns = [(uf, town) for uf, s in self.country.parts.items() for town in s.in_order()]
        for uf, town in sorted(towns, key=lambda pair: (-len(pair[1].stations), pair[1].key)):
            yield f"{town.name}/{uf}", "Município", town.page(), f"{town.name} {uf}"
        for s in self.country.stations:
            where = ", ".join(filter(None, (s.address, f"{s.municipality}/{s.uf}")))
            text = f"{name_of(s)} {s.legal_name} {s.sign or ''} {s.municipality} {s.uf} {s.cnpj}"
            yield name_of(s), where, self._links[s.cnpj], text


def _write_search(folder: Path, entries: Iterator[tuple[str, str, str, str]]) -> None:
    """A file for each start of a word, and their sizes, so that a search reads only the least."""
    by_prefix: dict[str, list[msgspec.Raw]] = defaultdict(list)
    for *shown, text in entries:
        words = dict.fromkeys(split_words(text))
        entry = msgspec.Raw(msgspec.json.encode([*shown, " ".join(words)]))
        for prefix in {word[:_PREFIX_LETTERS] for word in words if len(word) >= _PREFIX_LETTERS}:
            by_prefix[prefix].append(entry)
    folder.mkdir()
    for prefix, found in by_prefix.items():
        if len(found) <= _MOST_PER_PREFIX:
            # Windows has no file named `con` or `aux`.
            (folder / f"p-{prefix.lower()}.json").write_bytes(msgspec.json.encode(found))
    sizes = {prefix: len(found) for prefix, found in by_prefix.items()}
    index = {"letters": _PREFIX_LETTERS, "most": _MOST_PER_PREFIX, "sizes": sizes}
    (folder / "index.json").write_bytes(msgspec.json.encode(index, order="sorted"))


def _rounded(*degrees: float) -> tuple[float, ...]:
    """To about a metre."""
    return tuple(round(each, 5) for each in degrees)


def _number(value: int | Decimal) -> str:
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def _last_current_day(day: str) -> str:
    return (date.fromisoformat(day) + timedelta(CURRENT_DAYS)).isoformat()


def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {
        "number": _number,
        "cents": lambda amount: _number(amount.quantize(Decimal("0.01"), ROUND_HALF_UP)),
        "day": lambda day: "/".join(reversed(day[:10].split("-"))),
        "cnpj": lambda c: f"{c[:2]}.{c[2:5]}.{c[5:8]}/{c[8:12]}-{c[12:]}",
        "name": name_of,
        "caveats": caveats,
        "last_current_day": _last_current_day,
    }
    return environment
