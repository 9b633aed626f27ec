"""Judge a new price file: one that is broken or implausible is kept from readers until accepted."""

from dataclasses import dataclass, field
from datetime import date

from sqlalchemy import Connection

from postos.directory.inputs import prices, runs
from postos.directory.inputs.holds import too_many_quarantined
from postos.directory.inputs.prices import StoredPrice
from postos.directory.inputs.runs import Run
from postos.domain import policy
from postos.domain.prices import reais

# Fewer prices could all be whole, or all be of one day of the month, by chance.
_MIN_TELLING_PRICES = 20
# Well above a sharp national rise, and well below a slipped comma or a doubled column.
_MAX_RATIO, _COMPARED_WITHIN_DAYS = 1.5, 60


def judge_prices(connection: Connection, run: Run, is_accepted: bool) -> bool:
    """Apply or hold the file. True if it is applied."""
    reason = "" if is_accepted else _hold_reason(connection, run)
    runs.record_outcome(connection, run, "held" if reason else "applied", reason)
    prices.refresh_latest(connection)
    return not reason


@dataclass
class _Traits:
    """What one pass over a file's prices finds."""

    days: set[str] = field(default_factory=set)
    has_centavos: bool = False
    compared: int = 0
    leaps: int = 0
    first_leap: str = ""

    def add(self, price: StoredPrice, latest: StoredPrice | None) -> None:
        self.days.add(price.collected_on)
        self.has_centavos = self.has_centavos or price.millireais % 1000 != 0
        if latest is None or latest.id == price.id or _are_far_apart(price, latest):
            return
        self.compared += 1
        if not 1 / _MAX_RATIO <= price.millireais / latest.millireais <= _MAX_RATIO:
            self.leaps += 1
            self.first_leap = self.first_leap or (
                f"{price.product} at {price.cnpj}, {reais(price.millireais)} against "
                f"{reais(latest.millireais)}"
            )


def _are_far_apart(one: StoredPrice, other: StoredPrice) -> bool:
    gap = date.fromisoformat(one.collected_on) - date.fromisoformat(other.collected_on)
    return abs(gap.days) > _COMPARED_WITHIN_DAYS


def _hold_reason(connection: Connection, run: Run) -> str:
    if reason := too_many_quarantined(connection, run):
        return reason
    traits, latest = _Traits(), prices.read_latest(connection)
    for price in prices.stored_prices(connection, prices.stated_by(connection, [run])):
        traits.add(price, latest.get((price.cnpj, price.product)))
    if run.accepted >= _MIN_TELLING_PRICES and not traits.has_centavos:
        return "every price is a whole number of reais; a spreadsheet has probably rounded them"
    if run.accepted >= _MIN_TELLING_PRICES and _is_a_swapped_week(traits.days):
        return (
            f"its dates run from {min(traits.days)} to {max(traits.days)}, all on one day of the "
            "month; day and month have probably been swapped"
        )
    if (
        traits.leaps >= policy.MIN_STATIONS_TO_HOLD
        and traits.leaps > policy.MAX_HARMED_SHARE * traits.compared
    ):
        return (
            f"{traits.leaps:,} of {traits.compared:,} prices are over {_MAX_RATIO} times higher or "
            f"lower than the station's latest (such as {traits.first_leap}); a decimal comma has "
            "probably moved, or a column was sorted alone"
        )
    return ""


def _is_a_swapped_week(days: set[str]) -> bool:
    """8 to 12 June, written month first, reads as the 6th of August to December."""
    dates = [date.fromisoformat(day) for day in days]
    months = [each.month for each in dates]
    is_one_day = len({(each.year, each.day) for each in dates}) == 1 and dates[0].day <= 12
    return is_one_day and len(dates) > 1 and max(months) - min(months) < 7
