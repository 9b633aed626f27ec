import zipfile

import pyproj
import pytest
import shapefile
import shapely

from postos.domain.errors import InputError
from postos.sources.ibge.boundaries import read_boundaries, read_boundaries_shapefile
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


@pytest.mark.parametrize(
    "columns",
    [
        {"CD_MUN": TOWN, "CD_CONCURB": "3550308"},
        {"CD_GEOCMU": TOWN, "ID": 1234567},
        {"GEOCODIGO": int(TOWN)},
        {"code_muni": float(TOWN), "code_state": 35.0},
        {"cod_ibge": TOWN[:6]},
        {"Código do Município": TOWN},
    ],
)
def test_the_code_is_found_under_its_usual_names(tmp_path, columns):
    feature = boundary_feature("", square(-50, -20, 1)) | {"properties": columns}
    assert list(read(tmp_path, feature)) == [TOWN]


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"POP": TOWN}, "no 7-digit"), ({"CD_MUN": TOWN, "CD_BAIRRO": "1"}, "neighbourhoods")],
)
def test_a_code_that_is_not_the_features_own_is_refused(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, boundary_feature("", square(-50, -20, 1)) | {"properties": columns})


def write_shapefile(folder, crs="EPSG:4674"):
    """A town with an island and a lake, whose area is 13 square degrees."""
    project = pyproj.Transformer.from_crs("EPSG:4674", crs, always_xy=True).transform
    rings = square(-44, -20, 1), square(-50, -20, 4), square(-49, -19, 2)
    with shapefile.Writer(folder / "mesh", encoding="cp1252") as writer:
        writer.field("NM_MUN", "C")
        writer.field("CD_MUN", "C")
        writer.poly([[project(*corner) for corner in ring] for ring in rings])
        writer.record("São João", TOWN)
    (folder / "mesh.prj").write_text(pyproj.CRS(crs).to_wkt("WKT1_ESRI"))
    return folder / "mesh.shp"


@pytest.mark.parametrize("crs", ["EPSG:4674", "EPSG:31983"])
def test_a_shapefile_gives_degrees(tmp_path, crs):
    shapes = dict(read_boundaries_shapefile(source(write_shapefile(tmp_path, crs))).records)
    assert shapely.from_wkb(shapes[TOWN]).area == pytest.approx(13)


def test_a_shapefile_is_one_input_whether_zipped_or_not(site, tmp_path):
    folder = write_shapefile(tmp_path / "mesh").parent
    (folder / "mesh.shp.xml").write_text("<?xml version='1.0'?><metadata/>")
    with zipfile.ZipFile(tmp_path / "mesh.zip", "w") as archive:
        for part in folder.iterdir():
            archive.write(part, f"SP/{part.name.upper()}")
    for given in (folder, folder / "mesh.shp", tmp_path / "mesh.zip"):
        assert site.run("extract", given, "--json").out.count('"boundaries-shapefile"') == 1
    (folder / "mesh.dbf").unlink()
    with pytest.raises(InputError, match=r"no \.dbf"):
        read_boundaries_shapefile(source(folder / "mesh.shp"))


@pytest.mark.parametrize("suffix", [".shp", ".dbf", ".prj"])
def test_a_cut_shapefile_is_refused(tmp_path, suffix):
    part = write_shapefile(tmp_path).with_suffix(suffix)
    content = part.read_bytes()
    part.with_suffix(".prj").unlink()  # it is slow to look up, and the mesh reads without it
    assert read_boundaries_shapefile(source(part.with_suffix(".shp"))).records
    for size in range(0, len(content) - 1, 13):
        part.write_bytes(content[:size])
        with pytest.raises(InputError, match="mesh"):
            read_boundaries_shapefile(source(part.with_suffix(".shp")))


def test_a_damaged_record_is_an_error_and_not_a_warning(tmp_path):
    path = write_shapefile(tmp_path)
    content = path.read_bytes()
    path.write_bytes(content[:106] + b"\x01" + content[107:])  # the first record's length
    with pytest.raises(InputError, match="damaged shapefile"):
        read_boundaries_shapefile(source(path))
