"""ANP's price survey: the last four weeks as CSV, and the newest week's workbook for its names."""

import re
from collections.abc import Iterator

from postos.domain.policy import MAX_TABLE_BYTES, MIB
from postos.fetch.cache.download import RemoteFile
from postos.fetch.errors import FetchError, StatusError
from postos.fetch.publishers.job import Failed, FetchJob, FetchOutcome, NoRecords, download_each
from postos.fetch.transport.client import Client, read_body
from postos.fetch.transport.origins import GOV_BR

_ROLLING = f"https://{GOV_BR}/anp/pt-br/centrais-de-conteudo/dados-abertos/arquivos/shpc/qus"
_WEEKLY = f"https://{GOV_BR}/anp/pt-br/assuntos/precos-e-defesa-da-concorrencia/precos"
PAGE_URL = f"{_WEEKLY}/levantamento-de-precos-de-combustiveis-ultimas-semanas-pesquisadas"
_FUEL_GROUPS = ("gasolina-etanol", "diesel-gnv")
_WORKBOOK_KEY = "week"
_MAX_PAGE_BYTES = 8 * MIB
# The page only chooses among names of this shape; it never supplies a URL.
_WORKBOOK = re.compile(
    r"(?P<path>arquivos-lpc/\d{4}/(?P<name>revendas_lpc_\d{4}[-_]\d\d[-_]\d\d[-_]"
    r"(?P<last_day>\d{4}[-_]\d\d[-_]\d\d)\.xlsx))",
    re.ASCII,
)


def fetch_prices(job: FetchJob) -> Iterator[FetchOutcome]:
    yield from download_each(job, [_rolling(job, group) for group in _FUEL_GROUPS])
    try:
        workbook = _newest_workbook(job)
    except FetchError as error:
        is_missing = isinstance(error, StatusError) and error.is_missing
        yield NoRecords(_WORKBOOK_KEY) if is_missing else Failed(_WORKBOOK_KEY, error, PAGE_URL)
    else:
        yield from download_each(job, [workbook]) if workbook else [NoRecords(_WORKBOOK_KEY)]


def probe_prices(job: FetchJob) -> None:
    job.downloader.client.peek(_rolling(job, _FUEL_GROUPS[0]).url)


def _rolling(job: FetchJob, group: str) -> RemoteFile:
    name, edition = f"ultimas-4-semanas-{group}.csv", job.today.isoformat()
    return RemoteFile("prices", group, edition, f"{_ROLLING}/{name}", name, MAX_TABLE_BYTES)


def _newest_workbook(job: FetchJob) -> RemoteFile | None:
    """Its name is irregular, and so is read from the page that lists it."""
    links = _WORKBOOK.finditer(_page(job.downloader.client))
    by_last_day = {link["last_day"].replace("_", "-"): link for link in links}
    if not by_last_day:
        return None
    last_day, link = max(by_last_day.items(), key=lambda pair: pair[0])
    url = f"{_WEEKLY}/{link['path']}"
    return RemoteFile("prices", _WORKBOOK_KEY, last_day, url, link["name"], MAX_TABLE_BYTES)


def _page(client: Client) -> str:
    def attempt() -> bytes:
        with client.open(PAGE_URL, {}, accept=(200,)) as reply:
            return read_body(reply, _MAX_PAGE_BYTES)

    return client.with_retries(attempt).decode(errors="replace")
