"""ANP's open-data files: the daily registry and the PMQC archives."""

from collections.abc import Iterator

from postos.domain.policy import GIB, MAX_TABLE_BYTES
from postos.fetch.cache.download import RemoteFile
from postos.fetch.errors import FetchError, StatusError
from postos.fetch.publishers.job import Failed, FetchJob, FetchOutcome, download_each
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
