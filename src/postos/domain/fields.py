"""How a record's fields describe themselves to the store, the exports and the reference."""

from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import msgspec

Kind = Literal["text", "code", "uuid", "date", "number", "decimal", "integer", "boolean", "list"]
"""A code, a UUID and a date are `str` in Python. A code is text that may look like a number."""

_KINDS: dict[type, Kind] = {
    str: "text",
    float: "number",
    Decimal: "decimal",
    int: "integer",
    bool: "boolean",
    tuple: "list",
}


class Field(NamedTuple):
    type: Any
    kind: Kind
    meaning: str
    example: object


def about(meaning: str, example: object, kind: Kind | None = None) -> msgspec.Meta:
    """Give `kind` only where the Python type does not tell it."""
    return msgspec.Meta(description=meaning, examples=[example], extra={"kind": kind})


def described(meaning: str) -> msgspec.Meta:
    """For a field that holds records, whose own fields make its example."""
    return msgspec.Meta(description=meaning)


@cache
def fields_of(record: type[msgspec.Struct]) -> dict[str, Field]:
    """In order, by name. Each must be declared as `Annotated[type, about(...)]`."""
    fields = {}
    for field in msgspec.structs.fields(record):
        declared, meta = get_args(field.type)
        bare = tuple if get_origin(declared) is tuple else (get_args(declared) or [declared])[0]
        kind = meta.extra["kind"] or _KINDS[bare]
        fields[field.name] = Field(declared, kind, meta.description, meta.examples[0])
    return fields


class Attribution(msgspec.Struct, frozen=True):
    family: Annotated[str, about("Which source", "osm")]
    credit: Annotated[
        str, about("The words to show wherever the data is shown", "© OpenStreetMap contributors")
    ]
    license: Annotated[str, about("The licence's short name", "ODbL-1.0")]
    url: Annotated[str, about("Where to read the terms", "https://www.openstreetmap.org/copyright")]
    terms: Annotated[str, about("What the licence asks of you", "Credit the source.")]

    def __str__(self) -> str:
        return f"{self.credit} ({self.license}). {self.terms} {self.url}".rstrip()
