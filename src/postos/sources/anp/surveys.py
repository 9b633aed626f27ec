"""What ANP's agents collect: pump prices, and fuel-quality samples (PMQC)."""

import re
from collections.abc import Iterator
from functools import lru_cache

from postos.domain.dates import iso_date, last_possible_day, refuse_swapped_dates
from postos.domain.errors import InputError
from postos.domain.fuels import FUELS, PER_BOTTLE, PER_LITRE, PER_M3, Survey, reais
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.inputs import RejectedRow
from postos.domain.registry import Assay, PmqcRow
from postos.domain.reports import Progress, no_progress
from postos.domain.text import compact, parse_decimal
from postos.sources.archives import SourceFile
from postos.sources.declaration import tidy
from postos.sources.layouts import Layout, Row, open_table

_PRICE = "Valor de Venda|Preço de Revenda"
PRICES_LAYOUT = Layout(
    "ANP's price survey",
    ("CNPJ da Revenda|CNPJ", "Produto", "Data da Coleta", _PRICE, "Unidade de Medida", "Fantasia"),
    optional=frozenset({"Unidade de Medida", "Fantasia"}),
    ignored=(
        *("Regiao - Sigla", "Estado - Sigla|Estado", "Municipio", "Revenda|Razão"),
        *("Nome da Rua|Endereço", "Numero Rua|Número", "Complemento", "Bairro", "Cep"),
        *("Valor de Compra", "Bandeira"),
    ),
    telling=("Data da Coleta", *_PRICE.split("|")),
    # Half a year, as ANP publishes it, is about as large as other tables may be.
    size_factor=4,
)
AVERAGES = Layout(
    "ANP's summary of prices",
    ("Preço Médio Revenda", "Número de Postos Pesquisados"),
    telling=("Preço Médio Revenda",),
    refusal=(
        "holds ANP's average prices, which name no station",
        "give the workbook of prices by station (revendas_lpc_...) instead",
    ),
)

_FUEL_BY_KEY = {compact(name): name for name in FUELS} | {
    "GASOLINA": "GASOLINA COMUM",
    "ETANOLHIDRATADO": "ETANOL",
    "DIESEL": "DIESEL S500",
}
_UNIT_BY_KEY = {"RLITRO": PER_LITRE, "RL": PER_LITRE, "RM3": PER_M3, "R13KG": PER_BOTTLE}
_FIRST_DAY = "2000-01-01"  # the survey is no older
# A litre has cost from about R$ 0.60 to R$ 10. Without its comma, 2,9 is above this range.
_AT_THE_PUMP = 400, 20_000
_MILLIREAIS_RANGES = {PER_LITRE: _AT_THE_PUMP, PER_M3: _AT_THE_PUMP, PER_BOTTLE: (15_000, 300_000)}
_TWO_LETTERS = re.compile(r"[^\W\d_].*[^\W\d_]")
_PROGRESS_EVERY_ROWS = 20_000

_OF_THE_ASSAY = ("Produto", "Ensaio", "Resultado", "UnidadeEnsaio", "Conforme")
SAMPLES_LAYOUT = Layout(
    "PMQC",
    ("AmostraId|IdNumeric", "CnpjPosto", "DataColeta", "Latitude", "Longitude", *_OF_THE_ASSAY),
    optional=frozenset(_OF_THE_ASSAY),
    ignored=tuple(
        "GrupoProduto RazaoSocialPosto Distribuidora Endereço Complemento Bairro Município Uf "
        "RegiaoPolitica".split()
    ),
)
_CONFORMING = {
    **dict.fromkeys(("SIM", "S", "TRUE", "VERDADEIRO"), True),
    **dict.fromkeys(("NAO", "N", "FALSE", "FALSO"), False),
}


def read_survey(
    source: SourceFile, encoding: str | None, today: str, progress: Progress = no_progress
) -> Survey:
    reader, count = _Reader(today), 0
    with open_table(source, [PRICES_LAYOUT], encoding) as table:
        for count, row in enumerate(table.rows, start=1):
            reader.add(row)
            if count % _PROGRESS_EVERY_ROWS == 1:
                progress(f"Reading {source.name}", count, 0)
    if not count:
        raise InputError(f"{source.name} has a header and no rows", "download or save it again")
    progress(f"Reading {source.name}", count, count)
    refuse_swapped_dates([reader.dates_as_written], source.name)
    return reader.survey


