"""The directory on ANP's real files."""

import pytest

from postos.domain.reports import CHANGE_KINDS
from tests.reference import contract_fixture, real_data
from tests.site import Site


def test_rio_de_janeiro_export(any_site):
    files = real_data("rj/anp-export-2025-03.xlsx"), real_data("rj/boundaries.geojson")
    result = any_site.json("build", *files)
    assert (result["stations"], result["inputs"][0]["quarantined"]) == (2052, 0)
    assert result["pinned"] >= 1900

    again = any_site.run("build", *files)
    assert "Nothing changed" in again.out
    assert any_site.json("status")["newest_generation"] == 1

    nearby = any_site.json("near", "--lat", "-22.9843", "--lon", "-43.1894", "--radius", "1000")
    assert nearby[0]["cnpj"] == "00089377000169"
    assert {station["location_quality"] for station in nearby} == {"anp-reported"}
    # 140 more list it with neither a tank nor a nozzle.
    assert len(any_site.json("list", "--product", "gnv")) == 766
    assert {s["brand"] for s in any_site.json("list", "--brand", "shell")} == {"RAIZEN"}


def test_export_and_csv_of_one_edition_agree(site):
    site.run("build", real_data("rj/anp-export-2025-03.xlsx"))
    result = site.json("build", real_data("other/registry-rj-2025-03.csv"))
    assert (result["changed"], result["inputs"][0]["note"]) == (False, "")


def test_sao_paulo_registry(site):
    result = site.json("build", real_data("sp/registry-2018-08.csv"))
    assert (result["stations"], result["inputs"][0]["quarantined"]) == (9229, 0)
    assert len(site.json("list", "--city", "moji mirim", "--uf", "sp")) > 10
    assert all(len(s["postal_code"]) == 8 for s in site.json("list", "--city", "São Paulo"))


def test_two_editions_of_paraiba(any_site):
    assert any_site.json("build", real_data("pb"))["new_generations"] == [1, 2]
    changes = any_site.json("changes")
    added = {station["station_id"] for station in changes["added"]}
    assert (len(added), len(changes["succeeded"]), changes["absent"]) == (9, 5, [])
    assert all(station["succeeded_by"] in added for station in changes["succeeded"])
    listed = [c["cnpj"] for kind in CHANGE_KINDS for c in changes[kind]]
    assert len(listed) == len(set(listed))
    assert (len(changes["located"]), changes["moved"]) == (123, [])
    assert "123 given a point" in any_site.run("changes").out
    assert (len(any_site.json("list")), len(any_site.stations())) == (865, 870)

    first = {s["cnpj"]: s["station_id"] for s in any_site.json("changes", "--to", 1)["added"]}
    june = any_site.stations()
    assert len(first) == 861
    assert all(june[cnpj]["station_id"] == station_id for cnpj, station_id in first.items())

    assert not any_site.json("build", real_data("pb/anp-export-2025-04.xlsx"))["changed"]
    assert any_site.stations() == june


def test_paraiba_is_the_same_in_either_order(tmp_path):
    editions = sorted(real_data("pb").glob("*.xlsx"))
    for name, files in (("forward", editions), ("backward", editions[::-1])):
        site = Site(tmp_path / name)
        for file in files:
            site.run("build", file)
        site.run("export", tmp_path / f"{name}.csv", "--all")
    assert (tmp_path / "forward.csv").read_bytes() == (tmp_path / "backward.csv").read_bytes()


def test_a_reply_with_fewer_records_than_its_envelope_is_partial(site):
    (report,) = site.json("build", real_data("other/anp-api-df.json"))["inputs"]
    assert (report["accepted"], report["partial"]) == (6, True)
    assert "6 of its 392" in report["note"]
    assert "demolida" not in site.run("list", "--json").out


def test_pmqc_assays_collapse_to_samples(site):
    (report,) = site.json("build", real_data("other/pmqc-assays-ms.csv"))["inputs"]
    assert report["input"] == 6906
    assert report["reasons"]["invalid_point"] == 318


@pytest.mark.parametrize("flags", [(), ("--accept-held",)])
def test_the_reference_batch_loads(any_site, flags):
    result = any_site.json("load", contract_fixture("emit-tiny"), *flags, code=0 if flags else 3)
    counts = [(i["accepted"], i["duplicates"], i["quarantined"]) for i in result["inputs"]]
    assert counts == [(24, 2, 4), (24, 0, 0)]
    assert result["stations"] == (24 if flags else 0)
