"""A trend as an SVG chart that stands alone: no script, no font and nothing from another host."""

import math
import re
import textwrap
import xml.etree.ElementTree as ET
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import product
from typing import Any, NamedTuple

import leather

from postos.domain.errors import InputError
from postos.domain.fuels import FUELS, PER_LITRE
from postos.domain.identity.brands import UNBRANDED
from postos.domain.trends import Language, Period, Trend, TrendPoint, next_period

_WIDTH, _PLOT_HEIGHT, _MARGIN, _LINE_HEIGHT = 800, 250, 28, 20
_LABEL_CHARACTERS = 28
# At the usual width. A narrower chart has fewer.
_TITLE_CHARACTERS, _NOTE_CHARACTERS, _MOST_TICKS, _LEGEND_COLUMNS = 68, 112, 7, 2
# Okabe and Ito's, which colour-blind readers can tell apart, without its pale yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_INK, _GREY = "#1a1a1a", "#555555"
_NOT_XML = re.compile("[\x00-\x1f\ufffe\uffff]")
_LONG_DECIMALS = re.compile(r"(?<=\.\d\d)\d+")

_WORDS = {
    "en": {
        "week": "Mean pump price by week",
        "month": "Mean pump price by month",
        "days": "Prices collected from {since:%Y-%m-%d} to {until:%Y-%m-%d}",
        "week tick": "{day.day} {month} {day.year}",
        "months": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec",
        "subset": "selected stations",
        "station": "station",
        "stations": "stations",
        "unnamed": "Not stated",
        UNBRANDED: "Unbranded",
        PER_LITRE: "R$ / litre",
        "shown": "The {shown} groups with the most prices are shown, of {total}.",
        "source": "Source: ANP's price survey. Unweighted means of the stations surveyed; a break "
        "in a line is a period without prices.",
        "GASOLINA COMUM": "Regular petrol",
        "GASOLINA ADITIVADA": "Petrol with additives",
        "ETANOL": "Ethanol",
        "GNV": "Natural gas (GNV)",
        "GLP": "Bottled gas (GLP)",
    },
    "pt": {
        "week": "Preço médio de revenda por semana",
        "month": "Preço médio de revenda por mês",
        "days": "Preços coletados de {since:%d/%m/%Y} a {until:%d/%m/%Y}",
        "week tick": "{day:%d/%m/%Y}",
        "months": "jan fev mar abr mai jun jul ago set out nov dez",
        "subset": "postos selecionados",
        "station": "posto",
        "stations": "postos",
        "unnamed": "Não informado",
        UNBRANDED: "Bandeira branca",
        "shown": "São mostrados os {shown} grupos com mais preços, de {total}.",
        "source": "Fonte: ANP, Levantamento de Preços de Combustíveis. Médias simples dos postos "
        "pesquisados; uma interrupção na linha é um período sem preços.",
        "GASOLINA COMUM": "Gasolina comum",
        "GASOLINA ADITIVADA": "Gasolina aditivada",
        "ETANOL": "Etanol",
    },
}


class _Series(NamedTuple):
    label: str
    colour: str
    points: list[TrendPoint]


class _Line(leather.Line):  # type: ignore[misc]
    """With a dot for each price, since one between two gaps makes no line; the legend is ours."""

    def legend_to_svg(self, series: Any, palette: Any) -> list[Any]:
        return []

    def to_svg(self, *canvas: Any) -> Any:
        group = super().to_svg(*canvas)
        group.append(leather.Dots(self._stroke_color, 1.8).to_svg(*canvas))
        return group


