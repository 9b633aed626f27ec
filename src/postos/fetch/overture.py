"""Overture's places. They weigh 12 GB, so they are read in place and only the few wanted kept."""

import re
from collections.abc import Iterator
from typing import IO, cast

import msgspec

from postos.domain.policy import GIB, MIB
from postos.fetch.bodies import format_size
from postos.fetch.client import Client
from postos.fetch.download import Downloader, Fetched, Wanted
from postos.fetch.errors import BadContentError
from postos.fetch.job import Job, Outcome
from postos.fetch.listings import s3_sizes
from postos.fetch.origins import OVERTURE_CATALOG, OVERTURE_FILES
from postos.fetch.partial import require_disk
from postos.fetch.remote_file import RemoteFile

GUIDE_URL = "https://docs.overturemaps.org/getting-data/"
_CATALOG_URL = f"https://{OVERTURE_CATALOG}/catalog.json"
_MAX_READ_BYTES = 8 * GIB
_RELEASE = re.compile(r"\d{4}-\d\d-\d\d\.\d{1,3}", re.ASCII)
_PART = re.compile(r"\w[\w.-]*\.parquet", re.ASCII)


class _Catalog(msgspec.Struct):
    latest: str


def fetch_overture(job: Job) -> Iterator[Outcome]:
    downloader = job.downloader
    release = _latest_release(downloader.client)
    prefix = f"release/{release}/theme=places/type=place/"
    folder, name = f"https://{OVERTURE_FILES}/{prefix}", f"overture-fuel-{release}.parquet"
    wanted = Wanted("overture", "", release, folder, name, _MAX_READ_BYTES)
    if held := downloader.held(wanted):
        yield Fetched(held, is_new=False)
        return
    sizes = _part_sizes(downloader.client, prefix)
    require_disk(downloader.raw.raw_dir, 64 * MIB)
    downloader.announce(
        f"overture: reading Brazil's share of release {release} "
        f"({format_size(sum(sizes.values()))} in all)"
    )
    with downloader.scratch(wanted) as partial:
        job.copy_fuel_places(_remote_parts(downloader, wanted, sizes), partial.path)
        downloader.check(wanted.source, partial.path)
        fetched = downloader.keep(wanted, partial, reply_headers={})
    yield fetched


def _latest_release(client: Client) -> str:
    try:
        release = msgspec.json.decode(client.read(_CATALOG_URL, MIB), type=_Catalog).latest
    except (ValueError, RecursionError):
        release = ""
    if not _RELEASE.fullmatch(release):
        raise BadContentError("Overture's catalogue names no latest release")
    return release


def _part_sizes(client: Client, prefix: str) -> dict[str, int]:
    listed = s3_sizes(client, OVERTURE_FILES, prefix)
    sizes = {name: listed[name] for name in sorted(listed) if _PART.fullmatch(name)}
    if not sizes:
        raise BadContentError(f"{OVERTURE_FILES} lists no Parquet file under {prefix}")
    return sizes


def _remote_parts(
    downloader: Downloader, wanted: Wanted, sizes: dict[str, int]
) -> Iterator[IO[bytes]]:
    read_bytes = 0

    def count(size_bytes: int) -> None:
        nonlocal read_bytes
        read_bytes += size_bytes
        if read_bytes > wanted.max_bytes:
            raise BadContentError(f"Brazil's share is over {format_size(wanted.max_bytes)}")

    for done, (name, size_bytes) in enumerate(sizes.items()):
        downloader.progress("Reading Overture's files", done, len(sizes))
        yield cast(IO[bytes], RemoteFile(downloader.client, wanted.url + name, size_bytes, count))
    downloader.progress("Reading Overture's files", len(sizes), len(sizes))
