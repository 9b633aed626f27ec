import pytest
import shapely

from postos.domain.errors import InputError
from postos.sources.ibge.boundaries import read_boundaries
from tests.evidence.samples import TOWN, boundary_feature, source, square, write_features
from tests.reference import real_data


def read(tmp_path, *features):
    return dict(read_boundaries(source(write_features(tmp_path / "a.json", features))).records)


def test_real_boundaries_are_valid_and_keep_their_mainland():
    shapes = dict(read_boundaries(source(real_data("rj/boundaries.geojson"))).records)
    assert len(shapes) == 92
    assert shapely.is_valid(shapely.from_wkb(list(shapes.values()))).all()
    assert shapely.from_wkb(shapes["3304557"]).contains(shapely.Point(-43.23, -22.91))


def test_an_extra_ring_is_a_hole_inside_and_land_outside(tmp_path):
    island, mainland, lake = square(-40, -20, 1), square(-50, -20, 4), square(-49, -19, 2)
    shapes = read(tmp_path, boundary_feature(TOWN, island, mainland, lake))
    assert shapely.from_wkb(shapes[TOWN]).area == 1 + 16 - 4


def test_a_ring_that_crosses_itself_is_repaired(tmp_path):
    bow_tie = [[-50, -20], [-48, -18], [-48, -20], [-50, -18], [-50, -20]]
    shape = shapely.from_wkb(read(tmp_path, boundary_feature(int(TOWN), bow_tie))[TOWN])
    assert (shape.is_valid, shape.area) == (True, 2)


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (boundary_feature("35", square(-50, -20, 1)), "no 7-digit IBGE code"),
        (boundary_feature(TOWN, square(330_000, 7_390_000, 1000)), "not longitude and latitude"),
        (boundary_feature(TOWN, square(-20, -50, 1)), "not longitude and latitude"),
        (boundary_feature(TOWN, [[], [], []]), "not longitude and latitude"),
        (boundary_feature(TOWN), "have no area"),
    ],
)
def test_what_is_not_a_municipal_mesh_is_refused(tmp_path, feature, message):
    with pytest.raises(InputError, match=rf"a\.json.*{message}"):
        read(tmp_path, feature)
