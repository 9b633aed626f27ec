"""Prices and samples over HTTP, and cached answers that notice them."""

from postos.web.app import create_app
from tests.directory.test_prices import HERE, build_town
from tests.samples import cnpj, price, write_assays, write_survey
from tests.web.serving import hosting


def test_new_prices_end_cached_answers(site, tmp_path):
    build_town(site, tmp_path)
    survey = write_survey(tmp_path / "survey.csv", [price(1, "6,10"), price(2), price(5)])
    assays = write_assays(tmp_path / "pmqc.csv", [(1, "7", "2024-04-02", "Cor", "Azul", "Não")])
    nearby, detail = "/v1/prices?lat=-15.6&lon=-56.1&product=s10", f"/v1/stations/{cnpj(1)}"
    with site.workspace() as workspace, hosting(create_app(workspace)) as server:

        def after(*command):
            held = {"If-None-Match": server.request(detail).headers["ETag"]}
            site.run(*command)
            return server.request(detail, headers=held)

        assert '"price":6.10,"unit":"R$ / litro"' in after("build", survey).text
        assert after("build", survey).status_code == 304
        assert after("build", assays).json()["samples"][0]["conforming"] is False

        first = server.json(f"{nearby}&limit=1")
        second = server.json(f"{nearby}&limit=1&after={first['next']}")
        assert first["stations"] + second["stations"] == site.json("prices", *HERE)
        assert first["coverage"] == {"stations": 4, "with_price": 2, "without_price": 2}
        assert not second["truncated"]
        assert server.json("/v1/prices?since=2024-04-16")["coverage"]["with_price"] == 0
        for query in ("lat=1", "since=soon", "product=coal", "after=1", "lat=1&lon=1&radius=1e6"):
            assert server.error(f"/v1/prices?{query}")[0] == 400
        shape = server.json("/openapi.json")["components"]["schemas"]["Price"]
        assert shape["properties"]["price"]["type"] == "number"

        assert server.json("/v1/prices")["coverage"]["with_price"] == 3
        assert server.json("/v1/summary")["groups"][0]["median_prices"]
        assert after("retract", "survey.csv", "--reason", "wrong").json()["prices"] == []
        assert server.json("/v1/prices")["coverage"]["with_price"] == 0
        assert not server.json("/v1/summary")["groups"][0]["median_prices"]
