"""ANP's reseller API: whole UFs page by page, or single CNPJs, all through the lane."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from postos.domain.policy import MAX_API_PAGE_BYTES
from postos.fetch.api_lane import ApiLane, stop_record
from postos.fetch.api_pages import Page, is_whole, parse_page
from postos.fetch.client import read_body
from postos.fetch.download import Fetched, Wanted
from postos.fetch.errors import (
    BadContentError,
    FetchError,
    LaneStoppedError,
    StatusError,
    TransientError,
)
from postos.fetch.job import Failed, Job, NoRecords, Outcome
from postos.fetch.origins import ANP_API
from postos.fetch.partial import require_disk
from postos.fetch.raw import Entry, RawFile

API_URL = f"https://{ANP_API}/v1/combustivel"
_MAX_OUTAGES_IN_A_ROW = 2


def fetch_api(job: Job) -> Iterator[Outcome]:
    harvest = _Harvest(job)
    if job.cnpjs:
        return harvest.each(job.cnpjs, "cnpj", harvest.look_up)
    return harvest.each(job.ufs, "uf", harvest.whole_uf)


class _Harvest:
    """A reply saved today is never asked for again, which is also how a cut run goes on."""

    def __init__(self, job: Job) -> None:
        self._downloader, self._raw = job.downloader, job.downloader.raw
        self._lane = ApiLane(self._raw.raw_dir, job.downloader.client.clock)
        self._edition = job.today.isoformat()

    def each(
        self, keys: Sequence[str], parameter: str, fetch: Callable[[str], Outcome]
    ) -> Iterator[Outcome]:
        outages = 0
        for done, key in enumerate(keys, start=1):
            try:
                yield fetch(key)
                outages = 0
            except (BadContentError, StatusError, TransientError) as error:
                yield Failed(key, error, f"{API_URL}?{parameter}={key}")
                # Each outage has cost the whole back-off, and 27 of them would take an hour.
                outages = 0 if isinstance(error, BadContentError) else outages + 1
                if outages == _MAX_OUTAGES_IN_A_ROW and done < len(keys):
                    left = len(keys) - done
                    raise FetchError(f"the API is down, so {left} more were not asked") from error
            self._downloader.progress("Asking ANP's API", done, len(keys))
        if stop := stop_record(self._raw.raw_dir):
            raise LaneStoppedError(stop.message)

    def whole_uf(self, uf: str) -> Outcome:
        saved = self._saved_today(uf)
        if saved and saved.role == "whole":
            return Fetched(saved, is_new=False)
        entry = saved or Entry("api", uf, self._edition, (), "part")
        try:
            pages = [self._read(file) for file in entry.files]
            while not is_whole(pages, uf):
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

    def look_up(self, cnpj: str) -> Outcome:
        saved = self._saved_today(cnpj)
        empty = Entry("api", cnpj, self._edition, (), "part")
        entry = saved or self._ask(empty, f"cnpj={cnpj}", cnpj)
        records = self._read(entry.files[0]).records
        return Fetched(entry, is_new=not saved) if records else NoRecords(cnpj)

    def _saved_today(self, key: str) -> Entry | None:
        entry = self._raw.latest("api", key)
        is_usable = entry and entry.edition == self._edition and entry.role != "rejected"
        return entry if is_usable else None

    def _read(self, file: RawFile) -> Page:
        return parse_page(self._raw.path(file).read_bytes())

    def _ask(self, so_far: Entry, query: str, label: str) -> Entry:
        """Save one more reply, and return the entry that now ends with it."""
        url, name = f"{API_URL}?{query}", f"anp-api-{label}.json"
        require_disk(self._raw.raw_dir, MAX_API_PAGE_BYTES)
        is_lookup = query.startswith("cnpj=")
        body = self._lane.ask(url, lambda: self._request(url), is_lookup=is_lookup)
        wanted = Wanted("api", so_far.key, self._edition, url, name, MAX_API_PAGE_BYTES)
        with self._downloader.scratch(wanted) as partial:
            partial.path.write_bytes(body)
            return self._downloader.keep(wanted, partial, {}, "part", so_far.files).entry

    def _request(self, url: str) -> bytes:
        # Nobody has recorded the status of "no records", so a 404 is judged by its body.
        with self._downloader.client.open(url, accept=(200, 404)) as reply:
            body = read_body(reply, MAX_API_PAGE_BYTES)
        if reply.status == 200:
            parse_page(body)
            return body
        with suppress(BadContentError):
            if not parse_page(body).records:
                return body
        raise StatusError(ANP_API, reply.status)
