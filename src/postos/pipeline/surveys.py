"""The price files of a build: read before the store is touched, then staged."""

import hashlib
import uuid
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, select

from postos.directory.inputs import prices
from postos.directory.inputs.prices import SurveyFile
from postos.directory.stores import schema
from postos.domain.fuels import Survey
from postos.domain.reports import Progress
from postos.pipeline.intake import Intake
from postos.pipeline.workspace import utc_now
from postos.sources import anp
from postos.sources.anp.surveys import read_survey
from postos.sources.archives import SourceFile, sha256_of

_RUN_NAMESPACE = uuid.UUID("7c3f1f0e-52d4-4b7a-9d0b-6a1e8c25b4f3")


class _Staged(NamedTuple):
    """What the summary says of a file, beyond its counts."""

    cnpjs: set[str]
    bottled_gas_prices: int
    disputed_prices: int

    def note(self, known_cnpjs: set[str]) -> str:
        remarks = (
            (
                len(self.cnpjs - known_cnpjs),
                f"of its {len(self.cnpjs):,} stations are not in the directory yet",
            ),
            (self.bottled_gas_prices, "prices are of bottled gas, shown only for a station"),
            (self.disputed_prices, "prices differ from an earlier file's, which stand"),
        )
        return "; ".join(f"{count:,} {text}" for count, text in remarks if count)


class Surveys:
    def __init__(self, intake: Intake, progress: Progress) -> None:
        self._intake, self._progress = intake, progress
        self._read: dict[SurveyFile, Survey] = {}
        self._staged: dict[str, _Staged] = {}
        self.run_ids: list[str] = []
        self.sha256_by_path: dict[Path, str] = {}
        """Of the files that were read."""

    def read(self, staged_run_ids: Collection[str]) -> None:
        """Those that are not staged yet."""
        for item in self._intake.of_format(anp.PRICES):
            source, encoding = item.source, self._intake.encoding
            with self._intake.tolerating(source.path):
                sha256 = sha256_of(source.path)
                file = _identify(source, sha256, encoding)
                if file.run_id not in (*staged_run_ids, *self.run_ids):
                    self._read[file] = read_survey(source, encoding, utc_now()[:10], self._progress)
                    self.sha256_by_path[source.path] = sha256
                self.run_ids.append(file.run_id)

    def stage(self, connection: Connection) -> None:
        for file in list(self._read):
            survey = self._read.pop(file)
            self._progress(f"Staging {file.name}", 0, 0)
            disputed = prices.stage(connection, file, survey, utc_now())
            cnpjs, bottled_gas = survey.motor_fuel_cnpjs(), survey.bottled_gas_prices()
            self._staged[file.run_id] = _Staged(cnpjs, bottled_gas, disputed)
            self._progress(f"Staging {file.name}", 1, 1)

    def notes(self, connection: Connection) -> dict[str, str]:
        """By run id, for the summary."""
        stations = schema.stations.c
        listed = select(stations.cnpj).where(~stations.removed)
        known = set(connection.scalars(listed)) if self._staged else set()
        return {run_id: staged.note(known) for run_id, staged in self._staged.items()}


def _identify(source: SourceFile, file_sha256: str, encoding: str | None) -> SurveyFile:
    """Its rows are dated, so an edition that was given plays no part."""
    of_member = hashlib.sha256(f"{file_sha256} {source.member}".encode()).hexdigest()
    sha256 = of_member if source.member else file_sha256
    return SurveyFile(str(uuid.uuid5(_RUN_NAMESPACE, f"{sha256} {encoding}")), source.name, sha256)
