"""Every source by name, and the rule that one's failure is an outcome and not an exception."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from postos.domain.errors import PostosError, StoreError
from postos.fetch.publishers import anp, anp_api, geofabrik, ibge, overture, receita
from postos.fetch.publishers.job import Failed, FetchJob, FetchOutcome


class RemoteSource(NamedTuple):
    fetch: Callable[[FetchJob], Iterator[FetchOutcome]]
    by_hand_url: str
    is_undated: bool = False
    """It carries no date of its own, so a build must be given the day of the fetch."""


REMOTE_SOURCES = {
    "municipalities": RemoteSource(ibge.fetch_municipalities, ibge.MUNICIPALITIES_URL),
    "boundaries": RemoteSource(ibge.fetch_boundaries, ibge.BOUNDARIES_URL),
    "registry": RemoteSource(anp.fetch_registry, anp.REGISTRY_URL, is_undated=True),
    "api": RemoteSource(anp_api.fetch_api, f"{anp_api.API_URL}?uf=SP", is_undated=True),
    "pmqc": RemoteSource(anp.fetch_pmqc, anp.PMQC_PAGE_URL),
    "osm": RemoteSource(geofabrik.fetch_osm, geofabrik.LATEST_URL),
    "cnefe": RemoteSource(ibge.fetch_cnefe, ibge.CNEFE_FOLDER_URL),
    "receita": RemoteSource(receita.fetch_receita, receita.LANDING_PAGE_URL),
    "overture": RemoteSource(overture.fetch_overture, overture.GUIDE_URL),
}


def fetch_source(source: str, job: FetchJob) -> Iterator[FetchOutcome]:
    try:
        yield from REMOTE_SOURCES[source].fetch(job)
    except PostosError as error:
        yield Failed("", error)
    except OSError as error:
        cause = f"cannot write under {job.downloader.raw.raw_dir} ({error.strerror or error})"
        yield Failed("", StoreError(f"{cause}; check the disk's space and permissions"))
