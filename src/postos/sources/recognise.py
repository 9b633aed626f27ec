"""Tell from its content, never its name, which published format a file is."""

import re

from postos.domain.errors import InputError, UnknownFormatError
from postos.sources.anp import pmqc, registry
from postos.sources.archives.files import OLD_OFFICE_MAGIC, SourceFile
from postos.sources.kinds import Kind
from postos.sources.tabular.layouts import open_table

_HEAD_BYTES = 256 * 1024
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[\[\]{])')

# In each table the first entry that a file's head fits decides.
_OPENINGS = {
    Kind.OSM_PBF: re.compile(rb".{4}\n\tOSMHeader", re.DOTALL),
    Kind.OVERTURE: re.compile(rb"PAR1"),
    Kind.RECEITA: re.compile(rb'"\w{8}";"\w{4}";"\d\d";'),
    Kind.CNEFE_CSV: re.compile(rb"[^\n{]{0,2000}COD_UNICO_ENDERECO", re.IGNORECASE),
}
_JSON_MARKS = {
    Kind.ANP_API: (b'"succeeded"', b'"searchPageFilter"', b'"razaoSocial"'),
    Kind.CNEFE_GEOJSON: (b'"COD_UNICO_ENDERECO"',),
    Kind.OSM_GEOJSON: (b'"amenity"', b'"@id"', b"overpass"),
    Kind.BOUNDARIES: (b'"features"', b'"FeatureCollection"', b'"Feature"'),
    Kind.LOCALIDADES: (b'"municipio-id"', b'"microrregiao"', b'"regiao-imediata"'),
}
_RECEITA_TOWN_NAMES = re.compile(rb'"\d{4}";"[^";]+"\r?\n')
_WEB_PAGE = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|head|body|\?xml)", re.IGNORECASE)


def is_companion(source: SourceFile) -> bool:
    """Whether this is a file that publishers ship beside their data, and that adds nothing."""
    head = source.head(_HEAD_BYTES)
    is_pmqc_twin = _JSON.match(head) is not None and b'"amostras"' in head
    return is_pmqc_twin or _RECEITA_TOWN_NAMES.match(head) is not None


def recognise(source: SourceFile, encoding: str | None = None) -> Kind:
    head = source.head(_HEAD_BYTES)
    if _JSON.match(head):
        return _json_kind(head, source.name)
    for kind, opening in _OPENINGS.items():
        if opening.match(head):
            return kind
    if not head.strip():
        raise UnknownFormatError(f"{source.name} is empty; download it again")
    if _WEB_PAGE.match(head):
        raise InputError(f"{source.name} is a web page or XML, not data; download the file itself")
    if head.startswith(OLD_OFFICE_MAGIC):
        raise InputError(f"{source.name} is an old or locked workbook; save it as .xlsx or CSV")
    with open_table(source, [*registry.LAYOUTS, pmqc.LAYOUT], encoding) as table:
        return Kind.PMQC if table.layout is pmqc.LAYOUT else Kind.REGISTRY


def _json_kind(head: bytes, file_name: str) -> Kind:
    for kind, marks in _JSON_MARKS.items():
        if any(mark in head for mark in marks):
            return kind
    raise UnknownFormatError(f"{file_name} is JSON of no layout that postos knows")
