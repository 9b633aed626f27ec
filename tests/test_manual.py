"""What the manual tells a new user to type works as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.reference import ROOT

PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def run(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return lambda *command: subprocess.check_output(
        command, cwd=tmp_path, env=environment, text=True
    )


@pytest.mark.parametrize("page", ["README.md", "README.pt-BR.md"])
def test_the_readmes_offline_commands(run, page):
    (script,) = [block for block in blocks(page, "sh") if block.startswith("postos build")]
    assert "postos sync" not in script
    output = run("bash", "-e", "-c", script)
    assert "30 stations" in output
    assert "No station matches" not in output


def test_the_python_example(run):
    (script,) = blocks("docs/queries.md", "python")
    assert "POSTO EXEMPLO" in run(sys.executable, "-c", script)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
