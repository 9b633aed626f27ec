"""Doubt, stated errors and explanations, as commands and SQL show them."""

from sqlalchemy import text

from tests.review.town import (
    ANP_ONLY,
    BY_ADDRESS,
    CNEFE_HEADER,
    NAMED,
    NOWHERE,
    moved,
    osm_site,
    place,
    write_osm,
)
from tests.samples import cnpj, row, write_api_page


def test_a_pin_in_doubt_is_found_counted_and_queued_until_it_is_reviewed(town, tmp_path):
    samples = tmp_path / "pmqc-2025.csv"
    samples.write_text(
        "AmostraId;CnpjPosto;DataColeta;Latitude;Longitude\n"
        + "B1;{};2024-05-10;{:.6f};{:.6f}\n".format(BY_ADDRESS, *moved(place(1), 700))
    )
    town.run("build", samples)
    assert town.json("status")["in_doubt"] == 1
    for command in (("list",), ("review", "list")):
        printed = town.run(*command, "--in-doubt").out
        assert BY_ADDRESS in printed and ANP_ONLY not in printed
    shown = town.json("show", BY_ADDRESS)
    assert shown["location_doubt"] == shown["review_reasons"][-1] == "far_from_samples"
    assert "in doubt: every PMQC sample" in shown["explanation"]
    town.run("review", "accept", BY_ADDRESS, "--reviewer", "ana")
    assert town.json("status")["in_doubt"] == 0


def test_show_says_why_and_what_to_do(town):
    assert "ANP gives no point for it, and no site in the evidence" in town.run("show", NOWHERE).out
    assert "postos review accept" in town.json("show", NAMED)["explanation"]
    assert town.json("show", ANP_ONLY)["explanation"] == (
        "The pin is ANP's own point, which no other source confirms. Its error is not measured."
    )


def write_crowded_town(folder):
    """Each station has a census row: 60 near and confirmed by OSM, 10 at 90 m, and one at 900 m."""
    folder.mkdir()
    numbers = range(1, 72)
    stations = [row(n, ENDERECO=f"RUA PEQUI, {n}") | {"point": place(n)} for n in numbers]
    write_api_page(folder / "api.json", stations)
    write_osm(folder / "osm.geojson", [osm_site(n, 5) for n in numbers[:60]])
    lines = [
        "{0};5103403;78005000;CENTRO;RUA;;PEQUI;{0};;{1};{2};1;6;AUTO POSTO".format(
            n, *moved(place(n), 10 if n <= 60 else 90 if n <= 70 else 900)
        )
        for n in numbers
    ]
    (folder / "cnefe.csv").write_text("\n".join([CNEFE_HEADER, *lines]))


def test_commands_and_sql_state_the_same_error(any_site, tmp_path):
    write_crowded_town(tmp_path / "town")
    any_site.run("build", tmp_path / "town")
    stated = {key: station["error_p95_m"] for key, station in any_site.stations().items()}
    (anp,) = [r for r in any_site.json("accuracy")["rules"] if r["rule"] == "anp_point"]
    assert stated[cnpj(1)] == anp["confirmed_error_p95_m"] < anp["error_p95_m"] == stated[cnpj(70)]
    assert stated[cnpj(71)] is None
    with any_site.workspace() as workspace, workspace.store.read() as connection:
        rows = connection.execute(text("SELECT cnpj, error_p95_m FROM current_stations"))
        assert dict(rows.all()) == stated
