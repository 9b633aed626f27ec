"""IBGE's Localidades reply, nested or flat: the official list of municipalities."""

import msgspec

from postos.domain.addresses.municipality import UF_CODES, Municipality
from postos.domain.errors import InputError
from postos.domain.policy import MIB
from postos.sources.archives import SourceFile

MAX_BYTES = 16 * MIB
_UF_BY_CODE = {code: uf for uf, code in UF_CODES.items()}


class _Entry(msgspec.Struct):
    id: int = 0
    nome: str = ""
    flat_id: int = msgspec.field(default=0, name="municipio-id")
    flat_name: str = msgspec.field(default="", name="municipio-nome")


def read_localidades(source: SourceFile) -> list[Municipality]:
    municipalities = []
    for entry in source.read_json(list[_Entry], MAX_BYTES):
        code, name = str(entry.id or entry.flat_id), entry.nome or entry.flat_name
        # The code names the UF; the reply's own path to it is null for a new municipality.
        if len(code) != 7 or code[:2] not in _UF_BY_CODE or not name:
            raise InputError(f"{source.name}: entry {code} is not an IBGE municipality")
        municipalities.append(Municipality(_UF_BY_CODE[code[:2]], code, (name,)))
    return municipalities
