import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from bench.generate.overture import GROUP_ROWS, write_overture
from postos.domain.errors import InputError
from postos.domain.places.evidence import Place
from postos.sources.overture.places import copy_brazil_fuel_rows, read_overture
from tests.evidence.samples import source

LICENSE = "CDLA-Permissive-2.0"
MAINLAND = Place(
    "a", -21.85, -47.48, "Posto Sol", "Shell", "Rua A, 1", "Leme", "13660000", 0.9, "Apache-2.0"
)
NORONHA = Place("b", -3.84, -32.41, license=LICENSE)
LISBON = Place("c", 38.7, -9.1, license=LICENSE)


class CountingFile(io.FileIO):
    bytes_read = 0

    def read(self, size=-1):
        content = super().read(size)
        self.bytes_read += len(content)
        return content


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    path = tmp_path_factory.mktemp("overture") / "places.parquet"
    write_overture(path, [MAINLAND, NORONHA, LISBON], 4 * GROUP_ROWS, seed=1)
    return path


def test_only_row_groups_near_brazil_are_read(world):
    reading = read_overture(source(world), [])
    assert (reading.records, reading.rows_read) == ([MAINLAND, NORONHA], GROUP_ROWS + 3)


def test_boundaries_clip_with_a_margin(world):
    reading = read_overture(source(world), [shapely.box(-48, -22, -47.49, -21).wkb])
    assert reading.records == [MAINLAND]
    assert reading.note == "1 fuel stations lie outside the boundaries given"


def test_the_old_category_column(tmp_path):
    write_overture(tmp_path / "old.parquet", [MAINLAND], 100, seed=1, old_categories=True)
    assert read_overture(source(tmp_path / "old.parquet"), []).records == [MAINLAND]


def test_closed_and_foreign_stations_are_left_out(tmp_path):
    table = {
        "id": ["open", "closed", "foreign"],
        "geometry": [shapely.Point(-54.6, -25.5).wkb] * 3,
        "basic_category": ["gas_station"] * 3,
        "operating_status": ["open", "permanently_closed", None],
        "addresses": [None, [], [{"country": "PY"}]],
    }
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    assert read_overture(source(tmp_path / "a.parquet"), []).records == [
        Place("open", -25.5, -54.6, license=LICENSE)
    ]


def test_a_copy_reads_little_and_keeps_the_layout(world, tmp_path):
    with CountingFile(world) as remote:
        assert copy_brazil_fuel_rows(remote, tmp_path / "fuel.parquet") == 2
    assert remote.bytes_read < world.stat().st_size / 3
    assert pq.read_schema(tmp_path / "fuel.parquet").equals(pq.read_schema(world))
    assert read_overture(source(tmp_path / "fuel.parquet"), []).records == [MAINLAND, NORONHA]


def test_cut_and_unrelated_files_are_refused(world, tmp_path):
    (tmp_path / "cut.parquet").write_bytes(world.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"cut\.parquet is cut"):
        read_overture(source(tmp_path / "cut.parquet"), [])
    pq.write_table(pa.table({"id": [1]}), tmp_path / "other.parquet")
    with pytest.raises(InputError, match=r"other\.parquet lacks"):
        read_overture(source(tmp_path / "other.parquet"), [])
