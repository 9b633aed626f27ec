"""What a summary says of a market, and the cheapest along a trip."""

import json

import postos
from postos.domain.identity.cnpj import with_check_digits
from postos.web.app import create_app
from tests.evidence.samples import boundary_feature
from tests.samples import cnpj, price, row, write_api_page, write_registry, write_survey
from tests.web.serving import hosting

# Due south for 55.6 km, through Cuiabá from km 22 to km 33 of the boundary below.
TRIP = {"type": "LineString", "coordinates": [[-56.1, -15.4], [-56.1, -15.9]]}
CUIABA, SINOP = "5103403", "5107909"


def square(code, west, south, size=0.1):
    corners = [(0, 0), (size, 0), (size, size), (0, size), (0, 0)]
    return boundary_feature(code, [[west + x, south + y] for x, y in corners])


def test_a_summary_gives_the_unbranded_share_concentration_and_the_ethanol_ratio(
    any_site, tmp_path
):
    branch = with_check_digits(f"{cnpj(1)[:8]}0002")
    stations = [row(1, BANDEIRA="RAIZEN"), row(2, CNPJ=branch, BANDEIRA="BANDEIRA BRANCA")]
    stations += [row(3, BANDEIRA="ALE"), row(4, BANDEIRA="ALE"), row(5, BANDEIRA="")]
    prices = [price(1, "4,20", product="ETANOL"), price(3, "6,00", product="GASOLINA")]
    files = write_registry(tmp_path / "r.csv", stations), write_survey(tmp_path / "p.csv", prices)
    any_site.run("build", *files)
    names = "unbranded_share", "company_hhi", "ethanol_petrol_ratio"
    (state,) = any_site.json("summary")
    assert [state[name] for name in names] == [0.25, 40**2 + 3 * 20**2, 0.7]
    ale = any_site.json("summary", "--by", "brand")[0]
    assert [ale[name] for name in names] == [0, 5000, None]
    assert any_site.json("summary", "--cnpj", cnpj(5))[0]["unbranded_share"] is None
    assert "not sales" in any_site.run("summary").out
    any_site.run("summary", "--out", tmp_path / "groups.csv")
    assert (tmp_path / "groups.csv").read_text().splitlines()[1].endswith("0.25,2800.0,0.7")


def test_the_cheapest_along_a_route_and_what_went_unsearched(any_site, tmp_path):
    site, trip = any_site, tmp_path / "trip.geojson"
    trip.write_text(json.dumps(TRIP))
    pinned = [row(n, point=(-15.6 - n / 100, -56.1)) for n in (1, 2, 3)]
    others = [row(4, point=(-15.65, -56.13)), row(5), row(6), row(7, MUNICIPIO="SINOP")]
    amounts = {1: "6,10", 2: "5,90", 4: "5,10", 5: "5,20", 7: "5,30"}
    survey = write_survey(tmp_path / "p.csv", [price(*each) for each in amounts.items()])
    site.run("build", write_api_page(tmp_path / "api.json", pinned + others), survey)

    found = site.json("prices", "--route", trip, "--within", 500)
    assert [(r["cnpj"], round(r["route_km"]), r["distance_m"]) for r in found] == [
        (cnpj(2), 24, 0),
        (cnpj(1), 23, 0),
    ]
    assert site.json("prices", "--route", trip, "--within", 4000)[0]["cnpj"] == cnpj(4)
    notes = site.run("prices", "--route", trip, "--out", tmp_path / "trip.csv").out
    assert "km 23.4 to 27.8, Cuiabá/MT: 1 with" in notes and "Not searched: 1 with" in notes
    assert "route_km" in (tmp_path / "trip.csv").read_text()
    assert "give one" in site.error("prices", "--route", trip, "--bbox", "0,0,1,1", code=2)

    boundaries = [square(CUIABA, -56.15, -15.7), square(SINOP, -55.5, -11.9)]
    path = tmp_path / "boundaries.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": boundaries}))
    site.run("build", path)
    with postos.open(site.root, database_url=site.database_url) as directory:
        assert [r.cnpj for r in directory.prices(route=TRIP, within=500)] == [cnpj(2), cnpj(1)]
        assert directory.unsearched(TRIP, product="gnv").stretches == []
    with site.workspace() as workspace, hosting(create_app(workspace)) as server:
        first = server.json("/v1/prices/along?within=500&limit=1", TRIP)
        second = server.json(f"/v1/prices/along?within=500&after={first['next']}", TRIP)
    assert first["stations"] + second["stations"] == site.json("prices", "--route", trip)
    (stretch,) = first["unsearched"]["stretches"]
    assert 20 < stretch["from_km"] < 22.3 and 33.3 < stretch["to_km"] < 36
    assert (stretch["stations"], first["unsearched"]["unplaced"]) == (1, 0)
