"""Past prices and their trend as tables and charts."""

from collections.abc import Sequence
from pathlib import Path

from postos.directory.queries.past_prices import history_window
from postos.directory.queries.view import View
from postos.domain.fields import fields_of
from postos.domain.filters import Selection
from postos.domain.trends import Language, PastPrice, Trend, TrendPoint
from postos.export.chart import trend_chart
from postos.export.text_formats import Table
from postos.pipeline.reading.answers import attributions, attributions_of
from postos.pipeline.reading.export import write_table
from postos.runtime.atomic import replacing


def history_table(view: View, selection: Selection, rows: Sequence[PastPrice]) -> Table:
    pinned = view.by_cnpj({row.cnpj for row in rows if row.latitude is not None})
    credits, window = attributions_of(view, pinned.values()), history_window(view, selection)
    return Table(view.generation.number, rows, credits, fields_of(PastPrice), window, "prices")


def write_trend(view: View, trend: Trend, path: Path, language: Language) -> list[str]:
    """Gives the files written."""
    if path.suffix.lower() == ".svg":
        content = trend_chart(trend, language).encode()
        with replacing(path) as scratch:
            scratch.write_bytes(content)
        return [str(path)]
    rows, fields = trend.points, fields_of(TrendPoint)
    table = Table(view.generation.number, rows, attributions((), ()), fields, trend.window, "trend")
    return write_table(table, path)