def trend_chart(trend: Trend, language: Language = "en", width: int = _WIDTH) -> str:
    """The same trend gives the same text. One group has a line a fuel; several, a panel a fuel."""
    if language not in _WORDS:
        raise InputError(f"no chart speaks {language!r:.20}", f"choose {' or '.join(_WORDS)}")
    if trend.window is None:
        raise InputError("no price matches, so there is nothing to draw", code="nothing_to_draw")
    page, words = _Page(language, width), _WORDS[language]
    weights: Counter[str] = Counter()
    for point in trend.points:
        weights[point.key] += point.prices
    keys = [key for key, _ in weights.most_common(len(_COLOURS))]
    only = [trend.points[0].name] if len(keys) == 1 else []
    scope = [*only, *trend.scope, *[words["subset"]] * trend.is_subset]
    subject = ", ".join(page.word(name) for name in scope if name)
    title = f"{words[trend.per]}: {subject}" if subject else words[trend.per]
    since, until = map(date.fromisoformat, (trend.window.since, trend.window.until))
    days = words["days"].format(since=since, until=until)
    page.write(textwrap.shorten(title, 3 * _TITLE_CHARACTERS), 20, _TITLE_CHARACTERS, _INK, "bold")
    page.write(days, 14)
    for heading, lines in _panels(trend, keys, page):
        page.panel(heading, lines, list(_periods(trend)), trend.per)
    if len(keys) < len(weights):
        page.write(words["shown"].format(shown=len(keys), total=page.number(len(weights))))
    page.write(words["source"])
    return page.svg(title, days)


def _periods(trend: Trend) -> Iterator[date]:
    starts = {date.fromisoformat(point.period_start) for point in trend.points}
    start, last = min(starts), max(starts)
    while start <= last:
        yield start
        start = next_period(start, trend.per)


def _panels(trend: Trend, keys: list[str], page: "_Page") -> Iterable[tuple[str, list[_Series]]]:
    """Prices of different units never share an axis."""
    points: dict[tuple[str, str], list[TrendPoint]] = defaultdict(list)
    for point in trend.points:
        points[point.product, point.key].append(point)
    panels: dict[str, list[_Series]] = defaultdict(list)
    for fuel, key in (pair for pair in product(FUELS, keys) if pair in points):
        own, unit = points[fuel, key], page.word(FUELS[fuel].unit)
        fuel_name = page.word(fuel).replace("DIESEL", "Diesel")
        if len(keys) == 1:
            colour = _COLOURS[list(FUELS).index(fuel) % len(_COLOURS)]
            panels[unit].append(_Series(fuel_name, colour, own))
        else:
            name, colour = page.word(own[0].name or "unnamed"), _COLOURS[keys.index(key)]
            panels[f"{fuel_name}, {unit}"].append(_Series(name, colour, own))
    return panels.items()


