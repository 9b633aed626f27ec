"""Every source by name, and the rule that one's failure is an outcome and not an exception."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from postos.domain.errors import PostosError, StoreError
from postos.fetch import anp, api, geofabrik, ibge, overture, receita
from postos.fetch.job import Failed, Job, Outcome


class Publisher(NamedTuple):
    fetch: Callable[[Job], Iterator[Outcome]]
    by_hand_url: str


PUBLISHERS = {
    "municipalities": Publisher(ibge.fetch_municipalities, ibge.MUNICIPALITIES_URL),
    "boundaries": Publisher(ibge.fetch_boundaries, ibge.BOUNDARIES_URL),
    "registry": Publisher(anp.fetch_registry, anp.REGISTRY_URL),
    "api": Publisher(api.fetch_api, f"{api.API_URL}?uf=SP"),
    "pmqc": Publisher(anp.fetch_pmqc, anp.PMQC_PAGE_URL),
    "osm": Publisher(geofabrik.fetch_osm, geofabrik.LATEST_URL),
    "cnefe": Publisher(ibge.fetch_cnefe, ibge.CNEFE_FOLDER_URL),
    "receita": Publisher(receita.fetch_receita, receita.LANDING_PAGE_URL),
    "overture": Publisher(overture.fetch_overture, overture.GUIDE_URL),
}


def fetch_source(source: str, job: Job) -> Iterator[Outcome]:
    try:
        yield from PUBLISHERS[source].fetch(job)
    except PostosError as error:
        yield Failed("", error)
    except OSError as error:
        cause = f"cannot write under {job.downloader.raw.raw_dir} ({error.strerror or error})"
        yield Failed("", StoreError(f"{cause}; check the disk's space and permissions"))
