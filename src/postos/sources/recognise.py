"""Tell from its content, never its name, which published format a file is."""

import re

from postos.domain.errors import InputError
from postos.sources import pmqc, registry
from postos.sources.files import SourceFile
from postos.sources.kinds import Kind
from postos.sources.tables import UnknownTableError, open_table

_HEAD_BYTES = 256 * 1024
_JSON = rb"\A(?:\xef\xbb\xbf)?\s*[\[{]"
_FEATURES = rb'(?=.*?"(?:features|FeatureCollection|Feature)")'

# The first signature that a file's head fits decides.
_SIGNATURES = [
    (kind, re.compile(pattern, re.DOTALL))
    for kind, pattern in (
        (Kind.OSM_PBF, rb"\A.{4}\n\tOSMHeader"),
        (Kind.OVERTURE, rb"\APAR1"),
        (Kind.CNEFE_GEOJSON, _JSON + rb'.*?"COD_UNICO_ENDERECO"'),
        (Kind.OSM_GEOJSON, _JSON + _FEATURES + rb'.*?(?:"amenity"|"@id"|overpass)'),
        (Kind.BOUNDARIES, _JSON + _FEATURES),
        (Kind.ANP_API, _JSON + rb'.*?"(?:succeeded|searchPageFilter|razaoSocial)"\s*:'),
        (Kind.LOCALIDADES, _JSON + rb'.*?"(?:municipio-id|microrregiao|regiao-imediata)"'),
        (Kind.CNEFE_CSV, rb"(?i)\A[^\n]*COD_UNICO_ENDERECO"),
        (Kind.RECEITA, rb'\A"\w{8}";"\w{4}";"\d\d";'),
    )
]
# Publishers ship these beside their data; they hold nothing that the data does not.
_COMPANIONS = re.compile(
    rb'\A"\d{4}";"[^";]+"\r?\n'  # Receita's names for its municipality codes
    rb"|" + _JSON + rb'.*?"amostras"',  # the JSON twin of a PMQC month
    re.DOTALL,
)
_WEB_PAGE = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|head|body|\?xml)", re.IGNORECASE)
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def is_companion(source: SourceFile) -> bool:
    return _COMPANIONS.match(source.head(_HEAD_BYTES)) is not None


def recognise(source: SourceFile, encoding: str | None = None) -> Kind:
    head = source.head(_HEAD_BYTES)
    for kind, signature in _SIGNATURES:
        if signature.match(head):
            return kind
    if not head.strip():
        raise InputError(f"{source.name} is empty; download it again")
    if _WEB_PAGE.match(head):
        raise InputError(f"{source.name} is a web page or XML, not data; download the file itself")
    if head.startswith(_OLD_EXCEL):
        raise InputError(f"{source.name} is an old or locked workbook; save it as .xlsx or CSV")
    if re.match(_JSON, head) and head.lstrip()[1:].lstrip()[:1] in b'"{[]}':
        raise UnknownTableError(f"{source.name} is JSON of no layout that postos knows")
    with open_table(source, [*registry.READERS, pmqc.LAYOUT], encoding) as table:
        return Kind.PMQC if table.layout is pmqc.LAYOUT else Kind.REGISTRY
