"""Results go to stdout; progress and warnings go to stderr."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING

from postos.domain.reports import Progress, no_progress

if TYPE_CHECKING:
    from postos.domain.fuels import PriceWindow
    from postos.domain.station import Station

# Source text could otherwise move the cursor or recolour a terminal.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MAX_CELL_WIDTH = 48
_SHORTEST_SAMPLE_S = 0.1


def say(line: str = "") -> None:
    print(_CONTROL.sub(" ", line))


def say_aside(line: str) -> None:
    print(_CONTROL.sub(" ", line), file=sys.stderr)


def warn(message: str, label: str = "warning") -> None:
    say_aside(f"{label}: {message}")


def print_json(document: object) -> None:
    import msgspec

    text = msgspec.json.Encoder(decimal_format="number").encode(document)
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(text, indent=2) + b"\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Numbers align right. Long text is cut, except in the last column."""
    values = list(rows)
    numeric = [any(isinstance(row[i], int | float) for row in values) for i in range(len(header))]
    lines = [
        list(header),
        *([_cut(text_of(v)) for v in row[:-1]] + [text_of(row[-1])] for row in values),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        say(
            indent
            + "  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in cells).rstrip()
        )


def print_notes(notes: Sequence[str], window: "PriceWindow | None", as_json: bool) -> None:
    """After a table; beside JSON they go to stderr."""
    for note in [f"{window}.", *notes] if window else notes:
        if as_json:
            warn(note, "note")
        else:
            say(note)
    if window and window.is_old:
        warn(f"even the newest price is of {window.until}; run `postos sync --with prices`")


def text_of(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)


def accounting(records: int, accepted: int, duplicates: int, quarantined: int) -> str:
    return (
        f"{records:,} records = {accepted:,} accepted + {duplicates:,} duplicates + "
        f"{quarantined:,} quarantined"
    )


def name_and_city(station: "Station") -> tuple[str, str]:
    return station.trade_name or station.legal_name, f"{station.municipality}/{station.uf}"


def counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each task under way, on a terminal only."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[pace]}"),
    )
    tasks: dict[str, tuple[bars.TaskID, float, int]] = {}
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:

        def advance(label: str, done: int, total: int) -> None:
            if label not in tasks:
                task = display.add_task(_CONTROL.sub(" ", label), total=None, pace="")
                # A resumed download starts with work that took no time.
                tasks[label] = task, monotonic(), done
            task, started_s, first_done = tasks[label]
            rate = (done - first_done) / max(monotonic() - started_s, _SHORTEST_SAMPLE_S)
            display.update(task, completed=done, total=total or None, pace=pace(done, total, rate))
            if 0 < total <= done:
                display.remove_task(tasks.pop(label)[0])

        yield advance


def pace(done: int, total: int, per_second: float) -> str:
    """Such as `1.2G of 3.7G, 48M/s, 0:00:52 left`. Files count in bytes."""
    if not done:
        return ""
    parts = [f"{_short(done)} of {_short(total)}" if total else _short(done)]
    if per_second > 0:
        parts.append(f"{_short(per_second)}/s")
        if total:
            parts.append(f"{timedelta(seconds=round(max(total - done, 0) / per_second))} left")
    return ", ".join(parts)


def _short(count: float) -> str:
    for prefix, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= 0.9995 * size:
            return f"{count / size:.3g}{prefix}"
    return f"{count:.3g}"


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_CELL_WIDTH else text[: _MAX_CELL_WIDTH - 1] + "…"
