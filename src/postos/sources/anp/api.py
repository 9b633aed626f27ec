"""Replies of ANP's reseller API. Free-text remarks can name people, so they are never read."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from postos.domain.errors import InputError
from postos.domain.places.evidence import AnpPoint
from postos.domain.policy import MAX_API_PAGE_BYTES
from postos.domain.registry import ApiPage, ApiPaging, ApiStation, Facts, Fault, RegistryRow
from postos.domain.station import Product
from postos.sources.anp.registry import optional_date, parse_product, read_point, sorted_products
from postos.sources.archives import SourceFile
from postos.sources.tables import cell_text, text_fault

_Value = str | float | None


class _Product(msgspec.Struct, frozen=True, gc=False):
    produto: str | None = None
    tancagem: _Value = None
    nozzles: _Value = msgspec.field(default=None, name="qtdeBicos")


class _Record(msgspec.Struct, gc=False, rename="camel"):
    cnpj: _Value
    uf: str | None
    municipio: str | None
    razao_social: _Value
    endereco: _Value
    simp: _Value = msgspec.field(default=None, name="codigoSIMP")
    autorizacao: _Value = None
    data_publicacao: _Value = None
    complemento: _Value = None
    bairro: _Value = None
    cep: _Value = None
    distribuidora: _Value = None
    data_vinculacao: _Value = None
    produtos: list[_Product] | None = None
    latitude: _Value = None
    longitude: _Value = None
    srid: _Value = None
    src: _Value = None
    validacao: _Value = None
    data_obtencao: _Value = None
    origem_informacao: _Value = None


class _Reply(msgspec.Struct):
    data: list[_Record] | None = None


class PageSet(NamedTuple):
    """Pages that make one snapshot. A partial one only adds and updates."""

    pages: list[SourceFile]
    partial: bool
    note: str = ""


class Page(NamedTuple):
    source: SourceFile
    paging: ApiPaging | None
    stations: list[ApiStation]


def survey_page(source: SourceFile) -> Page:
    page = source.read_json(ApiPage, MAX_API_PAGE_BYTES)
    if page.is_error:
        raise InputError(
            f"{source.name} is an error reply of ANP's API, not data", "fetch it again"
        )
    return Page(source, page.paging, page.records)


def group_pages(pages: Sequence[Page]) -> list[PageSet]:
    """Whole UFs share a snapshot; incomplete and targeted replies share a partial one."""
    whole: list[tuple[set[str | None], list[SourceFile]]] = []
    partial: list[SourceFile] = []
    held = announced = 0
    for query in _queries(pages):
        sources = [page.source for page in query if page.stations]
        if not _covers_whole_ufs(query):
            partial += sources
            count = sum(len(page.stations) for page in query)
            held += count
            announced += max(count, query[0].paging.record_count if query[0].paging else 0)
            continue
        ufs = {station.uf for page in query for station in page.stations}
        # A UF given twice is two editions of it.
        if not whole or whole[-1][0] & ufs:
            whole.append((set(), []))
        whole[-1][0].update(ufs)
        whole[-1][1].extend(sources)
    sets = [PageSet(sources, partial=False) for _, sources in whole]
    cause = (
        f"the reply holds {held:,} of its {announced:,} records"
        if held < announced
        else "the reply is not known to hold a whole UF"
    )
    note = f"{cause}, so it only adds and updates"
    return [*sets, PageSet(partial, partial=True, note=note)] if partial else sets


def read_rows(source: SourceFile) -> Iterator[RegistryRow]:
    records = source.read_json(_Reply, MAX_API_PAGE_BYTES).data or []
    for number, record in enumerate(records, start=1):
        fields = (
            record.simp, record.autorizacao, record.data_publicacao, record.razao_social,
            record.cnpj, record.endereco, record.complemento, record.bairro, record.cep,
            record.uf, record.municipio, record.distribuidora, record.data_vinculacao,
        )  # fmt: skip
        values = list(map(_text, fields))
        row = RegistryRow(f"{source.name}:{number}", *values)  # type: ignore[arg-type]
        names = [product.produto or "" for product in record.produtos or ()]
        row.fault = text_fault("".join(values + names))
        try:
            row.facts = _facts(record)
        except InputError as error:
            row.fault = row.fault or Fault("invalid_field", str(error))
        yield row


def _queries(pages: Sequence[Page]) -> Iterator[list[Page]]:
    """The pages of each query. A reply does not name its query, but does state its total."""
    by_total: dict[int, list[Page]] = defaultdict(list)
    for page in pages:
        if page.paging is None or page.paging.page_count <= 1:
            yield [page]
        elif page.stations:
            by_total[page.paging.record_count].append(page)
    for total, same_total in by_total.items():
        # More records than the total mean that two UFs happen to share it.
        is_shared = sum(len(page.stations) for page in same_total) > total
        by_uf: dict[str | None, list[Page]] = defaultdict(list)
        for page in same_total:
            by_uf[page.stations[0].uf if is_shared else None].append(page)
        yield from by_uf.values()


def _covers_whole_ufs(query: list[Page]) -> bool:
    paging = query[0].paging
    stations = [station for page in query for station in page.stations]
    numbers = sorted(page.paging.number for page in query if page.paging)
    if paging is None or len(numbers) != paging.page_count:
        return False
    if numbers != list(range(1, len(numbers) + 1)) or len(stations) != paging.record_count:
        return False
    # Records that shift between pages mid-harvest repeat one CNPJ and lose another.
    if len(query) > 1 and len({station.cnpj for station in stations}) != len(stations):
        return False
    # A reply does not repeat its query. Only the Federal District is a UF of one municipality.
    towns = {(station.uf, station.municipio) for station in stations}
    return len(towns) > 1 or (len(stations) > 1 and stations[0].uf == "DF")


def _facts(record: _Record) -> Facts:
    if record.produtos is None:
        return Facts(_points(record))
    products = {_product(product) for product in record.produtos if product.produto}
    return Facts(_points(record), sorted_products(products))


@lru_cache(maxsize=8192)
def _product(product: _Product) -> Product:
    return parse_product(_text(product.produto), _text(product.tancagem), _text(product.nozzles))


def _points(record: _Record) -> tuple[AnpPoint, ...]:
    latitude, longitude = _text(record.latitude), _text(record.longitude)
    if not latitude and not longitude:
        return ()
    point = AnpPoint(
        *read_point(latitude, longitude),
        source="anp-revendedores-api",
        srid=_text(record.srid),
        crs_name=_text(record.src),
        observed_at=optional_date(_text(record.data_obtencao)),
        origin=_text(record.origem_informacao),
        validation=_text(record.validacao),
    )
    return (point,)


def _text(value: _Value) -> str:
    if type(value) is str:
        return unicodedata.normalize("NFC", value.strip())
    return "" if value is None else cell_text(value)
