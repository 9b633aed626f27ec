"""ANP's reseller API: whole UFs page by page, or single CNPJs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from postos.domain.policy import MAX_API_PAGE_BYTES
from postos.domain.registry import ApiPage, ApiPaging
from postos.fetch.download import Fetched, RemoteFile, require_disk
from postos.fetch.errors import BadContentError, FetchError, StatusError, TransientError
from postos.fetch.publishers.job import (
    MAX_OUTAGES_IN_A_ROW,
    Failed,
    FetchJob,
    FetchOutcome,
    NoRecords,
)
from postos.fetch.raw_store import IndexEntry, RawFile
from postos.fetch.transport.client import Client, read_body, refuse_web_page
from postos.fetch.transport.origins import ANP_API
from postos.fetch.transport.throttle import ApiThrottle, require_not_stopped

API_URL = f"https://{ANP_API}/v1/combustivel"
MAX_PAGES = 100


def fetch_api(job: FetchJob) -> Iterator[FetchOutcome]:
    api = _ResellerApi(job)
    if job.cnpjs:
        return api.each(job.cnpjs, "cnpj", api.look_up)
    return api.each(job.ufs, "uf", api.whole_uf)


def probe_api(job: FetchJob) -> None:
    """One request, for the UF with the fewest stations."""
    require_not_stopped(job.downloader.raw.raw_dir)
    _request(job.downloader.client, f"{API_URL}?uf=RR&numeropagina=1")


class _ResellerApi:
    """A reply saved today is never asked for again, which is also how a cut run goes on."""

    def __init__(self, job: FetchJob) -> None:
        self._downloader, self._raw = job.downloader, job.downloader.raw
        self._throttle = ApiThrottle(self._raw.raw_dir, job.downloader.client.clock)
        self._edition = job.today.isoformat()

    def each(
        self, keys: Sequence[str], parameter: str, fetch: Callable[[str], FetchOutcome]
    ) -> Iterator[FetchOutcome]:
        outages = 0
        for done, key in enumerate(keys, start=1):
            try:
                yield fetch(key)
                outages = 0
            except (BadContentError, StatusError, TransientError) as error:
                yield Failed(key, error, f"{API_URL}?{parameter}={key}")
                outages = 0 if isinstance(error, BadContentError) else outages + 1
                if outages == MAX_OUTAGES_IN_A_ROW and done < len(keys):
                    left = len(keys) - done
                    raise FetchError(f"the API is down, so {left} more were not asked") from error
            self._downloader.progress("Asking ANP's API", done, len(keys))
        require_not_stopped(self._raw.raw_dir)

    def whole_uf(self, uf: str) -> FetchOutcome:
        saved = self._saved_today(uf)
        if saved and saved.role == "whole":
            return Fetched(saved, is_new=False)
        entry = saved or IndexEntry("api", uf, self._edition, (), "part")
        try:
            pages = [self._read(file) for file in entry.files]
            while not _is_whole(pages, uf):
                number = len(pages) + 1
                entry = self._ask(entry, f"uf={uf}&numeropagina={number}", f"{uf}-{number}")
                pages.append(self._read(entry.files[-1]))
            if not pages[0].records and self._raw.last_good("api", uf):
                raise BadContentError("the API lists no station where it used to")
        except BadContentError:
            self._raw.record(replace(entry, role="rejected"))
            raise
        if not pages[0].records:
            return NoRecords(uf)
        is_new = not entry.has_bytes_of(self._raw.last_good("api", uf))
        whole = replace(entry, role="whole")
        self._raw.record(whole)
        return Fetched(whole, is_new)

    def look_up(self, cnpj: str) -> FetchOutcome:
        saved = self._saved_today(cnpj)
        empty = IndexEntry("api", cnpj, self._edition, (), "part")
        entry = saved or self._ask(empty, f"cnpj={cnpj}", cnpj)
        records = self._read(entry.files[0]).records
        return Fetched(entry, is_new=not saved) if records else NoRecords(cnpj)

    def _saved_today(self, key: str) -> IndexEntry | None:
        entry = self._raw.latest("api", key)
        is_usable = entry and entry.edition == self._edition and entry.role != "rejected"
        return entry if is_usable else None

    def _read(self, file: RawFile) -> ApiPage:
        return _parse_page(self._raw.read(file))

    def _ask(self, so_far: IndexEntry, query: str, label: str) -> IndexEntry:
        """Save one more reply, and return the entry that now ends with it."""
        url, name = f"{API_URL}?{query}", f"anp-api-{label}.json"
        require_disk(self._raw.raw_dir, MAX_API_PAGE_BYTES)
        client, is_lookup = self._downloader.client, query.startswith("cnpj=")
        body = self._throttle.ask(url, lambda: _request(client, url), is_lookup=is_lookup)
        remote = RemoteFile("api", so_far.key, self._edition, url, name, MAX_API_PAGE_BYTES)
        with self._downloader.scratch(remote) as partial:
            partial.path.write_bytes(body)
            return self._downloader.keep(remote, partial, {}, "part", so_far.files).entry


def _request(client: Client, url: str) -> bytes:
    # Nobody has recorded the status of "no records", so a 404 is judged by its body.
    with client.open(url, accept=(200, 404)) as reply:
        body = read_body(reply, MAX_API_PAGE_BYTES)
    if reply.status == 200:
        _parse_page(body)
        return body
    with suppress(BadContentError):
        if not _parse_page(body).records:
            return body
    raise StatusError(ANP_API, reply.status)


def _parse_page(body: bytes) -> ApiPage:
    refuse_web_page(body)
    try:
        page = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=ApiPage)
    except (ValueError, RecursionError) as error:
        raise BadContentError(f"the reply is cut or is not the API's JSON ({error})") from error
    if page.is_error or (page.records and not page.paging):
        raise BadContentError("the API sent an error instead of data")
    return page


def _is_whole(pages: Sequence[ApiPage], uf: str) -> bool:
    """Whether no page is left to ask for. Pages that cannot add up are a BadContentError."""
    if not pages:
        return False
    first, last = pages[0].paging, pages[-1]
    if first is None or not pages[0].records:
        return True
    if first.page_count > MAX_PAGES:
        raise BadContentError(f"the API promises {first.page_count:,} pages, over {MAX_PAGES}")
    if last.records:
        if last.paging != ApiPaging(len(pages), first.page_count, first.record_count):
            raise BadContentError("the API's totals or page numbers changed between pages")
        if not any((record.uf or "").strip().upper() == uf for record in last.records):
            raise BadContentError("the API sent another UF's records")
        if len(pages) < first.page_count:
            return False
    count = sum(len(page.records) for page in pages)
    if count != first.record_count:
        raise BadContentError(f"the API sent {count:,} of {first.record_count:,} records")
    return True
