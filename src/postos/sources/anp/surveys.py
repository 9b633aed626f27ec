"""What ANP's agents collect: pump prices, and fuel-quality samples (PMQC)."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from statistics import median
from typing import NamedTuple

from postos.domain.addresses.municipality import UF_NAMES, bundled_table
from postos.domain.dates import iso_date, last_possible_day, refuse_swapped_dates, swapped
from postos.domain.errors import InputError
from postos.domain.fuels import (
    BOTTLED_GAS,
    FUELS,
    PER_BOTTLE,
    PER_LITRE,
    PER_M3,
    Seller,
    Survey,
    reais,
)
from postos.domain.identity.cnpj import parse_cnpj, without_cpf
from postos.domain.identity.names import loose_names
from postos.domain.inputs import RejectedRow
from postos.domain.policy import is_many
from postos.domain.registry import Assay, PmqcRow
from postos.domain.reports import Progress, no_progress
from postos.domain.text import compact, parse_decimal
from postos.sources.archives import SourceFile
from postos.sources.declaration import join_notes, tidy
from postos.sources.layouts import Layout, Row, Table

_PRICE = "Valor de Venda|Preço de Revenda"
_OF_THE_SELLER = ("Revenda|Razão", "Municipio", "Estado - Sigla|Estado", "Bandeira")
_OPTIONAL = ("Unidade de Medida", "Fantasia", *_OF_THE_SELLER)
PRICES_LAYOUT = Layout(
    "ANP's price survey",
    ("CNPJ da Revenda|CNPJ", "Produto", "Data da Coleta", _PRICE, *_OPTIONAL),
    optional=frozenset(_OPTIONAL),
    ignored=(
        *("Regiao - Sigla", "Nome da Rua|Endereço", "Numero Rua|Número"),
        *("Complemento", "Bairro", "Cep", "Valor de Compra"),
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
_UF_BY_KEY = {compact(key): uf for uf, name in UF_NAMES.items() for key in (uf, name)}
_UNIT_BY_KEY = {"RLITRO": PER_LITRE, "RL": PER_LITRE, "RM3": PER_M3, "R13KG": PER_BOTTLE}
_TWO_LETTERS = re.compile(r"[^\W\d_].*[^\W\d_]")
_PROGRESS_EVERY_ROWS = 20_000
_FIRST_DAY = "2000-01-01"  # the survey is no older
_LAST_YEAR_OF_FOUR_DECIMALS = 2021

# A file that is wrong throughout agrees with itself, so a price must also suit its year. Petrol
# has kept near this trend, and the other fuels near these multiples of it.
_TREND_YEAR, _TREND_MILLIREAIS, _YEARLY_RISE = 2004, 2050, 1.054
_MULTIPLE_OF_PETROL = {
    **dict.fromkeys(("ETANOL", "GNV"), 0.65),
    **dict.fromkeys(("DIESEL S10", "DIESEL S50", "DIESEL S500"), 0.85),
    BOTTLED_GAS: 16,
}
_MAX_TIMES_TREND = 3
"""Under the root of ten, so that a price and its tenth are never both allowed."""

# Real prices lie from 0.70 to 1.56 times their week's median, and ethanol from 0.66 to 1.82.
_TIMES_MEDIAN = dict.fromkeys(FUELS, (0.6, 1.7)) | {"ETANOL": (0.55, 2.0)}
_FEWEST_TO_JUDGE = 5
_MAX_VISITS_IN_A_WEEK = 1.2
"""On average, by station."""
_SATURDAY, _SUNDAY = 5, 6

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
    reader, count = _Reader(source.name, today), 0
    table = Table(source, [PRICES_LAYOUT], encoding)
    for count, row in enumerate(table.rows(), start=1):
        reader.add(row)
        if count % _PROGRESS_EVERY_ROWS == 1:
            progress(f"Reading {source.name}", count, 0)
    if not count:
        raise InputError(f"{source.name} has a header and no rows", "download or save it again")
    progress(f"Reading {source.name}", count, count)
    refuse_swapped_dates([reader.dates_as_written], source.name)
    reader.refuse_swapped_week()
    reader.refuse_loose_cnpjs()
    reader.reject_outliers()
    reader.drop_empty()
    rounded = f"{reader.rounded:,} prices were rounded to three decimals" if reader.rounded else ""
    reader.survey.note = join_notes(table.note, rounded)
    return reader.survey


class _Round(NamedTuple):
    """Where the rows of one fuel and day go."""

    fuel: str
    day: str
    year: int
    millireais_by_cnpj: dict[str, int]
    row_numbers: "array[int]"
    sellers: dict[str, Seller]


class _Reader:
    def __init__(self, file_name: str, today: str) -> None:
        self.survey = Survey()
        self.dates_as_written: set[str] = set()
        self.rounded = 0
        self._file_name, self._last_day = file_name, last_possible_day(today)
        self._named_on: dict[str, str] = {}
        self._row_numbers: dict[tuple[str, str], array[int]] = defaultdict(lambda: array("I"))
        """By day and fuel, in the order of their prices."""
        self._sellers: dict[str, tuple[str, Seller]] = {}
        """The day and seller of each CNPJ's latest row."""
        self._shared_cnpjs: set[str] = set()
        self._rounds: dict[tuple[str, str, str], _Round] = {}

    def add(self, row: Row) -> None:
        cnpj_text, product, written, price, unit, trade_name, name, town, state, brand = row.values
        cnpj = None
        if row.fault:
            self.dates_as_written.add(written)
            return self._reject(row.number, *row.fault, None)
        try:
            cnpj = _cnpj(cnpj_text)
            if (key := (product, unit, written)) not in self._rounds:
                self._rounds[key] = self._begin_round(*key)
            fuel, day, year, by_cnpj, row_numbers, sellers = self._rounds[key]
            millireais, is_rounded = _millireais(price, fuel, year)
        except InputError as error:
            self.dates_as_written.add(written)
            reason = "invalid_field" if cnpj else "invalid_cnpj"
            return self._reject(row.number, reason, str(error), cnpj)
        if (seller := _seller(cnpj, name, town, state, brand)) is not sellers.get(cnpj):
            sellers.setdefault(cnpj, seller)
            self._note_visit(cnpj, (day, seller))
        if cnpj not in by_cnpj:
            by_cnpj[cnpj] = millireais
            row_numbers.append(row.number)
            self.rounded += is_rounded
        elif by_cnpj[cnpj] == millireais:
            self.survey.duplicates += 1
        else:
            detail = f"an earlier row gives {reais(by_cnpj[cnpj])} for {fuel} on {day}"
            return self._reject(row.number, "conflicting_price", detail, cnpj)
        # Agents fill the cell with a dot or a digit where there is no name.
        if trade_name and day > self._named_on.get(cnpj, "") and _TWO_LETTERS.search(trade_name):
            self._named_on[cnpj], self.survey.trade_names[cnpj] = day, without_cpf(tidy(trade_name))
        return None

    def _begin_round(self, product: str, unit: str, date_text: str) -> _Round:
        self.dates_as_written.add(date_text)
        fuel, (day, year) = _fuel(product, unit), _day(date_text, self._last_day)
        by_cnpj = self.survey.prices.setdefault(day, {}).setdefault(fuel, {})
        sellers = self.survey.sellers.setdefault(day, {})
        return _Round(fuel, day, year, by_cnpj, self._row_numbers[day, fuel], sellers)

    def drop_empty(self) -> None:
        """Fuels and days whose every price was rejected, and sellers of whom nothing is said."""
        survey = self.survey
        for day, by_fuel in list(survey.prices.items()):
            survey.prices[day] = {fuel: by_cnpj for fuel, by_cnpj in by_fuel.items() if by_cnpj}
            survey.sellers[day] = {c: s for c, s in survey.sellers[day].items() if any(s[1:])}
        survey.prices = {day: found for day, found in survey.prices.items() if found}
        survey.sellers = {day: found for day, found in survey.sellers.items() if found}

    def _note_visit(self, cnpj: str, visit: tuple[str, Seller]) -> None:
        (earlier_day, earlier), (day, seller) = self._sellers.get(cnpj, visit), visit
        self._sellers[cnpj] = visit
        if earlier != seller and _week(earlier_day) == _week(day):
            names = ((compact(s.legal_name), compact(s.municipality)) for s in (earlier, seller))
            if any(old and new and old != new for old, new in zip(*names, strict=True)):
                self._shared_cnpjs.add(cnpj)

    def refuse_loose_cnpjs(self) -> None:
        """A few stations are renamed within a week; many mean that a column has left its rows."""
        shared, total = len(self._shared_cnpjs), len(self._sellers)
        cause = loose_names(
            (cnpj, seller.legal_name) for cnpj, (_, seller) in self._sellers.items()
        )
        if is_many(shared, total):
            cause = (
                f"{shared:,} of {total:,} CNPJs stand beside several names or towns, so the column "
                "of CNPJs, names or towns was probably sorted alone"
            )
        if cause:
            raise InputError(f"{self._file_name}: {cause}", "give the file as it was downloaded")

    def refuse_swapped_week(self) -> None:
        """No day of a week need be over 12, and then only the survey's habits show the order."""
        written = {text: swapped(text) for text in self.dates_as_written if text}
        days = {iso_date(text): other for text, other in written.items() if other}
        if not days or not all(written.values()):
            return
        if cause := self._sign_of_swapping(days):
            first = min(days)
            raise InputError(
                f"{self._file_name}: its dates seem to be month first, as {days[first]} read as "
                f"{first}, since {cause}",
                "save them as DD/MM/YYYY or YYYY-MM-DD; if they are right, give each day in a file "
                "of its own, as YYYY-MM-DD",
            )

    def _sign_of_swapping(self, days: dict[str, str]) -> str:
        """`days` maps each day as it was read to the day that it would be month first."""
        if max(days.values()) > self._last_day or len(set(map(_week, days.values()))) > 1:
            return ""
        if max(days) > self._last_day:
            return "some would be in the future"
        visited = [set().union(*by_fuel.values()) for by_fuel in self.survey.prices.values()]
        if self.survey.accepted < _FEWEST_TO_JUDGE:
            return ""
        if len(days) > 1:
            # A station's price on the 10th of each month is a history, not a week's round.
            is_a_round = sum(map(len, visited)) <= _MAX_VISITS_IN_A_WEEK * len(self._sellers)
            return "they would make one week, and now lie months apart" if is_a_round else ""
        ((day, other),) = days.items()
        is_off_day = _weekday(day) == _SUNDAY and _weekday(other) < _SATURDAY
        is_iso = day in self.dates_as_written
        return "that is a Sunday, which ANP rarely surveys" if is_off_day and not is_iso else ""

    def reject_outliers(self) -> None:
        prices = self.survey.prices
        weeks: dict[tuple[int, str], list[str]] = defaultdict(list)
        for day, fuel in self._row_numbers:
            weeks[_week(day), fuel].append(day)
        for (_, fuel), days in weeks.items():
            amounts = [amount for day in days for amount in prices[day][fuel].values()]
            if len(amounts) >= _FEWEST_TO_JUDGE:
                usual = round(median(amounts))
                for day in days:
                    self._reject_far_from(usual, day, fuel)

    def _reject_far_from(self, usual: int, day: str, fuel: str) -> None:
        by_fuel = self.survey.prices[day]
        lowest, highest = (times * usual for times in _TIMES_MEDIAN[fuel])
        rows = zip(list(by_fuel[fuel].items()), self._row_numbers[day, fuel], strict=True)
        for (cnpj, amount), number in rows:
            if not lowest <= amount <= highest:
                del by_fuel[fuel][cnpj]
                detail = (
                    f"price {reais(amount)} is {amount / usual:.2f} times {reais(usual)}, the "
                    f"file's median for {fuel} in that week"
                )
                self._reject(number, "invalid_field", detail, cnpj)

    def _reject(self, number: int, reason: str, detail: str, cnpj: str | None) -> None:
        locator = f"{self._file_name}:{number}"
        self.survey.rejected.append(RejectedRow(locator, reason, detail, cnpj))