class _Reader:
    def __init__(self, today: str) -> None:
        self.survey = Survey()
        self.dates_as_written: set[str] = set()
        self._last_day = last_possible_day(today)
        self._named_on: dict[str, str] = {}

    def add(self, row: Row) -> None:
        cnpj_text, product, date_text, price_text, unit, trade_name = row.values
        cnpj = None
        self.dates_as_written.add(date_text)
        if row.fault:
            return self._reject(row, *row.fault, None)
        try:
            cnpj = _cnpj(cnpj_text)
            fuel = _fuel(product, unit)
            day, millireais = _day(date_text, self._last_day), _millireais(price_text, fuel)
        except InputError as error:
            return self._reject(row, "invalid_field" if cnpj else "invalid_cnpj", str(error), cnpj)
        by_cnpj = self.survey.prices.setdefault(day, {}).setdefault(fuel, {})
        if cnpj not in by_cnpj:
            by_cnpj[cnpj] = millireais
        elif by_cnpj[cnpj] == millireais:
            self.survey.duplicates += 1
        else:
            detail = f"an earlier row gives {reais(by_cnpj[cnpj])} for {fuel} on {day}"
            return self._reject(row, "conflicting_price", detail, cnpj)
        if trade_name:
            self._name(cnpj, trade_name, day)
        return None

    def _name(self, cnpj: str, trade_name: str, day: str) -> None:
        # Agents fill the cell with a dot or a digit where there is no name.
        if day > self._named_on.get(cnpj, "") and _TWO_LETTERS.search(trade_name):
            self._named_on[cnpj], self.survey.trade_names[cnpj] = day, tidy(trade_name)

    def _reject(self, row: Row, reason: str, detail: str, cnpj: str | None) -> None:
        self.survey.rejected.append(RejectedRow(row.locator, reason, detail, cnpj))


# A column has few distinct values. Caching them also lets a million rows share their strings.
_cnpj = lru_cache(maxsize=65_536)(parse_cnpj)


@lru_cache(maxsize=256)
def _fuel(product: str, unit: str) -> str:
    if (fuel := _FUEL_BY_KEY.get(compact(product))) is None:
        raise InputError(f"{product[:40]!r} is not a fuel of the survey")
    if unit and _UNIT_BY_KEY.get(compact(unit)) != FUELS[fuel].unit:
        raise InputError(f"{fuel} is priced in {FUELS[fuel].unit}, not in {unit[:40]!r}")
    return fuel


@lru_cache(maxsize=16_384)
def _day(text: str, last_day: str) -> str:
    day = iso_date(text)
    if day > last_day:
        raise InputError(f"its date, {day}, is in the future")
    if day < _FIRST_DAY:
        raise InputError(f"its date, {day}, precedes the survey" if day else "its date is empty")
    return day


@lru_cache(maxsize=32_768)
def _millireais(text: str, fuel: str) -> int:
    amount = parse_decimal(text.upper().removeprefix("R$").strip()) * 1000
    lowest, highest = _MILLIREAIS_RANGES[FUELS[fuel].unit]
    if not lowest <= amount <= highest:
        raise InputError(
            f"price {text[:40]!r} is not between {reais(lowest)} and {reais(highest)}",
            "check that it has kept its decimal comma",
        )
    # Binary fractions, in a workbook or a 32-bit column, stray by less than this.
    if abs(amount - round(amount)) > 0.002:
        raise InputError(f"price {text[:40]!r} has more than three decimals, which no pump shows")
    return round(amount)


def read_pmqc(source: SourceFile, encoding: str | None) -> Iterator[PmqcRow]:
    with open_table(source, [SAMPLES_LAYOUT], encoding) as table:
        has_assays = "Conforme" in table.present
        for locator, values, fault in table.rows:
            sample_ref, cnpj, observed_at, latitude, longitude, *of_the_assay = values
            product, name, result, unit, conforming = of_the_assay
            assay = Assay(product, name, result, unit, _CONFORMING.get(compact(conforming)))
            yield PmqcRow(
                *(locator, source.name, sample_ref, cnpj, observed_at, latitude, longitude),
                fault,
                assay if has_assays else None,
            )
