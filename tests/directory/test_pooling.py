"""Behind PgBouncer in transaction mode, as hosted databases often are."""

import postos
from tests.postgres import transaction_pooling
from tests.samples import rows, write_registry
from tests.site import Site


def test_a_directory_is_built_and_read_through_a_transaction_pool(postgres, tmp_path):
    with transaction_pooling(postgres) as pool:
        site = Site(tmp_path / "workspace", pool.url(postgres.new_database()))
        for day, count in (("2026-01-01", 3), ("2026-01-02", 4)):
            site.run(
                "build", write_registry(tmp_path / f"{day}.csv", rows(count)), "--edition", day
            )
        assert len(site.json("list")) == 4
        assert site.json("near", "--lat", -15.6, "--lon", -56.1) == []
        assert site.json("doctor")["ok"]
        with postos.open(site.root, database_url=site.database_url) as directory:
            # Often enough for the driver to think of preparing the statement.
            assert [len(directory.list()) for _ in range(8)] == [4] * 8
