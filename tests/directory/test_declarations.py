"""What cannot be derived from the declared fields and filters agrees with them."""

from typing import get_type_hints

import msgspec

from postos.directory.queries.view import Reader
from postos.domain.filters import FILTERS, FilterKeywords, StationFilter
from postos.domain.station import FIELDS
from tests.reference import ROOT


def test_type_checkers_see_every_filter():
    assert get_type_hints(FilterKeywords) == get_type_hints(StationFilter)


def test_every_filter_selects(site):
    site.run("build", ROOT / "examples")
    with site.workspace() as workspace, Reader(workspace.store).view() as view:

        def as_sql(**values):
            return [str(condition) for condition in view.where(StationFilter(**values))]

        for name, declared in FILTERS.items():
            assert as_sql(**{name: declared.example}) != as_sql(), name


def test_every_example_has_its_fields_type():
    for field in (*FIELDS.values(), *FILTERS.values()):
        msgspec.convert(field.example, field.type)
