"""ANP's open-data files: the daily registry, the PMQC archives, prices and inspections."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from postos.domain.policy import GIB, MAX_TABLE_BYTES, MIB
from postos.fetch.download import RemoteFile
from postos.fetch.errors import BadContentError, FetchError
from postos.fetch.publishers.job import Failed, FetchJob, FetchOutcome, NoRecords, fetch_each
from postos.fetch.transport.client import Client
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
_HALF_YEARS = f"{_OPEN_DATA}/arquivos/shpc/dsas/ca"
_WEEKLY = f"https://{GOV_BR}/anp/pt-br/assuntos/precos-e-defesa-da-concorrencia/precos"
WEEKS_PAGE_URL = f"{_WEEKLY}/levantamento-de-precos-de-combustiveis-ultimas-semanas-pesquisadas"
_FUEL_GROUPS = ("gasolina-etanol", "diesel-gnv")
_WORKBOOK_KEY = "week"
_MAX_PAGE_BYTES = 8 * MIB
_WORKBOOKS_FOLDER = "arquivos-lpc"
# The page only chooses among names of this shape; it never supplies a URL.
_WORKBOOK = re.compile(
    rf"{_WORKBOOKS_FOLDER}/(?P<year>\d{{4}})/(?P<name>revendas[-_]?lpc[\w.-]{{0,60}}?\.xlsx)",
    re.ASCII | re.IGNORECASE,
)
_DAYS_IN_NAMES = (
    re.compile(r"(?P<year>20\d\d)[-_.](?P<month>\d\d)[-_.](?P<day>\d\d)\.xlsx"),
    re.compile(r"(?P<day>\d\d)[-_.]?(?P<month>\d\d)[-_.]?(?P<year>20\d\d)\.xlsx"),
)
_FIRST_YEAR_OF_PRICES = 2004

INSPECTIONS_URL = (
    f"https://{GOV_BR}/anp/pt-br/centrais-de-conteudo/paineis-dinamicos-da-anp/"
    "arquivos-dados-brutos-do-painel-dinamico-da-fiscalizacao-do-abastecimento-da-sfi/"
    "dados-fisc-a-partir-2019.xlsx"
)

_Days = tuple[date, date]
"""The first and the last."""


def fetch_registry(job: FetchJob) -> Iterator[FetchOutcome]:
    remote = job.daily("registry", REGISTRY_URL, _REGISTRY_NAME, MAX_TABLE_BYTES)
    yield job.downloader.download(remote)


def fetch_pmqc(job: FetchJob) -> Iterator[FetchOutcome]:
    """Last year and this one. The names follow from the calendar, and not all exist yet."""
    year, month = job.today.year, job.today.month
    if found := next(_published(job, [_pmqc_archive(str(year - 1), immutable=True)]), None):
        yield found
    last_years_months = [] if found else [(year - 1, number) for number in range(1, 13)]
    months = last_years_months + [(year, number) for number in range(1, month + 1)]
    settled = months[:-_MONTHS_OPEN_TO_REVISION]
    archives = [_pmqc_archive(f"{y}-{m:02}", (y, m) in settled) for y, m in months]
    for found in _published(job, archives):
        yield found
    if not found:
        raise FetchError(f"{GOV_BR} has no PMQC archive of {year - 1} or {year} in its usual place")


def _pmqc_archive(period: str, immutable: bool) -> RemoteFile:
    name = f"pmqc_{period.replace('-', '_')}.zip"
    url = f"{_OPEN_DATA}/arquivos/pmqc/{name}"
    return RemoteFile("pmqc", period, period, url, name, GIB, immutable)


def _published(job: FetchJob, archives: list[RemoteFile]) -> Iterator[FetchOutcome]:
    for outcome in fetch_each(job.downloader.download, archives):
        error = outcome.error if isinstance(outcome, Failed) else None
        if not (isinstance(error, FetchError) and error.is_missing):
            yield outcome


def fetch_inspections(job: FetchJob) -> Iterator[FetchOutcome]:
    name = f"{Path(INSPECTIONS_URL).stem}.csv"
    remote = job.daily("inspections", INSPECTIONS_URL, name, MAX_TABLE_BYTES)
    yield job.downloader.download(remote, job.remove_people)


def fetch_prices(job: FetchJob) -> Iterator[FetchOutcome]:
    """With `since`, each half-year's archive from that day on, or else its weeks' workbooks."""
    unarchived: list[_Days] = []
    for first, last in _half_years(job.since, job.today) if job.since else ():
        if archive := _half_year_archive(job, first, last):
            yield archive
        else:
            unarchived.append((max(first, job.since or first), last))
    yield from fetch_each(job.downloader.download, [_rolling(job, group) for group in _FUEL_GROUPS])
    yield from _fetch_workbooks(job, unarchived)


def _rolling(job: FetchJob, group: str) -> RemoteFile:
    name = f"ultimas-4-semanas-{group}.csv"
    return job.daily("prices", f"{_ROLLING}/{name}", name, MAX_TABLE_BYTES, key=group)


def _fetch_workbooks(job: FetchJob, unarchived: list[_Days]) -> Iterator[FetchOutcome]:
    links: list[re.Match[str]] = []
    without_newest: FetchOutcome = NoRecords(_WORKBOOK_KEY)
    try:
        links = _workbook_links(job.downloader.client)
    except FetchError as error:
        if not error.is_missing:
            without_newest = Failed(_WORKBOOK_KEY, error, WEEKS_PAGE_URL)
    if not (newest := _newest_workbooks(job, links)):
        yield without_newest
    workbooks: list[RemoteFile] = []
    for days in unarchived:
        if not (weeks := _workbooks_of(days, links, job.today)):
            yield NoRecords(_half_year_name(days[0]))
        workbooks += weeks
    by_url = {workbook.url: workbook for workbook in workbooks + newest}
    yield from fetch_each(job.downloader.download, list(by_url.values()))


def _workbook_links(client: Client) -> list[re.Match[str]]:
    page = client.read(WEEKS_PAGE_URL, _MAX_PAGE_BYTES, expects_page=True).decode(errors="replace")
    # The site's firewall sends its "Request Rejected" with status 200.
    if _WORKBOOKS_FOLDER not in page:
        raise BadContentError(f"{GOV_BR} sent another page than its list of weekly prices")
    return list(_WORKBOOK.finditer(page))


def _half_years(since: date, today: date) -> Iterator[_Days]:
    for year in range(max(since.year, _FIRST_YEAR_OF_PRICES), today.year + 1):
        halves = (date(year, 1, 1), date(year, 6, 30)), (date(year, 7, 1), date(year, 12, 31))
        yield from ((first, last) for first, last in halves if since <= last and first <= today)


def _half_year_name(day: date) -> str:
    return f"ca-{day.year}-{1 if day.month <= 6 else 2:02}"


def _half_year_archive(job: FetchJob, first: date, last: date) -> FetchOutcome | None:
    """None until it is published. The older ones are not zipped."""
    key = _half_year_name(first)
    names = [f"{key}.zip", f"{key}.csv"] if last < job.today else []
    files = [
        RemoteFile(
            "prices", key, str(last), f"{_HALF_YEARS}/{name}", name, 4 * MAX_TABLE_BYTES, True
        )
        for name in names
    ]
    held = [file for file in files if job.downloader.held(file)]
    return next(_published(job, held or files), None)


def _workbooks_of(days: _Days, links: list[re.Match[str]], today: date) -> list[RemoteFile]:
    """Oldest first, those whose week has any of these days; of the undated, those of that year."""
    first, last = days
    found = []
    for link in links:
        day, year = _last_day(link["name"]), int(link["year"])
        if day and first <= day <= last + timedelta(days=6):
            workbook = _workbook(link, f"{_WORKBOOK_KEY}-{day}", day)
            found.append(replace(workbook, immutable=True))
        elif not day and year == first.year:
            found.append(_workbook(link, f"{year}-{Path(link['name']).stem}", today))
    return sorted(found, key=lambda workbook: workbook.edition)


def _newest_workbooks(job: FetchJob, links: list[re.Match[str]]) -> list[RemoteFile]:
    """The one with the latest date in its name, and any without a date that may be newer.

    The page lists the weeks in order, so such a one stands at an end of the list.
    """
    dated = {day: link for link in reversed(links) if (day := _last_day(link["name"]))}
    newest = max(dated, default=date.min)
    workbooks = [_workbook(dated[newest], _WORKBOOK_KEY, newest)] if dated else []
    for link in links[:1] + links[-1:]:
        is_recent = int(link["year"]) >= max(newest.year, int(links[0]["year"]))
        if is_recent and not _last_day(link["name"]):
            workbooks.append(_workbook(link, Path(link["name"]).stem, job.today))
    return list({workbook.key: workbook for workbook in workbooks}.values())


def _workbook(link: re.Match[str], key: str, day: date) -> RemoteFile:
    url = f"{_WEEKLY}/{link[0]}"
    return RemoteFile("prices", key, day.isoformat(), url, link["name"], MAX_TABLE_BYTES)


def _last_day(name: str) -> date | None:
    for pattern in _DAYS_IN_NAMES:
        with suppress(ValueError):
            if found := pattern.search(name):
                return date(int(found["year"]), int(found["month"]), int(found["day"]))
    return None
