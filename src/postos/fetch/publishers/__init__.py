"""Every source by name, and the rule that one's failure is an outcome and not an exception."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from postos.domain.errors import PostosError, StoreError
from postos.fetch.publishers import anp, anp_api, geofabrik, ibge, overture, receita
from postos.fetch.publishers.job import Failed, FetchJob, FetchOutcome
from postos.fetch.transport.origins import (
    ANP_API,
    GEOFABRIK,
    GOV_BR,
    IBGE_API,
    IBGE_FILES,
    OVERTURE_CATALOG,
    RECEITA,
)


class RemoteSource(NamedTuple):
    """A source that `sync` can download."""

    fetch: Callable[[FetchJob], Iterator[FetchOutcome]]
    by_hand_url: str
    host: str
    """The first that `fetch` asks."""
    probe: Callable[[FetchJob], None] | None = None
    """Stands in for a `fetch` that would write something before its first `download`."""
    is_undated: bool = False
    """It carries no date of its own, so a build must be given the day of the fetch."""


REMOTE_SOURCES = {
    "municipalities": RemoteSource(ibge.fetch_municipalities, ibge.MUNICIPALITIES_URL, IBGE_API),
    "boundaries": RemoteSource(ibge.fetch_boundaries, ibge.BOUNDARIES_URL, IBGE_API),
    "registry": RemoteSource(anp.fetch_registry, anp.REGISTRY_URL, GOV_BR, is_undated=True),
    "api": RemoteSource(
        anp_api.fetch_api, f"{anp_api.API_URL}?uf=SP", ANP_API, anp_api.probe_api, is_undated=True
    ),
    "pmqc": RemoteSource(anp.fetch_pmqc, anp.PMQC_PAGE_URL, GOV_BR),
    "prices": RemoteSource(anp.fetch_prices, anp.WEEKS_PAGE_URL, GOV_BR),
    "inspections": RemoteSource(anp.fetch_inspections, anp.INSPECTIONS_URL, GOV_BR),
    "osm": RemoteSource(geofabrik.fetch_osm, geofabrik.LATEST_URL, GEOFABRIK),
    "cnefe": RemoteSource(ibge.fetch_cnefe, ibge.CNEFE_FOLDER_URL, IBGE_FILES),
    "receita": RemoteSource(
        receita.fetch_receita, receita.LANDING_PAGE_URL, RECEITA, receita.probe_receita
    ),
    "overture": RemoteSource(
        overture.fetch_overture, overture.GUIDE_URL, OVERTURE_CATALOG, overture.probe_overture
    ),
}


def probe_source(source: str, job: FetchJob) -> None:
    """Fail as a fetch would up to the start of its first file, and keep nothing."""
    remote, peeking = REMOTE_SOURCES[source], replace(job.downloader, only_peeks=True)
    if remote.probe:
        remote.probe(job)
    elif isinstance(first := next(remote.fetch(replace(job, downloader=peeking))), Failed):
        raise first.error


def fetch_source(source: str, job: FetchJob) -> Iterator[FetchOutcome]:
    try:
        yield from REMOTE_SOURCES[source].fetch(job)
    except PostosError as error:
        yield Failed("", error)
    except OSError as error:
        cause = f"cannot write under {job.downloader.raw.raw_dir} ({error.strerror or error})"
        yield Failed("", StoreError(cause, "check the disk's space and permissions"))
