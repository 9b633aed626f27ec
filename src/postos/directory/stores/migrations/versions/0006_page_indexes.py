"""Indexes that let a page of changes, prices, the review queue or a filtered list read little."""

from alembic import op

from postos.directory.stores.migrations import statements

revision = "0006"
down_revision = "0005"

_BOTH = (
    "CREATE UNIQUE INDEX station_versions_by_start ON station_versions (from_generation, cnpj)",
    "CREATE INDEX station_versions_by_end ON station_versions (to_generation, cnpj) "
    "WHERE to_generation IS NOT NULL",
    "CREATE INDEX station_versions_to_review ON station_versions (cnpj) "
    "WHERE review_reasons <> '[]'",
    "CREATE INDEX station_versions_withheld ON station_versions (cnpj) "
    "WHERE reason = 'rule_withheld'",
    "CREATE INDEX reviews_by_action ON reviews (action, cnpj)",
    "CREATE INDEX latest_by_price ON latest_prices (millireais, cnpj, product, collected_on)",
)
_OWN = {
    # Without statistics, SQLite would prefer an index per filter even to the spatial one. So the
    # index that orders the pages holds what filters read, and only a match costs a row.
    "sqlite": (
        "DROP INDEX station_versions_by_cnpj",
        "CREATE INDEX station_versions_by_cnpj ON station_versions (cnpj, from_generation, "
        "to_generation, succeeded_by, in_latest_snapshot, uf, brand_key, location_quality, "
        "location_doubt, latitude, longitude, search_text, products)",
    ),
    "postgresql": (
        "CREATE INDEX station_versions_by_uf ON station_versions (uf, cnpj)",
        "CREATE INDEX station_versions_by_brand ON station_versions (brand_key, cnpj)",
    ),
}


def upgrade() -> None:
    for statement in (*_BOTH, *_OWN[statements.dialect()]):
        op.execute(statement)
