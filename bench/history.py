"""Time `retract` and `--as-of` on a long history, beside a first build of one edition.

python -m bench.history [--stations 46000] [--editions 150] [--api]

The first edition is built by the command. The others are staged as rows, since reading 150
national files would take most of the time and measure nothing new.
"""

import argparse
import json
import random
import tempfile
from datetime import date, timedelta
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import func, select

from bench.directory import cost, listings
from bench.generate.files import write_api_pages, write_registry
from bench.measure import POSTOS, measure
from postos.directory.inputs import log, snapshots
from postos.directory.inputs.log import IdRanges
from postos.directory.stores import schema
from postos.pipeline.workspace import Workspace

FIRST_DAY = date(2026, 1, 1)
DAILY_SHARE_CHANGED, DAILY_SHARE_GONE = 0.001, 0.0001


def add_editions(workspace: Workspace, count: int) -> None:
    """Each day some stations change their brand, and a few leave."""
    rng = random.Random(1)
    with workspace.store.write() as connection:
        rows = snapshots.StoredRows(connection)
        for first in log.all_inputs(connection):
            rng.seed(1)
            ids = list(log.stated_rows(connection, [first], "assertions")[0])
            (facts,) = log.stated_rows(connection, [first], "facts")
            rows.assertions.load(ids)
            ids.sort(key=lambda id_: rows.assertions[id_].cnpj)
            for day in range(1, count):
                places = rng.sample(range(len(ids)), round(len(ids) * DAILY_SHARE_CHANGED))
                brand = f"BRAND {day}"
                changed = [
                    replace(rows.assertions[ids[n]], brand=brand, checksum=brand) for n in places
                ]
                for place, id_ in zip(
                    places, snapshots.intern_assertions(connection, changed), strict=True
                ):
                    ids[place] = id_
                for _ in range(round(len(ids) * DAILY_SHARE_GONE)):
                    ids.pop(rng.randrange(len(ids)))
                edition = str(FIRST_DAY + timedelta(day))
                name = f"{first.id:06}{day:06}"
                given = replace(first, input_id=name, run_id=name, edition=edition)
                row_ids = {"assertions": IdRanges.of(ids), "facts": facts}
                log.add(connection, given, first.given_at, row_ids)


def station_rows(workspace: Workspace) -> int:
    with workspace.store.read() as connection:
        tables = (schema.assertions, schema.facts, schema.stations, schema.station_versions)
        return sum(connection.scalar(select(func.count()).select_from(t)) for t in tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=46_000)
    parser.add_argument("--editions", type=int, default=150)
    parser.add_argument("--api", action="store_true", help="Each edition has API pages too.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="postos-bench-") as scratch:
        folder, stations = Path(scratch), listings(options.stations)
        files = [write_registry(folder / "registry.csv", stations)]
        files += [write_api_pages(folder / "api", stations)] if options.api else []

        def timed(label: str, *arguments: str | Path) -> str:
            run = measure([POSTOS, *arguments, "--workspace", folder / "workspace"])
            if label:
                print(f"| {label} | {cost([run])} | {run.cpu_s:.1f} s |", flush=True)
            return run.stdout

        print("| What | Time and memory | CPU |\n|---|---|---|")
        timed("A first build (the baseline)", "build", *files, "--edition", str(FIRST_DAY))
        with Workspace(folder / "workspace") as workspace:
            add_editions(workspace, options.editions)
            timed("", "publish")
            given = sorted(json.loads(timed("", "inputs", "--json")), key=lambda g: g["edition"])
            for label, which in (("a middle", len(given) // 2), ("the last", -1 - options.api)):
                timed(f"`retract` {label} edition", "retract", given[which]["id"], "--reason", "x")
            timed(
                "`list --as-of` the last day",
                "list",
                "--limit",
                "1",
                "--as-of",
                given[-1]["edition"],
            )
            again = ("build", *files, "--accept-held", "--edition")
            timed("", *again, str(FIRST_DAY + timedelta(options.editions)))
            before = station_rows(workspace)
            timed("An unchanged day", *again, str(FIRST_DAY + timedelta(options.editions + 1)))
            print(f"The unchanged day added {station_rows(workspace) - before} station rows.")


if __name__ == "__main__":
    main()
