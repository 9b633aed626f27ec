"""Time `release` on a generated country with a year of prices, beside `dump` and `export`.

python -m bench.release [--inputs DIR] [--workspace DIR] [--only build release baselines]

--inputs is a folder that bench.national kept at scale 1. A --workspace is kept, so that the parts
can be run one at a time.
"""

import argparse
import re
import tempfile
from itertools import islice
from pathlib import Path

from bench.backup import show
from bench.evidence import NATIONAL_STATIONS, country_of
from bench.measure import POSTOS, measure
from bench.national import generate
from bench.prices import survey_lines, surveyed
from tests.samples import SURVEY_HEADER

PARTS = ("build", "release", "baselines")
PRICES_A_YEAR = 1_000_000
# Of the evidence's rows that concern no station, of which a directory keeps nothing.
_EVIDENCE_SCALE = 0.01
_LOADED = re.compile(r'<(?:script|img)[^>]* src="([^"]+)"|<link[^>]* href="([^"]+)"')


def build(workspace: Path, inputs: Path | None, scratch: Path) -> None:
    country, year = country_of(NATIONAL_STATIONS), scratch / "year.csv"
    if inputs is None:
        generate(inputs := scratch, country, _EVIDENCE_SCALE)
    with year.open("w", encoding="utf-8", newline="") as stream:
        stream.write(f"{SURVEY_HEADER}\r\n")
        stream.writelines(islice(survey_lines(surveyed(country.listings)), PRICES_A_YEAR))
    files = inputs / "day-1", inputs / "evidence"
    measure([POSTOS, "build", *files, "--edition", "2026-01-01", "--workspace", workspace])
    measure([POSTOS, "build", year, "--workspace", workspace])


def loaded_bytes(page: Path) -> int:
    """With all that it asks for, uncompressed."""
    assets = (page.parent / "".join(names) for names in _LOADED.findall(page.read_text("utf-8")))
    return sum(path.stat().st_size for path in (page, *assets))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=Path)
    parser.add_argument("--workspace", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="postos-bench-") as folder:
        scratch = Path(folder)
        workspace, public = options.workspace or scratch / "workspace", scratch / "public"

        def timed(label: str, *arguments: str | Path, file: Path | None = None) -> str:
            show(label, taken := measure([POSTOS, *arguments, "--workspace", workspace]), file)
            return taken.stdout

        if "build" in options.only:
            build(workspace, options.inputs, scratch)
        print("| What | Time and memory | CPU | File |\n|---|---|--:|--:|")
        if "baselines" in options.only:
            for command, name in (("dump", "private.dump"), ("export", "stations.geojson")):
                timed(f"Baseline: `{command} {name}`", command, scratch / name, file=scratch / name)
        if "release" in options.only:
            said = timed("`release`, and its dump", "release", public, file=public / "postos.dump")
            print(f"\n{said.splitlines()[0]} The heaviest town pages:")
            towns = (page for page in public.glob("*/*.html") if page.name != "index.html")
            for size, page in sorted(((loaded_bytes(p), p) for p in towns), reverse=True)[:3]:
                print(f"{page.relative_to(public)}: {size / 1000:,.0f} KB")


if __name__ == "__main__":
    main()
