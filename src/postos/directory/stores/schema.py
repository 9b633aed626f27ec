"""The tables as queries see them. `migrations/` creates them, with their indexes and guards.

Dates are ISO text, empty when unknown, and JSON is text, so that both stores hold equal values.
"""

from typing import Any

from sqlalchemy import Boolean, Column, Double, Integer, MetaData, Table, Text, Uuid

from postos.domain.station import FIELDS

metadata = MetaData()
_UUID = Text().with_variant(Uuid(as_uuid=False), "postgresql")
_COLUMN_TYPES: dict[str, Any] = {
    "uuid": _UUID,
    "number": Double,
    "integer": Integer,
    "boolean": Boolean,
}

# The error is looked up in `calibrations` by rule, so that a new estimate changes no station.
STORED_FIELDS = tuple(name for name in FIELDS if name != "error_p95_m")


def _columns(kind: Any, names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names.split()]


def _id(name: str = "id") -> Column[int]:
    # Writers hold the store's lock and number rows themselves, which COPY needs.
    return Column(name, Integer, primary_key=True, autoincrement=False)


# Staging: all that `load` may write. A run's row commits with its contents, so it is complete.

runs = Table(
    "runs",
    metadata,
    _id(),
    *_columns(Text, "run_id input_key manifest_sha256 reference source_sha256 edition loaded_at"),
    *_columns(Boolean, "from_api partial"),
    *_columns(Integer, "input accepted duplicates quarantined"),
    # JSON id ranges, so that seeing an unchanged station again costs no row.
    *_columns(Text, "assertion_ids superseded_ids facts_ids stations_by_uf"),
    Column("unstated", Text),
    # Of a run that is no registry snapshot, its rows in the table of its kind.
    Column("row_ids", Text),
)
assertions = Table(
    "assertions",
    metadata,
    _id(),
    *_columns(Text, "cnpj checksum municipality_ibge uf municipality legal_name brand address"),
    *_columns(Text, "complement district postal_code authorization_ref simp_ref"),
    *_columns(Text, "published_at effective_at"),
)
supersessions = Table("supersessions", metadata, _id(), *_columns(Text, "checksum superseded_by"))
facts = Table("facts", metadata, _id(), *_columns(Text, "cnpj checksum facts"))
pmqc_samples = Table(
    "pmqc_samples",
    metadata,
    _id(),
    *_columns(Text, "cnpj checksum sample_ref observed_at"),
    *_columns(Double, "latitude longitude"),
)
pmqc_results = Table(
    "pmqc_results", metadata, _id(), Column("run", Integer), *_columns(Text, "cnpj sample")
)
prices = Table(
    "prices",
    metadata,
    _id(),
    *_columns(Text, "cnpj product collected_on"),
    # Thousandths of a real, since SQLite has no exact decimal.
    Column("millireais", Integer),
)
quarantine = Table(
    "quarantine",
    metadata,
    _id(),
    Column("run", Integer),
    *_columns(Text, "row_locator reason detail cnpj"),
)

# What reconciliation has concluded.

run_outcomes = Table("run_outcomes", metadata, _id("run"), *_columns(Text, "outcome note"))
retractions = Table("retractions", metadata, _id(), *_columns(Text, "input_id reason recorded_at"))
evidence_log = Table("evidence_log", metadata, _id(), Column("entry", Text))
stations = Table(
    "stations",
    metadata,
    Column("station_id", _UUID, primary_key=True, info={"identity": True}),
    Column("cnpj", Text, info={"identity": True}),
    Column("assertion_id", Integer),
    *_columns(Text, "first_seen last_seen"),
    Column("in_latest_snapshot", Boolean),
    *_columns(Text, "successor_cnpj conflict"),
    *_columns(Integer, "points_id products_id trade_name_id"),
    *_columns(Text, "municipality_ibge uf statuses transitions registry_history"),
    Column("removed", Boolean),
)
transitions = Table(
    "transitions",
    metadata,
    _id(),
    *_columns(Text, "cnpj machine state effective_on source reference"),
)
reviews = Table(
    "reviews",
    metadata,
    _id(),
    *_columns(Text, "cnpj action candidate address_key confirmed_by reviewer evidence"),
    *_columns(Text, "crs_operation checksum recorded_at answered"),
)

# What readers see.

counted_rows = Table(
    "counted_rows", metadata, Column("kind", Text, primary_key=True), Column("row_ids", Text)
)
# Of the prices that count, each station's latest of each fuel.
latest_prices = Table(
    "latest_prices",
    metadata,
    Column("id", Integer),
    Column("cnpj", Text, primary_key=True, info={"identity": True}),
    Column("product", Text, primary_key=True, info={"identity": True}),
    Column("collected_on", Text),
    Column("millireais", Integer),
)
generations = Table(
    "generations",
    metadata,
    _id("number"),
    *_columns(Text, "published_at cause editions coverage product_names"),
)
calibrations = Table(
    "calibrations",
    metadata,
    _id(),
    Column("generation", Integer),
    *_columns(Text, "errors accuracy approximate"),
)
head = Table(
    "head",
    metadata,
    _id(),
    *_columns(Integer, "generation revision"),
    Column("pinned", Boolean),
    Column("inputs_digest", Text),
    # Of the runs that `stations` was made of.
    Column("runs_digest", Text),
    Column("settings", Text),
    Column("settings_number", Integer),
    Column("stamp", Text),
    Column("publication_id", Text),
)
station_versions = Table(
    "station_versions",
    metadata,
    _id(),
    # A row belongs to generations from_generation <= n < to_generation.
    *_columns(Integer, "from_generation to_generation"),
    Column("digest", Text),
    *(Column(name, _COLUMN_TYPES.get(FIELDS[name].kind, Text)) for name in STORED_FIELDS),
    *_columns(Text, "candidates review_reasons brand_key search_text"),
    # The point on the unit sphere: distances sort by plain arithmetic, alike in both stores.
    *_columns(Double, "x y z"),
    info={"queried": True},
)
