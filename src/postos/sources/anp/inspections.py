"""ANP's table of inspections. Some rows are of people, and nothing of those is kept or quoted."""

import csv
import re
from functools import lru_cache
from typing import TextIO

from postos.domain.dates import iso_date, refuse_future, refuse_swapped_dates
from postos.domain.errors import InputError
from postos.domain.identity.cnpj import cnpj_or_none, is_cpf, without_cpf
from postos.domain.inputs import RejectedRow
from postos.domain.inspections import InspectionFile
from postos.domain.text import compact, plain_digits
from postos.sources.archives import SourceFile
from postos.sources.declaration import tidy
from postos.sources.layouts import Layout, Table

_OPTIONAL = ("Agente Econômico", "Segmento Fiscalizado")
_OF_THE_DOCUMENT = ("DATA DO DF", "Número do Documento", "Procedimento de Fiscalização")
LAYOUT = Layout(
    "ANP's inspections",
    ("CNPJ/CPF", *_OPTIONAL, *_OF_THE_DOCUMENT, "Resultado"),
    optional=frozenset(_OPTIONAL),
    ignored=("UF", "Município", "Bairro", "ENDEREÇO"),
    telling=("DATA DO DF", "Procedimento de Fiscalização"),
)
# Older rows may name no segment.
_SEGMENTS = ("REVENDADECOMBUSTIVEIS", "")
_CPF_DIGITS = 11
_MASK = re.compile(r"[-./'\s]")


def read_inspections(source: SourceFile, encoding: str | None, today: str) -> InspectionFile:
    table = Table(source, [LAYOUT], encoding)
    found, dates = InspectionFile(note=table.note), set[str]()
    for row in table.rows():
        number, name, segment, day, document, procedure, result = row.values
        dates.add(day)
        is_company = not _is_no_company(number, name)
        if not row.fault and not (is_company and compact(segment) in _SEGMENTS):
            found.passed_over += 1
            continue
        cnpj = cnpj_or_none(number) if is_company else None
        if row.fault or not cnpj:
            # The number is not quoted, since it may be a mistyped CPF.
            reason, detail = row.fault or ("invalid_cnpj", "its CNPJ is not valid")
            found.rejected.append(RejectedRow(row.locator, reason, detail, cnpj))
            continue
        try:
            key = cnpj, _day(day, today), _words(plain_digits(document)), _words(procedure)
            if not procedure:
                raise InputError("its procedure is empty")
        except InputError as error:
            detail = _words(str(error))
            found.rejected.append(RejectedRow(row.locator, "invalid_field", detail, cnpj))
            continue
        results = found.results.setdefault(key, set())
        found.duplicates += _words(result) in results
        results.add(_words(result))
    if not dates:
        raise InputError(f"{source.name} has a header and no rows", "download or save it again")
    refuse_swapped_dates([dates], source.name)
    return found


def copy_without_people(source: SourceFile, out: TextIO) -> None:
    """As CSV that `read_inspections` reads alike, with only the columns that it needs."""
    writer = csv.writer(out)
    writer.writerow(LAYOUT.columns)
    for row in Table(source, [LAYOUT]).rows():
        number, name, *rest = row.values
        if _is_no_company(number, name):
            number, name = "0", ""
        else:
            number = (not row.fault and cnpj_or_none(number)) or "not valid"
        writer.writerow([number, *map(_words, (name, *rest))])


def _is_no_company(number: str, name: str) -> bool:
    """A person, or nobody. One CPF in a hundred would pass for a CNPJ that lost its zeros."""
    digits = _MASK.sub("", plain_digits(number))
    if len(digits) <= _CPF_DIGITS and (digits.isdigit() or not digits):
        return not name or is_cpf(digits.zfill(_CPF_DIGITS)) or not cnpj_or_none(number)
    return not name and digits.startswith("000") and is_cpf(digits[3:])


@lru_cache(maxsize=16_384)
def _day(text: str, today: str) -> str:
    if not (day := iso_date(text)):
        raise InputError("its date is empty")
    refuse_future(day, today, "its date")
    return day


@lru_cache(maxsize=4096)
def _words(text: str) -> str:
    return without_cpf(tidy(text))
