"""What cannot be derived from the declared fields and filters agrees with them."""

from typing import get_type_hints

import msgspec
import pytest

from postos.directory.queries.conditions import conditions
from postos.domain.filters import FILTERS, FilterKeywords, StationFilter
from postos.domain.station import FIELDS


def test_type_checkers_see_every_filter():
    assert get_type_hints(FilterKeywords) == get_type_hints(StationFilter)


@pytest.mark.parametrize("name", FILTERS)
def test_every_filter_selects(name):
    def as_sql(**values):
        return [str(condition) for condition in conditions(None, StationFilter(**values), ["GNV"])]

    assert as_sql(**{name: FILTERS[name].example}) != as_sql()


def test_every_example_has_its_fields_type():
    for field in (*FIELDS.values(), *FILTERS.values()):
        msgspec.convert(field.example, field.type)
