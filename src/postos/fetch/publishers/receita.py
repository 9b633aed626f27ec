"""Receita Federal's establishments, from the monthly folders of its public share."""

import re
from base64 import b64encode
from collections.abc import Iterator

from postos.domain.errors import InputError
from postos.domain.policy import GIB
from postos.fetch.cache.download import RemoteFile, require_disk
from postos.fetch.errors import BadContentError, StatusError
from postos.fetch.publishers.job import FetchJob, FetchOutcome, download_each
from postos.fetch.transport.bodies import format_size
from postos.fetch.transport.client import Client
from postos.fetch.transport.listings import webdav_sizes
from postos.fetch.transport.origins import GOV_BR, RECEITA

LANDING_PAGE_URL = f"https://{GOV_BR}/receitafederal/dados"
_WEBDAV_URL = f"https://{RECEITA}/public.php/webdav/"
_PARTITIONS = [f"Estabelecimentos{number}.zip" for number in range(10)]
_SHARE_LINK = re.compile(r"/s/([\w-]+)", re.ASCII)
_MONTH = re.compile(r"20\d\d-(0[1-9]|1[0-2])", re.ASCII)


def fetch_receita(job: FetchJob) -> Iterator[FetchOutcome]:
    downloader, token = job.downloader, _share_token(job.receita_share_url)
    login = {"Authorization": "Basic " + b64encode(f"{token}:".encode()).decode()}
    month, sizes = _newest_full_month(downloader.client, login)
    if month < (downloader.raw.last_good_edition("receita", "") or ""):
        raise BadContentError(f"the share has gone back to {month}, older than the copy held")
    folder = f"https://{RECEITA}/public.php/dav/files/{token}/{month}/"
    files = [
        RemoteFile("receita", name[-5], month, folder + name, name, 8 * GIB, True, headers=login)
        for name in sizes
    ]
    if len(files) < len(_PARTITIONS):
        downloader.announce(f"receita: {month} has only {len(files)} of its 10 partitions")
    if due_bytes := sum(sizes[file.name] for file in files if not downloader.held(file)):
        require_disk(downloader.raw.raw_dir, due_bytes)
        downloader.announce(f"receita: {format_size(due_bytes)} of {month} to download")
    return download_each(job, files)


def _share_token(share_url: str) -> str:
    """Only the token is taken from the link, so the setting cannot send a request elsewhere."""
    if match := _SHARE_LINK.search(share_url):
        return match[1]
    fault = "does not end in /s/ and a token" if share_url else "is not set"
    raise InputError(
        f"Receita's share link {fault}; copy it from {LANDING_PAGE_URL} into "
        "POSTOS_RECEITA_SHARE_URL, or into share_url under [receita] in postos.toml"
    )


def _newest_full_month(client: Client, login: dict[str, str]) -> tuple[str, dict[str, int]]:
    """A month's folder appears before all of its files do, so the one before may be fuller."""
    months = sorted(filter(_MONTH.fullmatch, webdav_sizes(client, _WEBDAV_URL, login)))
    if not months:
        raise BadContentError("the share lists no monthly folder, so its link may have changed")
    listed: dict[str, dict[str, int]] = {}
    for month in reversed(months[-2:]):
        listed[month] = _partition_sizes(client, month, login)
        if len(listed[month]) == len(_PARTITIONS):
            break
    fullest = max(listed, key=lambda month: len(listed[month]))
    # A mirror may list only its root; the names are the same every month.
    return fullest, listed[fullest] or dict.fromkeys(_PARTITIONS, 0)


def _partition_sizes(client: Client, month: str, login: dict[str, str]) -> dict[str, int]:
    try:
        sizes = webdav_sizes(client, f"{_WEBDAV_URL}{month}/", login)
    except StatusError as error:
        if not error.is_missing:
            raise
        return {}
    return {name: sizes[name] for name in _PARTITIONS if name in sizes}
