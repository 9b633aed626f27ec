"""ANP's reseller API: whole UFs page by page, or single CNPJs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgspec

from postos.domain.policy import MAX_API_PAGE_BYTES
from postos.domain.registry import ApiPage, ApiPaging
from postos.fetch.download import Downloader, Fetched, RemoteFile, require_disk
from postos.fetch.errors import BadContentError, StatusError, TransientError
from postos.fetch.publishers.job import FetchJob, FetchOutcome, NoRecords, fetch_each
from postos.fetch.raw_store import IndexEntry, RawStore
from postos.fetch.transport.client import Client, read_body, refuse_web_page
from postos.fetch.transport.origins import ANP_API
from postos.fetch.transport.throttle import ApiThrottle, require_not_stopped

API_URL = f"https://{ANP_API}/v1/combustivel"
MAX_PAGES = 100


def fetch_api(job: FetchJob) -> Iterator[FetchOutcome]:
    """A reply saved today is never asked for again, which is also how a cut run goes on."""
    parameter, fetch = ("cnpj", _look_up) if job.cnpjs else ("uf", _whole_uf)
    queries = [_query(job, parameter, key) for key in job.cnpjs or job.ufs]
    outcomes = fetch_each(partial(fetch, job.downloader), queries, StatusError | TransientError)
    for done, outcome in enumerate(outcomes, start=1):
        yield outcome
        job.downloader.progress("Asking ANP's API", done, len(queries))
    require_not_stopped(job.downloader.raw.raw_dir)


def probe_api(job: FetchJob) -> None:
    """One request, for the UF with the fewest stations."""
    require_not_stopped(job.downloader.raw.raw_dir)
    _request(job.downloader.client, f"{API_URL}?uf=RR&numeropagina=1")


def _query(job: FetchJob, parameter: str, key: str) -> RemoteFile:
    url = f"{API_URL}?{parameter}={key}"
    return job.daily("api", url, f"anp-api-{key}.json", MAX_API_PAGE_BYTES, key)


def _whole_uf(downloader: Downloader, query: RemoteFile) -> FetchOutcome:
    raw, uf = downloader.raw, query.key
    entry = _saved_today(raw, query)
    if entry.role == "whole":
        return Fetched(entry, is_new=False)
    try:
        pages = [_parse_page(raw.read(file)) for file in entry.files]
        while not _is_whole(pages, uf):
            number = len(pages) + 1
            url, name = f"{query.url}&numeropagina={number}", f"anp-api-{uf}-{number}.json"
            entry = _ask(downloader, replace(query, url=url, name=name), entry)
            pages.append(_parse_page(raw.read(entry.files[-1])))
        if not pages[0].records and raw.last_good("api", uf):
            raise BadContentError("the API lists no station where it used to")
    except BadContentError:
        raw.record(query.entry(*entry.files, role="rejected"))
        raise
    return downloader.record(query.entry(*entry.files)) if pages[0].records else NoRecords(uf)


def _look_up(downloader: Downloader, query: RemoteFile) -> FetchOutcome:
    saved = _saved_today(downloader.raw, query)
    entry = saved if saved.files else _ask(downloader, query, saved, is_lookup=True)
    records = _parse_page(downloader.raw.read(entry.files[0])).records
    return Fetched(entry, is_new=not saved.files) if records else NoRecords(query.key)


def _saved_today(raw: RawStore, query: RemoteFile) -> IndexEntry:
    """Without files if nothing of use was."""
    entry = raw.latest("api", query.key)
    if entry and entry.edition == query.edition and entry.role != "rejected":
        return entry
    return query.entry(role="part")


def _ask(
    downloader: Downloader, remote: RemoteFile, so_far: IndexEntry, is_lookup: bool = False
) -> IndexEntry:
    """Save one more reply, and return the entry that now ends with it."""
    client, raw_dir = downloader.client, downloader.raw.raw_dir
    require_disk(raw_dir, remote.max_bytes)
    request = partial(_request, client, remote.url)
    body = ApiThrottle(raw_dir, client.clock).ask(remote.url, request, is_lookup=is_lookup)
    with downloader.scratch(remote) as reply:
        reply.path.write_bytes(body)
        file = downloader.describe(remote, reply, reply_headers={})
        return downloader.record(remote.entry(*so_far.files, file, role="part"), reply.path).entry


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
