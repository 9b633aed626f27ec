"""OpenStreetMap's Brazil extract, from Geofabrik."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from postos.domain.policy import GIB
from postos.fetch.download import Fetched, RemoteFile
from postos.fetch.errors import BadContentError, StatusError
from postos.fetch.publishers.job import FetchJob, FetchOutcome
from postos.fetch.transport.origins import GEOFABRIK

LATEST_URL = f"https://{GEOFABRIK}/south-america/brazil-latest.osm.pbf"
MAX_BYTES = 8 * GIB
_DATED = re.compile(r"/brazil-(\d\d)(\d\d)(\d\d)\.osm\.pbf$")
_MD5_LINE = re.compile(rb"\s*([0-9a-fA-F]{32})\b")


def fetch_osm(job: FetchJob) -> Iterator[FetchOutcome]:
    url = job.downloader.client.follow(LATEST_URL, until=_DATED.search)
    day = _day_in(url)
    if day is None:
        yield _download(job, job.daily("osm", url, "brazil-latest.osm.pbf", MAX_BYTES))
        return
    try:
        fetched = _download(job, _extract_of(day, url))
    except StatusError as error:
        if error.is_refusal:
            raise
        # Geofabrik points to a new extract hours before it can serve it.
        job.downloader.announce(f"osm: the extract of {day} is not ready; trying the day before")
        fetched = _download(job, _extract_of(day - timedelta(days=1), url))
    yield fetched


def _day_in(url: str) -> date | None:
    match = _DATED.search(url)
    try:
        return date(2000 + int(match[1]), int(match[2]), int(match[3])) if match else None
    except ValueError:
        return None


def _extract_of(day: date, sibling_url: str) -> RemoteFile:
    name = f"brazil-{day:%y%m%d}.osm.pbf"
    url = _DATED.sub(f"/{name}", sibling_url)
    return RemoteFile("osm", "", day.isoformat(), url, name, MAX_BYTES, immutable=True)


def _download(job: FetchJob, remote: RemoteFile) -> Fetched:
    held = None if job.downloader.only_peeks else job.downloader.raw.last_good("osm", "")
    if held and remote.immutable and held.edition >= remote.edition:
        return Fetched(held, is_new=False)
    return job.downloader.download(replace(remote, md5=_published_md5(job, remote)))


def _published_md5(job: FetchJob, remote: RemoteFile) -> str:
    try:
        line = job.downloader.client.read(remote.url + ".md5", 4096)
    except StatusError as error:
        # Every dated extract has a checksum; a file called latest may have none.
        if error.is_missing and not remote.immutable:
            return ""
        raise
    if not (match := _MD5_LINE.match(line)):
        raise BadContentError(f"{remote.name}.md5 holds no checksum")
    return match[1].decode().lower()
