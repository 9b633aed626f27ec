"""One workspace on one store, driven through the command line as a user would."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from postos.cli import commands
from postos.directory.stores import postgis
from postos.pipeline.workspace import Workspace
from tests.postgres import kept_engine


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


class Site:
    def __init__(self, root, database_url=None):
        self.root, self.database_url = root, database_url

    def run(self, *arguments, code=0):
        """In this process, which saves starting Python. `code=None` accepts any exit code."""
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
            patch.setattr(sys, "argv", ["postos", *self._arguments(arguments)])
            patch.setenv("POSTOS_DATABASE_URL", self.database_url or "")
            patch.setattr(postgis, "make_engine", kept_engine)
            with pytest.raises(SystemExit) as stop:
                commands.run()
        outcome = Outcome(stop.value.code or 0, out.buffer.getvalue().decode(), err.getvalue())
        assert code in (None, outcome.code), outcome
        return outcome

    def json(self, *arguments, code=0):
        return json.loads(self.run(*arguments, "--json", code=code).out)

    def error(self, *arguments, code=1):
        """The single line with which the command fails."""
        (line,) = self.run(*arguments, code=code).err.splitlines()
        return line

    def spawn(self, *arguments, **popen):
        """As a real process."""
        command = [sys.executable, "-m", "postos", *self._arguments(arguments)]
        environment = os.environ | {"POSTOS_DATABASE_URL": self.database_url or ""}
        return subprocess.Popen(command, env=environment, text=True, **popen)

    def stations(self, *filters):
        return {row["cnpj"]: row for row in self.json("list", "--all", *filters)}

    def workspace(self):
        return Workspace(self.root, self.database_url)

    def _arguments(self, arguments):
        return [*map(str, arguments), "--workspace", str(self.root)]