class _Page:
    """Filled from the top down."""

    def __init__(self, language: Language, width: int) -> None:
        self._language, self._words, self._width = language, _WORDS[language], width
        self._parts: list[ET.Element] = []
        self._y = _MARGIN // 2
        self._plot_margin = width // 20  # which the library leaves around a plot

    def _fitting(self, count: int) -> int:
        return max(1, count * (self._width - 2 * _MARGIN) // (_WIDTH - 2 * _MARGIN))

    def word(self, text: str) -> str:
        return self._words.get(text, text)

    def number(self, value: int | Decimal, decimals: int = 0) -> str:
        text = f"{value:,.{decimals}f}"
        return text.translate(str.maketrans(",.", ".,")) if self._language == "pt" else text

    def write(
        self,
        text: str,
        size: int = 12,
        characters: int = _NOTE_CHARACTERS,
        colour: str = _GREY,
        weight: str = "normal",
    ) -> None:
        for line in textwrap.wrap(text, self._fitting(characters)):
            self._y += size + 6
            self._text(line, _MARGIN, size, colour).set("font-weight", weight)

    def panel(self, heading: str, lines: list[_Series], periods: list[date], per: Period) -> None:
        self._y += _LINE_HEIGHT // 2
        self.write(heading, 14, colour=_INK, weight="bold")
        columns = self._fitting(_LEGEND_COLUMNS)
        for number, line in enumerate(lines):
            column = number % columns
            self._y += 0 if column else _LINE_HEIGHT
            self._legend_entry(line, _MARGIN + column * (self._width - 2 * _MARGIN) // columns)
        plot = self._plot(lines, periods, per)
        plot.set("transform", f"translate(0 {self._y + _LINE_HEIGHT - self._plot_margin})")
        self._parts.append(plot)
        self._y += _PLOT_HEIGHT + 2 * _LINE_HEIGHT

    def _legend_entry(self, line: _Series, x: int) -> None:
        counts = sorted(point.stations for point in line.points)
        span = "\u2013".join(dict.fromkeys(map(self.number, (counts[0], counts[-1]))))
        noun = self._words["station" if counts[-1] == 1 else "stations"]
        label = textwrap.shorten(line.label, _LABEL_CHARACTERS, placeholder="…")
        swatch = {"x": str(x), "y": str(self._y - 6), "width": "18", "height": "4"}
        self._parts.append(ET.Element("rect", swatch, fill=line.colour))
        self._text(f"{label} ({span} {noun})", x + 24, 13, _INK)

    def _plot(self, lines: Sequence[_Series], periods: list[date], per: Period) -> ET.Element:
        chart = leather.Chart()
        for line in lines:
            means = {point.period_start: point.mean for point in line.points}
            data = [(x, means.get(start.isoformat())) for x, start in enumerate(periods)]
            chart.add_series(leather.Series(data), _Line(line.colour))
        amounts = [point.mean for line in lines for point in line.points]
        # Room around the prices, so that even one that never moves has an axis.
        chart.add_y_scale(min(amounts) - Decimal("0.05"), max(amounts) + Decimal("0.05"))
        chart.add_y_axis(tick_formatter=lambda amount, *_: self.number(amount, 2))
        chart.set_x_scale(_Periods(len(periods)))
        ticks = range(0, len(periods), math.ceil(len(periods) / self._fitting(_MOST_TICKS)))
        chart.add_x_axis(ticks, lambda x, *_: self._tick(periods[x], per))
        plot: ET.Element = chart.to_svg_group(self._width, _PLOT_HEIGHT + 2 * self._plot_margin)
        plot.remove(plot[0])  # its background
        for element in plot.iter():
            element.attrib = {k: _LONG_DECIMALS.sub("", v) for k, v in element.attrib.items()}
            if element.tag == "text":
                del element.attrib["font-family"]
                element.attrib |= {"fill": _GREY, "font-size": "12"}
        return plot

    def _tick(self, day: date, per: Period) -> str:
        month = self._words["months"].split()[day.month - 1]
        pattern = self._words["week tick"] if per == "week" else "{month} {day.year}"
        return pattern.format(day=day, month=month)

    def _text(self, text: str, x: int, size: int, colour: str) -> ET.Element:
        element = ET.Element(
            "text", {"font-size": str(size)}, x=str(x), y=str(self._y), fill=colour
        )
        element.text = text
        self._parts.append(element)
        return element

    def svg(self, title: str, description: str) -> str:
        size = {"width": str(self._width), "height": str(self._y + _MARGIN)}
        root = ET.Element(
            "svg",
            size | {"font-family": "Helvetica, Arial, sans-serif"},
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {self._width} {size['height']}",
            role="img",
            lang="pt-BR" if self._language == "pt" else "en",
        )
        ET.SubElement(root, "title").text, ET.SubElement(root, "desc").text = title, description
        ET.SubElement(root, "rect", size, fill="white")
        root.extend(self._parts)
        return _NOT_XML.sub(" ", ET.tostring(root, "unicode")) + "\n"


class _Periods(leather.Scale):  # type: ignore[misc]
    """Each period in the middle of an equal share of the width."""

    def __init__(self, count: int) -> None:
        self._count = count

    def contains(self, value: int) -> bool:
        return 0 <= value < self._count

    def project(self, value: int, low: float, high: float) -> float:
        return low + (high - low) * (value + 0.5) / self._count
