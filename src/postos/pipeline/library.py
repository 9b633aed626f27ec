"""The directory as Python programs query it."""

import builtins
from typing import Self, Unpack

from postos.directory.queries.view import Reader
from postos.domain.filters import FilterKeywords, StationFilter
from postos.domain.station import NearbyStation, Station
from postos.pipeline.workspace import Workspace


class Directory:
    """Made by `postos.open`. Each call reads the generation that is published at that moment."""

    def __init__(self, workspace: Workspace) -> None:
        self._reader = Reader(workspace.store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.store.close()

    @property
    def generation(self) -> int:
        with self._reader.view() as view:
            return view.generation.number

    def show(self, key: str) -> Station:
        """The station with this CNPJ or id; a PostosError if there is none."""
        with self._reader.view() as view:
            return view.get(key).station

    def list(
        self,
        *,
        limit: int | None = None,
        after: str | None = None,
        **filters: Unpack[FilterKeywords],
    ) -> builtins.list[Station]:
        """In CNPJ order. For the next page, pass the last station's CNPJ as `after`."""
        with self._reader.view() as view:
            return view.page(StationFilter(**filters), limit, after)

    def near(
        self,
        lat: float,
        lon: float,
        radius: float = 1000,
        *,
        limit: int | None = None,
        after: str | None = None,
        **filters: Unpack[FilterKeywords],
    ) -> builtins.list[NearbyStation]:
        """Pinned stations within `radius` metres, nearest first."""
        with self._reader.view() as view:
            return view.near(lat, lon, radius, StationFilter(**filters), limit, after)
