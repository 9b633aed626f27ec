"""`/metrics`, for Prometheus: the directory's state, read at each scrape, and the requests."""

import os
from collections.abc import Iterator

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import Scope

from postos.directory.queries.view import Reader, View
from postos.domain.errors import NothingPublishedError, StoreError
from postos.domain.places.location import count_pinned
from postos.pipeline.reading.health import health
from postos.web.middleware import Timed

_BUCKETS_S = (0.005, 0.025, 0.1, 0.5, 2.5)


class _DirectoryCollector(Collector):
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            with self._reader.view() as view:
                gauges = list(_gauges(view))
        except (NothingPublishedError, StoreError):
            gauges = []
        yield GaugeMetricFamily("postos_up", "Whether the directory can be read", int(bool(gauges)))
        yield from gauges


def _gauges(view: View) -> Iterator[GaugeMetricFamily]:
    found, coverage = health(view), view.generation.coverage
    held = sum(problem.kind == "held" for problem in found.problems)
    stations = {uf: sum(tiers.values()) for uf, tiers in coverage.items()}
    pins = {uf: count_pinned(tiers) for uf, tiers in coverage.items()}
    yield GaugeMetricFamily("postos_generation", "The one that readers see", found.generation)
    yield GaugeMetricFamily("postos_held_inputs", "Files that wait for a person", held)
    yield _by("source", "postos_source_age_seconds", "Age of its data", found.source_ages_s)
    yield _by("uf", "postos_stations", "Stations without a successor", stations)
    yield _by("uf", "postos_pins", "Those that have a pin", pins)


def _by(label: str, name: str, meaning: str, values: dict[str, int]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def add_metrics(app: FastAPI) -> None:
    registry = CollectorRegistry()
    registry.register(_DirectoryCollector(app.state.reader))
    labels = "route", "status", "worker"
    seconds = Histogram(
        "postos_request_seconds", "Time to answer", labels, registry=registry, buckets=_BUCKETS_S
    )

    def observe(request: Scope, status: int, took_s: float) -> None:
        # By the route's pattern, never the path, which a client could vary without end.
        route = getattr(request.get("route"), "path", "other")
        # Each worker counts for itself, so each has a series that only grows.
        seconds.labels(route, status, os.getpid()).observe(took_s)

    app.add_middleware(Timed, report=observe)

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        headers = {"Cache-Control": "no-store"}
        return Response(generate_latest(registry), 200, headers, CONTENT_TYPE_LATEST)
