"""The tables as queries see them. `migrations/` creates them, with their indexes and guards.

Dates are ISO text, empty when unknown, and JSON is text, so that both stores hold equal values.
"""

from typing import Any

from sqlalchemy import Boolean, Column, Double, Integer, LargeBinary, MetaData, Table, Text, Uuid

from postos.domain.fuels import Seller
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


def _observations(name: str, *columns: Column[Any]) -> Table:
    # A row that says otherwise than an earlier one of the same observation names the first.
    disputes = Column("disputes", Integer)
    return Table(name, metadata, _id(), *_columns(Text, "cnpj collected_on"), *columns, disputes)


# What the directory was given.
inputs = Table(
    "inputs",
    metadata,
    _id(),
    *_columns(Text, "input_id run_id kind file sha256 edition given_at"),
    Column("partial", Boolean),
    *_columns(Integer, "accepted duplicates quarantined"),
    # `row_ids` has id ranges by table, so that seeing an unchanged row again costs no row.
    *_columns(Text, "details row_ids state note"),
)
retractions = Table("retractions", metadata, _id(), *_columns(Text, "input_id reason recorded_at"))
assertions = Table(
    "assertions",
    metadata,
    _id(),
    *_columns(Text, "cnpj checksum municipality_ibge uf municipality legal_name brand address"),
    *_columns(Text, "complement district postal_code authorization_ref simp_ref"),
    *_columns(Text, "authorized_on brand_since"),
)
supersessions = Table("supersessions", metadata, _id(), *_columns(Text, "checksum superseded_by"))
facts = Table("facts", metadata, _id(), *_columns(Text, "cnpj checksum facts"))
# Only saves time: the source rows that need not be checked again.
row_digests = Table(
    "row_digests",
    metadata,
    _id(),
    Column("policy", Text),
    Column("digest", LargeBinary),
    Column("cnpj", Text),
    *_columns(Integer, "assertion_id facts_id"),
)
# Thousandths of a real, since SQLite has no exact decimal.
price_observations = _observations(
    "price_observations", Column("product", Text), Column("millireais", Integer)
)
# Each way in which the survey has described a CNPJ, and which of them it gave on a day.
sellers = Table("sellers", metadata, _id(), *_columns(Text, " ".join(Seller._fields)))
survey_visits = _observations("survey_visits", Column("seller_id", Integer))
inspections = _observations("inspections", *_columns(Text, "document_ref procedure results"))
pmqc_samples = _observations(
    "pmqc_samples", *_columns(Text, "checksum sample_ref"), *_columns(Double, "latitude longitude")
)
pmqc_results = _observations("pmqc_results", *_columns(Text, "sample_ref product sample"))
kept_rows = Table(
    "kept_rows",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("content", LargeBinary),
    info={"rows_at_once": 1},
)
quarantine = Table(
    "quarantine",
    metadata,
    _id(),
    Column("input", Integer),
    *_columns(Text, "row_locator reason detail cnpj"),
)

# What reconciliation has concluded.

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

generation_rows = Table(
    "generation_rows",
    metadata,
    _id(),
    Column("table_name", Text),
    # These rows of that table count in the generations from_generation <= n < to_generation.
    *_columns(Integer, "first_id last_id from_generation to_generation"),
)
# In the generation that readers see, each station's latest of each fuel.
latest_prices = Table(
    "latest_prices",
    metadata,
    Column("id", Integer),
    Column("cnpj", Text, primary_key=True, info={"identity": True}),
    Column("collected_on", Text),
    Column("product", Text, primary_key=True, info={"identity": True}),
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
    Column("generation", Integer),
    Column("pinned", Boolean),
    *_columns(Text, "fingerprint settings"),
)
station_versions = Table(
    "station_versions",
    metadata,
    _id(),
    # A row belongs to generations from_generation <= n < to_generation.
    *_columns(Integer, "from_generation to_generation"),
    *(Column(name, _COLUMN_TYPES.get(FIELDS[name].kind, Text)) for name in STORED_FIELDS),
    *_columns(Text, "candidates review_reasons brand_key"),
    # The point on the unit sphere: distances sort by plain arithmetic, alike in both stores.
    *_columns(Double, "x y z"),
    info={"queried": True},
)
