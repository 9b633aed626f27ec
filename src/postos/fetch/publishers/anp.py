"""ANP's open-data files: the daily registry, the PMQC archives and the price survey."""

import re
from collections.abc import Iterator

from postos.domain.policy import GIB, MAX_TABLE_BYTES, MIB
from postos.fetch.download import RemoteFile
from postos.fetch.errors import FetchError, StatusError
from postos.fetch.publishers.job import Failed, FetchJob, FetchOutcome, NoRecords, download_each
from postos.fetch.transport.client import Client, read_body
from postos.fetch.transport.origins import GOV_BR

_OPEN_DATA = f"https://{GOV_BR}/anp/pt-br/centrais-de-conteudo/dados-abertos"
_REGISTRY_NAME = "dados-cadastrais-revendedores-varejistas-combustiveis-automoveis.csv"
REGISTRY_URL = (
    f"{_OPEN_DATA}/arquivos/"
    f"arquivos-dados-cadastrais-dos-revendedores-varejistas-de-combustiveis-automotivos/"
    f"{_REGISTRY_NAME}"
)
PMQC_PAGE_URL = f"{_OPEN_DATA}/pmqc-programa-de-monitoramento-da-qualidade-dos-combustiveis"
_MONTHS_OPEN_TO_REVISION = 2

_ROLLING = f"{_OPEN_DATA}/arquivos/shpc/qus"
_WEEKLY = f"https://{GOV_BR}/anp/pt-br/assuntos/precos-e-defesa-da-concorrencia/precos"
WEEKS_PAGE_URL = f"{_WEEKLY}/levantamento-de-precos-de-combustiveis-ultimas-semanas-pesquisadas"
_FUEL_GROUPS = ("gasolina-etanol", "diesel-gnv")
_WORKBOOK_KEY = "week"
_MAX_PAGE_BYTES = 8 * MIB
# The page only chooses among names of this shape; it never supplies a URL.
_WORKBOOK = re.compile(
    r"(?P<path>arquivos-lpc/\d{4}/(?P<name>revendas_lpc_\d{4}[-_]\d\d[-_]\d\d[-_]"
    r"(?P<last_day>\d{4}[-_]\d\d[-_]\d\d)\.xlsx))",
    re.ASCII,
)


def fetch_registry(job: FetchJob) -> Iterator[FetchOutcome]:
    edition = job.today.isoformat()
    yield job.downloader.download(
        RemoteFile("registry", "", edition, REGISTRY_URL, _REGISTRY_NAME, MAX_TABLE_BYTES)
    )


def fetch_pmqc(job: FetchJob) -> Iterator[FetchOutcome]:
    """Last year and this one. The names follow from the calendar, and not all exist yet."""
    year, month = job.today.year, job.today.month
    found = _published(job, [_pmqc_archive(str(year - 1), immutable=True)])
    last_years_months = [] if found else [(year - 1, number) for number in range(1, 13)]
    months = last_years_months + [(year, number) for number in range(1, month + 1)]
    settled = months[:-_MONTHS_OPEN_TO_REVISION]
    found += _published(job, [_pmqc_archive(f"{y}-{m:02}", (y, m) in settled) for y, m in months])
    if not found:
        raise FetchError(f"{GOV_BR} has no PMQC archive of {year - 1} or {year} in its usual place")
    yield from found


def probe_pmqc(job: FetchJob) -> None:
    """Last year has its own archive or, until that appears, its months."""
    last_year = job.today.year - 1
    try:
        job.downloader.client.peek(_pmqc_archive(str(last_year), True).url)
    except StatusError as error:
        if not error.is_missing:
            raise
        job.downloader.client.peek(_pmqc_archive(f"{last_year}-01", True).url)


def _pmqc_archive(period: str, immutable: bool) -> RemoteFile:
    name = f"pmqc_{period.replace('-', '_')}.zip"
    url = f"{_OPEN_DATA}/arquivos/pmqc/{name}"
    return RemoteFile("pmqc", period, period, url, name, GIB, immutable)


def _published(job: FetchJob, archives: list[RemoteFile]) -> list[FetchOutcome]:
    return [outcome for outcome in download_each(job, archives) if not _is_missing(outcome)]


def _is_missing(outcome: FetchOutcome) -> bool:
    error = outcome.error if isinstance(outcome, Failed) else None
    return isinstance(error, StatusError) and error.is_missing


def fetch_prices(job: FetchJob) -> Iterator[FetchOutcome]:
    yield from download_each(job, [_rolling(job, group) for group in _FUEL_GROUPS])
    try:
        workbook = _newest_workbook(job)
    except FetchError as error:
        is_missing = isinstance(error, StatusError) and error.is_missing
        yield (
            NoRecords(_WORKBOOK_KEY) if is_missing else Failed(_WORKBOOK_KEY, error, WEEKS_PAGE_URL)
        )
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
        with client.open(WEEKS_PAGE_URL) as reply:
            return read_body(reply, _MAX_PAGE_BYTES)

    return client.with_retries(attempt).decode(errors="replace")
