"""Time builds and a verdict beside another checkout, such as the last release's.

python -m bench.against OTHER_CHECKOUT [--stations N] [--folder DIR] [--repeats N]

Both run on this interpreter, in turn, and each side's least time counts.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from bench.changes import generated, pinned_cnpjs
from bench.measure import Measurement, measure

ROOT = Path(__file__).parents[1]
_LAUNCH = "import sys; sys.path.insert(0, sys.argv.pop(1)); from postos.cli import main; main()"


def postos(checkout: Path, workspace: Path, *arguments: object) -> Measurement:
    launcher = [sys.executable, "-c", _LAUNCH, str(checkout / "src")]
    return measure([*launcher, *map(str, arguments), "--workspace", workspace])


def size_mb(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--stations", type=int, default=46_000)
    parser.add_argument("--folder", type=Path, help="Is kept, and its files are reused.")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="postos-bench-") as name:
        scratch, checkouts = Path(name), {"other": options.other, "this": ROOT}
        files = generated(options.folder or scratch, options.stations)

        def compare(job: str, start: str, end: str, *arguments: object) -> None:
            """Each run begins with a copy of the workspace `start`, and leaves it as `end`."""
            runs: dict[str, list[Measurement]] = {side: [] for side in checkouts}
            for side in [*checkouts] * options.repeats:
                shutil.rmtree(workspace := scratch / f"{side}-{end}", ignore_errors=True)
                if start:
                    shutil.copytree(scratch / f"{side}-{start}", workspace)
                runs[side].append(postos(checkouts[side], workspace, *arguments))
            pairs = (
                [min(run.wall_s for run in runs[side]) for side in checkouts],
                [min(run.cpu_s for run in runs[side]) for side in checkouts],
                [size_mb(scratch / f"{side}-{end}") for side in checkouts],
            )
            cells = (f"{this:.2f} / {other:.2f} = {this / other:.2f}" for other, this in pairs)
            print(f"| {job} | {' | '.join(cells)} |", flush=True)

        print(
            "| Generated data, this / other | Seconds | CPU seconds | MB left |\n|---|--:|--:|--:|"
        )
        first, second = (("build", "--edition", f"2026-01-0{n}") for n in (1, 2))
        compare("A first build of the registry", "", "csv", *first, files / "day-1/registry.csv")
        compare("The same with the API's pages", "", "api", *first, files / "day-1")
        compare("Adding the evidence", "api", "whole", "build", files / "evidence")
        compare("A changed day", "whole", "day-2", *second, files / "day-2")
        cnpj = pinned_cnpjs(scratch / "this-whole")[0][0]
        compare("A verdict", "whole", "judged", "review", "reject", cnpj, "--reviewer", "bench")


if __name__ == "__main__":
    main()
