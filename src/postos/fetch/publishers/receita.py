"""Receita Federal's establishments, from the monthly folders of its public share."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import parse_qs, quote, unquote

from postos.domain.errors import InputError
from postos.domain.policy import GIB
from postos.fetch.download import RemoteFile, require_disk
from postos.fetch.errors import (
    BadContentError,
    FetchError,
    NotConfiguredError,
    StatusError,
    UnreachableError,
)
from postos.fetch.publishers.job import FetchJob, FetchOutcome, fetch_each
from postos.fetch.transport.client import Client, format_size, listed_size
from postos.fetch.transport.origins import GOV_BR, RECEITA

LANDING_PAGE_URL = f"https://{GOV_BR}/receitafederal/dados"
_COPY_THE_LINK = (
    f"copy it from {LANDING_PAGE_URL} into POSTOS_RECEITA_SHARE_URL, "
    "or into share_url under [receita] in postos.toml"
)
_USUAL_FOLDER = "/Dados/Cadastros/CNPJ"
_PARTITIONS = [f"Estabelecimentos{number}.zip" for number in range(10)]
_SHARE_LINK = re.compile(r"/s/([\w-]+)", re.ASCII)
_MONTH = re.compile(r"20\d\d-(0[1-9]|1[0-2])", re.ASCII)


class Share(NamedTuple):
    """All that is taken from the link, so that the setting cannot send a request elsewhere."""

    token: str
    folder: str
    """Where the months lie, as `/Dados/Cadastros/CNPJ`; empty for the share's root."""

    @property
    def login(self) -> dict[str, str]:
        return {"Authorization": "Basic " + b64encode(f"{self.token}:".encode()).decode()}

    @property
    def listing_url(self) -> str:
        return f"https://{RECEITA}/public.php/webdav{self.folder}/"

    @property
    def files_url(self) -> str:
        root_url = f"https://{RECEITA}/public.php/dav/files/{self.token}/"
        return self.listing_url if self.folder else root_url


def parse_share(link: str) -> Share:
    address, _, query = link.strip().partition("#")[0].partition("?")
    if not (token := _SHARE_LINK.search(address)):
        raise InputError("Receita's share link does not end in /s/ and a token", _COPY_THE_LINK)
    names = [name for name in parse_qs(query).get("dir", [""])[0].split("/") if name]
    if {".", ".."} & set(names):
        raise InputError("the folder in Receita's share link holds . or ..", _COPY_THE_LINK)
    # The link may have been copied while a month's folder was open.
    folders = names[:-1] if names and _MONTH.fullmatch(names[-1]) else names
    return Share(token[1], "".join(f"/{quote(name)}" for name in folders))


def probe_receita(job: FetchJob) -> None:
    _share_and_months(job)


def fetch_receita(job: FetchJob) -> Iterator[FetchOutcome]:
    downloader, (share, months) = job.downloader, _share_and_months(job)
    month, sizes = _newest_full_month(downloader.client, share, months)
    if month < (downloader.raw.last_good_edition("receita", "") or ""):
        raise BadContentError(f"the share has gone back to {month}, older than the copy held")
    folder, login = f"{share.files_url}{month}/", share.login
    files = [
        RemoteFile("receita", name[-5], month, folder + name, name, 8 * GIB, True, headers=login)
        for name in sizes
    ]
    if len(files) < len(_PARTITIONS):
        downloader.announce(f"receita: {month} has only {len(files)} of its 10 partitions")
    if due_bytes := sum(sizes[file.name] for file in files if not downloader.held(file)):
        require_disk(downloader.raw.raw_dir, due_bytes)
        downloader.announce(f"receita: {format_size(due_bytes)} of {month} to download")
    return fetch_each(downloader.download, files)


def _share_and_months(job: FetchJob) -> tuple[Share, list[str]]:
    client = job.downloader.client
    share = parse_share(job.receita_share_url or _current_link(client))
    remedy = f"copy the link anew from {LANDING_PAGE_URL}"
    try:
        names = _listed_sizes(client, share.listing_url, share)
        if not share.folder and "Dados" in names and not any(map(_MONTH.fullmatch, names)):
            share = share._replace(folder=_USUAL_FOLDER)
            names = _listed_sizes(client, share.listing_url, share)
    except StatusError as error:
        if error.status == 401 or error.is_missing:
            error.remedy = remedy
        raise
    if not (months := sorted(filter(_MONTH.fullmatch, names))):
        raise BadContentError("the share lists no monthly folder", remedy)
    return share, months


def _current_link(client: Client) -> str:
    """The site's root redirects to it."""
    try:
        link = client.follow(f"https://{RECEITA}/", until=_SHARE_LINK.search)
        if not _SHARE_LINK.search(link):
            raise BadContentError(f"{RECEITA} does not redirect to it")
    except FetchError as error:
        remedy = error.remedy if isinstance(error, UnreachableError) else _COPY_THE_LINK
        cause = f"Receita's share link was not found ({error.cause})"
        raise NotConfiguredError(cause, remedy) from error
    return link


def _newest_full_month(
    client: Client, share: Share, months: list[str]
) -> tuple[str, dict[str, int]]:
    """A month's folder appears before all of its files do, so the one before may be fuller."""
    listed: dict[str, dict[str, int]] = {}
    for month in reversed(months[-2:]):
        listed[month] = _partition_sizes(client, month, share)
        if len(listed[month]) == len(_PARTITIONS):
            break
    fullest = max(listed, key=lambda month: len(listed[month]))
    # A mirror may list only its root; the names are the same every month.
    return fullest, listed[fullest] or dict.fromkeys(_PARTITIONS, 0)


def _partition_sizes(client: Client, month: str, share: Share) -> dict[str, int]:
    try:
        sizes = _listed_sizes(client, f"{share.listing_url}{month}/", share)
    except StatusError as error:
        if not error.is_missing:
            raise
        return {}
    return {name: sizes[name] for name in _PARTITIONS if name in sizes}


def _listed_sizes(client: Client, url: str, share: Share) -> dict[str, int]:
    """Each name in a WebDAV folder, with its size in bytes."""
    listing = client.read_listing(url, {**share.login, "Depth": "1"}, method="PROPFIND")
    sizes = {}
    for item in listing.iterfind("{DAV:}response"):
        name = unquote(item.findtext("{DAV:}href", "")).strip().rstrip("/").rpartition("/")[2]
        sizes[name] = listed_size(item.findtext(".//{DAV:}getcontentlength", ""))
    return sizes