def _week(day: str) -> int:
    """ANP's weeks run from Sunday to Saturday."""
    return date.fromisoformat(day).toordinal() // 7


def _weekday(day: str) -> int:
    return date.fromisoformat(day).weekday()


# A column has few distinct values. Caching them also lets a million rows share their strings.
_cnpj = lru_cache(maxsize=65_536)(parse_cnpj)


@lru_cache(maxsize=65_536)
def _seller(cnpj: str, name: str, town: str, state: str, brand: str) -> Seller:
    return Seller(cnpj, without_cpf(tidy(name)), tidy(brand), *_town(town, state))


@lru_cache(maxsize=8192)
def _town(name: str, state: str) -> tuple[str, str, str]:
    """IBGE's spelling, code and UF; or as written and without a code, if no one town fits."""
    towns, uf = bundled_table(), _UF_BY_KEY.get(compact(state), "")
    if len(codes := towns.codes(name, uf) if uf else set()) != 1:
        return tidy(name), "", uf
    (code,) = codes
    return towns.name(code) or name, code, uf


def _fuel(product: str, unit: str) -> str:
    if (fuel := _FUEL_BY_KEY.get(compact(product))) is None:
        raise InputError(f"{product[:40]!r} is not a fuel of the survey")
    # ANP's files of 2019 call every unit at the pump a litre, though gas is sold by the m³.
    allowed = (PER_M3, PER_LITRE) if FUELS[fuel].unit == PER_M3 else (FUELS[fuel].unit,)
    if unit and _UNIT_BY_KEY.get(compact(unit)) not in allowed:
        raise InputError(f"{fuel} is priced in {FUELS[fuel].unit}, not in {unit[:40]!r}")
    return fuel


