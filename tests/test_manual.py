"""What the manual tells a new user to type works as written."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from postos.cli.commands import COMMANDS
from tests.reference import ROOT
from tests.site import Site

PAGES = [ROOT / "CHANGELOG.md", *ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def type_in(script):
    """Gives each line's output. postos runs in this process, and must exit as a comment says."""
    outputs = []
    for line in script.replace("\\\n", "").replace(" && ", "\n").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program != "postos":
            subprocess.run(line, shell=True, check=True)
            continue
        assert not {"sync", "fetch", "--network"} & set(arguments), "tests contact no publisher"
        code = re.search(r"# exit code (\d)", line)
        target = arguments[-1] if arguments[-2:-1] == [">"] else None
        arguments = arguments[:-2] if target else arguments
        outputs.append(Site("postos-data").run(*arguments, code=int(code[1]) if code else 0).out)
        if target:
            Path(target).write_text(outputs[-1])
    return outputs


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def example_workspace(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("manual") / "workspace")
    site.run("build", ROOT / "examples")
    return site.root


@pytest.fixture
def built(checkout, example_workspace):
    return Site(shutil.copytree(example_workspace, "postos-data"))


@pytest.mark.parametrize("page", ["README.md", "README.pt-BR.md"])
def test_the_readmes_offline_commands(checkout, page):
    summary, *answers, export = type_in(blocks(page, "sh")[0])
    assert "30 stations" in summary and "Wrote" in export
    assert answers and all("POSTO EXEMPLO" in answer for answer in answers)
    type_in(blocks(page, "sh")[2])
    assert list(Path().glob("*.svg")) and Path("public/index.html").exists()


@pytest.mark.parametrize("page", ["docs/queries.md", "docs/prices.md"])
def test_a_pages_first_commands_find_something(built, page):
    for answer in type_in(blocks(page, "sh")[0]):
        assert re.search("POSTO EXEMPLO|Wrote|Cuiabá|ETANOL", answer), answer


def test_the_python_example(checkout, capsys):
    exec(blocks("docs/queries.md", "python")[0], {})
    assert "POSTO EXEMPLO" in capsys.readouterr().out


def test_the_daily_mirror_keeps_its_bytes_on_a_quiet_day(built):
    def mirror(day):
        offline = f"postos build examples --edition {day}"
        script = blocks("docs/sync.md", "sh")[1].replace("postos sync --with prices", offline)
        type_in(script.replace("36h", "9000d"))  # the example's prices are old
        return {path.name: path.read_text() for path in Path("mirror").iterdir()}

    today = datetime.now(UTC).date()
    files = mirror(today)
    features = json.loads(files["stations.geojson"])["features"]
    priced = {row["station_id"] for row in json.loads(files["prices.json"])}
    assert priced and priced < {feature["properties"]["station_id"] for feature in features}
    assert Path("postos.dump").exists()
    assert mirror(today + timedelta(days=1))["stations.geojson"] == files["stations.geojson"]


def test_the_cheapest_fuel_on_a_route(built, capsys):
    exec(blocks("docs/prices.md", "python")[0], {})
    assert capsys.readouterr().out == blocks("docs/prices.md", "text")[0]


def test_the_market_table_in_pandas(built, capsys):
    # pyarrow imports pandas wherever it is installed, which would slow every test and benchmark.
    pytest.importorskip("pandas", reason="`make check-pandas` runs this")
    exec(blocks("docs/queries.md", "python")[1], {})
    assert capsys.readouterr().out.split() == blocks("docs/queries.md", "text")[0].split()


def test_recovering_from_a_bad_file(built):
    cut, edited, _ = blocks("docs/history.md", "sh")
    before = built.stations()
    type_in(cut)
    _, changes, *_, published = type_in(edited)
    assert "4 changed" in changes and "The rollback has ended" in published
    assert built.stations() == before


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"/{page.name})" not in readme] == []


def test_help_groups_every_command_by_task():
    out = subprocess.check_output([sys.executable, "-m", "postos", "--help"], text=True)
    places = [out.index(f"\n  {name} ") for name in COMMANDS]
    assert places == sorted(places)
    assert out.index("Get the data:") < places[0] < out.index("Abastevo:") < places[-1]


@pytest.mark.parametrize(
    ("typed", "offered"), [("postos ret", "retract"), ("postos near --rad", "--radius")]
)
def test_the_shell_completes_commands_and_flags(typed, offered):
    asked = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    environment = os.environ | asked | {"_POSTOS_COMPLETE": "complete_bash"}
    out = subprocess.check_output([sys.executable, "-m", "postos"], env=environment, text=True)
    assert out.split() == [offered]
