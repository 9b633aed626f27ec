"""IBGE's list of municipalities, their boundaries, and the addresses of the 2022 census."""

from collections.abc import Iterator

from postos.domain.addresses.municipality import UF_CODES
from postos.domain.policy import GIB, MIB
from postos.fetch.download import RemoteFile
from postos.fetch.publishers.job import FetchJob, FetchOutcome, fetch_each
from postos.fetch.transport.origins import IBGE_API, IBGE_FILES

MUNICIPALITIES_URL = f"https://{IBGE_API}/api/v1/localidades/municipios"
BOUNDARIES_URL = (
    f"https://{IBGE_API}/api/v4/malhas/paises/BR"
    "?formato=application/vnd.geo%2Bjson&intrarregiao=municipio&qualidade=minima"
)
CNEFE_FOLDER_URL = (
    f"https://{IBGE_FILES}/Cadastro_Nacional_de_Enderecos_para_Fins_Estatisticos/"
    "Censo_Demografico_2022/Arquivos_CNEFE/CSV/UF/"
)


def fetch_municipalities(job: FetchJob) -> Iterator[FetchOutcome]:
    remote = job.daily("municipalities", MUNICIPALITIES_URL, "municipios.json", 16 * MIB)
    yield job.downloader.download(remote)


def fetch_boundaries(job: FetchJob) -> Iterator[FetchOutcome]:
    remote = job.daily("boundaries", BOUNDARIES_URL, "malha-municipal.geojson", 256 * MIB)
    yield job.downloader.download(remote)


def fetch_cnefe(job: FetchJob) -> Iterator[FetchOutcome]:
    return fetch_each(job.downloader.download, [_cnefe_archive(uf) for uf in job.ufs])


def _cnefe_archive(uf: str) -> RemoteFile:
    name = f"{UF_CODES[uf]}_{uf}.zip"
    return RemoteFile("cnefe", uf, "2022", CNEFE_FOLDER_URL + name, name, 4 * GIB, immutable=True)
