"""OpenStreetMap's Brazil extract, from Geofabrik."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from postos.domain.policy import GIB
from postos.fetch.download import Fetched, Wanted
from postos.fetch.errors import BadContentError, StatusError
from postos.fetch.job import Job, Outcome
from postos.fetch.origins import GEOFABRIK

LATEST_URL = f"https://{GEOFABRIK}/south-america/brazil-latest.osm.pbf"
MAX_BYTES = 8 * GIB
_DATED = re.compile(r"/brazil-(\d\d)(\d\d)(\d\d)\.osm\.pbf$")
_MD5_LINE = re.compile(rb"\s*([0-9a-fA-F]{32})\b")


def fetch_osm(job: Job) -> Iterator[Outcome]:
    client = job.downloader.client
    url = client.with_retries(lambda: client.follow(LATEST_URL, until=_DATED.search))
    day = _day_in(url)
    if day is None:
        edition = job.today.isoformat()
        yield _download(job, Wanted("osm", "", edition, url, "brazil-latest.osm.pbf", MAX_BYTES))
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


def _extract_of(day: date, sibling_url: str) -> Wanted:
    name = f"brazil-{day:%y%m%d}.osm.pbf"
    url = _DATED.sub(f"/{name}", sibling_url)
    return Wanted("osm", "", day.isoformat(), url, name, MAX_BYTES, immutable=True)


def _download(job: Job, wanted: Wanted) -> Fetched:
    held = job.downloader.raw.last_good("osm", "")
    if held and wanted.immutable and held.edition >= wanted.edition:
        return Fetched(held, is_new=False)
    return job.downloader.download(replace(wanted, md5=_published_md5(job, wanted)))


def _published_md5(job: Job, wanted: Wanted) -> str:
    try:
        line = job.downloader.client.read(wanted.url + ".md5", 4096)
    except StatusError as error:
        # Every dated extract has a checksum; a file called latest may have none.
        if error.is_missing and not wanted.immutable:
            return ""
        raise
    if not (match := _MD5_LINE.match(line)):
        raise BadContentError(f"{wanted.name}.md5 holds no checksum")
    return match[1].decode().lower()
