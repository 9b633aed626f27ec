"""The envelope of an ANP API reply, and whether pages add up to what it promises."""

from collections.abc import Sequence

import msgspec

from postos.fetch.bodies import refuse_web_page
from postos.fetch.errors import BadContentError

MAX_PAGES = 100
_NO_RECORDS_TITLE = "nenhum dado encontrado"


class _Record(msgspec.Struct):
    cnpj: str | int | None = None
    uf: str | None = None


class Paging(msgspec.Struct):
    number: int = msgspec.field(name="numeroPagina")
    page_count: int = msgspec.field(name="totalPagina")
    record_count: int = msgspec.field(name="totalRegistro")


class Page(msgspec.Struct):
    title: str = ""
    succeeded: bool = True
    data: list[_Record] | None = None
    paging: Paging | None = msgspec.field(default=None, name="searchPageFilter")

    @property
    def records(self) -> list[_Record]:
        return self.data or []


def parse_page(body: bytes) -> Page:
    refuse_web_page(body)
    try:
        page = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=Page)
    except (ValueError, RecursionError) as error:
        raise BadContentError(f"the reply is cut or is not the API's JSON ({error})") from error
    has_data = page.succeeded and page.data is not None and (page.paging or not page.data)
    found_nothing = not page.data and page.title.lower().startswith(_NO_RECORDS_TITLE)
    if not (has_data or found_nothing):
        raise BadContentError("the API sent an error instead of data")
    return page


def is_whole(pages: Sequence[Page], uf: str) -> bool:
    """Whether no page is left to ask for. Pages that cannot add up are a BadContentError."""
    if not pages:
        return False
    first, last = pages[0].paging, pages[-1]
    if first is None or not pages[0].records:
        return True
    if first.page_count > MAX_PAGES:
        raise BadContentError(f"the API promises {first.page_count:,} pages, over {MAX_PAGES}")
    if last.records:
        if last.paging != Paging(len(pages), first.page_count, first.record_count):
            raise BadContentError("the API's totals or page numbers changed between pages")
        if not any((record.uf or "").strip().upper() == uf for record in last.records):
            raise BadContentError("the API sent another UF's records")
        if len(pages) < first.page_count:
            return False
    count = sum(len(page.records) for page in pages)
    if count != first.record_count:
        raise BadContentError(f"the API sent {count:,} of {first.record_count:,} records")
    return True