def _day(text: str, last_day: str) -> tuple[str, int]:
    """And its year."""
    day = iso_date(text)
    if day > last_day:
        raise InputError(f"its date, {day}, is in the future")
    if day < _FIRST_DAY:
        raise InputError(f"its date, {day}, precedes the survey" if day else "its date is empty")
    return day, int(day[:4])


@lru_cache(maxsize=32_768)
def _millireais(text: str, fuel: str, year: int) -> tuple[int, bool]:
    """And whether it lost a fourth decimal, which some of ANP's early prices have."""
    amount = parse_decimal(text.upper().removeprefix("R$").strip()) * 10_000
    petrol = _TREND_MILLIREAIS * _YEARLY_RISE ** (year - _TREND_YEAR)
    usual = petrol * _MULTIPLE_OF_PETROL.get(fuel, 1)
    lowest, highest = (round(round(usual * _MAX_TIMES_TREND**power), -1) for power in (-1, 1))
    if not lowest <= amount / 10 <= highest:
        raise InputError(
            f"price {text[:40]!r} is not between {reais(lowest)} and {reais(highest)}, "
            f"as {fuel} of {year} must be",
            "check its decimal comma and its year",
        )
    has_fourth = round(amount) % 10 != 0
    # Binary fractions, in a workbook or a 32-bit column, stray by less than this.
    is_exact = abs(amount - round(amount)) <= (0.2 if fuel == BOTTLED_GAS else 0.02)
    if not is_exact or (has_fourth and year > _LAST_YEAR_OF_FOUR_DECIMALS):
        raise InputError(f"price {text[:40]!r} has more than three decimals, which no pump shows")
    return (round(amount) + 5) // 10, has_fourth


def read_pmqc(source: SourceFile, encoding: str | None) -> Iterator[PmqcRow]:
    table = Table(source, [SAMPLES_LAYOUT], encoding)
    has_assays = "Conforme" in table.positions
    for row in table.rows():
        sample_ref, cnpj, observed_at, latitude, longitude, *of_the_assay = row.values
        product, name, result, unit, conforming = of_the_assay
        assay = Assay(product, name, result, unit, _CONFORMING.get(compact(conforming)))
        yield PmqcRow(
            *(row.locator, source.name, sample_ref, cnpj, observed_at, latitude, longitude),
            row.fault,
            assay if has_assays else None,
        )
