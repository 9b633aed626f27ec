"""The values that the registry's layouts share: a row's columns, a product and a point."""

from collections.abc import Iterable
from functools import lru_cache

from postos.domain.errors import InputError
from postos.domain.numbers import parse_decimal, parse_degrees
from postos.domain.registry import RegistryRow
from postos.domain.station import Product
from postos.sources.tabular.layouts import Row


def registry_row(row: Row) -> RegistryRow:
    """For any layout that starts with the open data's 13 columns, in their order."""
    return RegistryRow(row.locator, *row.values[:13], fault=row.fault)  # type: ignore[arg-type, misc]


@lru_cache(maxsize=8192)
def parse_product(name: str, tank_m3: str, nozzles: str) -> Product:
    try:
        tank = parse_decimal(tank_m3) if tank_m3 else None
        count = parse_decimal(nozzles) if nozzles else None
    except InputError as error:
        raise InputError(f"tank or nozzles of {name[:40]!r}: {error}") from error
    if count is not None and not count.is_integer():
        raise InputError(f"nozzles of {name[:40]!r}: {nozzles!r} is not a whole number")
    return Product(
        " ".join(name.replace("–", "-").split()), tank, None if count is None else int(count)
    )


def sorted_products(products: Iterable[Product]) -> tuple[Product, ...]:
    return tuple(sorted(products, key=lambda p: (p.name, p.tank_m3 or -1, p.nozzles or -1)))


def read_point(latitude: str, longitude: str) -> tuple[float | None, float | None]:
    """An unreadable point costs the station its pin, with that reason, but not its row."""
    try:
        return parse_degrees(latitude), parse_degrees(longitude)
    except InputError:
        return None, None
