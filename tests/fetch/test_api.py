"""ANP's API: its pace, its pages and its STOP."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from postos.domain.errors import RefusedError
from postos.fetch.transport.origins import ANP_API
from postos.fetch.transport.throttle import ApiThrottle, stop_record
from tests.fetch.publishers import API, NO_DATA, Answer, api, as_json
from tests.reference import real_data


@pytest.fixture(scope="module")
def records():
    """The six real records of the Federal District, and two of them again as Acre's."""
    real = json.loads(real_data("other/anp-api-df.json").read_bytes())["data"]
    return real + [record | {"uf": "AC"} for record in real[:2]]


def pages_asked(server):
    return [f"{r.query['uf']}{r.query['numeropagina']}" for r in server.asked(API)]


def states(reports):
    return {report.key: report.state for report in reports}


def test_whole_ufs_come_in_pages_five_seconds_apart(site, server, clock, records):
    server.routes[API] = api(records, page_size=4)
    acre, district = site.fetch("api", ufs=["DF", "AC"])
    assert (pages_asked(server), clock.slept_s) == (["AC1", "DF1", "DF2"], [5, 5])
    assert [len(json.loads(Path(path).read_bytes())["data"]) for path in district.paths] == [4, 2]
    assert (acre.state, acre.edition) == ("new", "2026-10-27")


def test_a_uf_is_asked_for_once_a_day(site, server, clock, records):
    server.routes[API] = api(records)
    first = site.fetch("api", ufs=["DF"])[0]
    assert site.fetch("api", ufs=["DF"])[0].paths == first.paths
    assert len(server.requests) == 1
    clock.advance(days=1)
    later = site.fetch("api", ufs=["DF"])[0]
    assert (later.state, later.edition, len(server.requests)) == ("unchanged", "2026-10-28", 2)


@pytest.mark.parametrize(("later_s", "waits_s"), [(2, [3]), (60, []), (-3600, [5])])
def test_the_pace_outlives_a_run(site, server, clock, records, later_s, waits_s):
    server.routes[API] = api(records)
    site.fetch("api", ufs=["DF"])
    clock.advance(seconds=later_s)
    site.fetch("api", ufs=["AC"])
    assert clock.slept_s == waits_s


def test_two_processes_on_one_workspace_take_turns(tmp_path, clock):
    moments, together = [], threading.Barrier(2)

    def ask_thrice(_):
        throttle = ApiThrottle(tmp_path, clock)
        together.wait()
        for _ in range(3):
            throttle.ask("", lambda: moments.append(clock.now()))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(ask_thrice, range(2)))
    assert [(moment - moments[0]).seconds for moment in moments] == [0, 5, 10, 15, 20, 25]


@pytest.mark.parametrize("status", [401, 403, 429])
def test_refusals_stop_the_requests_until_it_is_resumed(site, server, clock, records, status):
    working = api(records, page_size=4)
    server.routes[API] = [working, working, Answer(status=status)]
    assert states(site.fetch("api", ufs=["AC", "DF"])) == {"AC": "new", "": "stopped"}
    assert clock.slept_s == [5, 5, 10, 30, 90]
    stop = stop_record(site.raw.raw_dir)
    assert stop.reason.endswith(f"HTTP {status}, after 4 refusals")
    assert stop.url == "https://revendedoresapi.anp.gov.br/v1/combustivel?uf=DF&numeropagina=2"

    server.routes[API], server.requests = working, []
    clock.advance(hours=3)
    assert "`postos fetch api --resume`" in site.fetch("api", ufs=["AC", "DF"])[-1].error
    assert site.fetch("api", cnpjs=[records[0]["cnpj"]])[0].state == "stopped"
    assert server.requests == []

    resumed = site.fetch("api", ufs=["AC", "DF"], resume=True)
    assert (states(resumed), pages_asked(server)) == ({"AC": "unchanged", "DF": "new"}, ["DF2"])
    assert stop_record(site.raw.raw_dir) is None


def test_a_damaged_stop_record_still_stops(site):
    (site.raw.raw_dir / ".api").mkdir(parents=True)
    (site.raw.raw_dir / ".api" / "STOP.json").write_text("")
    assert site.fetch("api", ufs=["DF"])[0].state == "stopped"


@pytest.mark.parametrize(
    ("retry_after", "wait_s"),
    [("45", 45), ("2", 10), ("Tue, 27 Oct 2026 06:01:00 GMT", 60), ("soon", 10)],
)
def test_retry_after_is_honoured(site, server, clock, records, retry_after, wait_s):
    server.routes[API] = [Answer(status=429, headers={"Retry-After": retry_after}), api(records)]
    assert (site.fetch("api", ufs=["DF"])[0].state, clock.slept_s) == ("new", [wait_s])


def test_a_refusal_for_hours_stops_at_once(site, server, clock):
    server.routes[API] = Answer(status=429, headers={"Retry-After": 7200})
    assert (site.fetch("api")[0].state, clock.slept_s) == ("stopped", [])


def test_an_outage_ends_the_run_but_writes_no_stop(site, server):
    server.routes[API] = Answer(status=502)
    reports = site.fetch("api")
    assert states(reports) == {"AC": "failed", "AL": "failed", "": "failed"}
    assert reports[-1].error.startswith(f"{ANP_API} is down, so 25 more were not asked")
    assert (len(server.requests), stop_record(site.raw.raw_dir)) == (8, None)


@pytest.mark.parametrize("status", [200, 404])
def test_the_reply_without_data_is_no_failure(site, server, status):
    server.routes[API] = as_json(NO_DATA | {"status": status, "succeeded": status == 200}, status)
    assert states(site.fetch("api", ufs=["RR"])) == {"RR": "empty"}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("cut", "sent 6 of 392 records"),
        ("page missing", "sent 6 of 9 records"),
        ("shifted", "totals or page numbers changed"),
        ("same page", "totals or page numbers changed"),
        ("endless", "promises 9,999 pages"),
        ("other uf", "another UF's records"),
        ("emptied", "no station where it used to"),
        ("error", "an error instead of data"),
        ("html", "a web page instead of data"),
        ("moved", "HTTP 404"),
    ],
)
def test_a_uf_that_does_not_add_up_is_not_kept(site, server, clock, records, fault, cause):
    server.routes[API] = api(records)
    good = site.fetch("api", ufs=["DF"])[0]
    clock.advance(days=1)
    server.routes[API] = {
        "cut": Answer(real_data("other/anp-api-df.json").read_bytes()),
        "page missing": api(records, totalPagina=2, totalRegistro=9),
        "shifted": [api(records, page_size=4), api(records[1:], page_size=4)],
        "same page": api(records, page_size=3, numeroPagina=1),
        "endless": api(records, totalPagina=9999),
        "other uf": lambda request: api(records)(type(request)("GET", API, {"uf": "AC"}, {})),
        "emptied": as_json(NO_DATA),
        "error": as_json({"status": 500, "title": "Erro", "succeeded": False}),
        "html": Answer(b"<html>Just a moment...</html>"),
        "moved": Answer(b"<html>Not found</html>", 404),
    }[fault]
    (report,) = site.fetch("api", ufs=["DF"])
    assert (report.state, report.edition) == ("failed", "2026-10-27")
    assert cause in report.error

    server.routes[API] = api(records)
    assert site.fetch("api", ufs=["DF"])[0].paths == good.paths


def test_ctrl_c_between_pages_loses_none(site, server, clock, records):
    def press_ctrl_c(duration_s):
        del clock.sleep
        raise KeyboardInterrupt

    server.routes[API], clock.sleep = api(records, page_size=4), press_ctrl_c
    with pytest.raises(KeyboardInterrupt):
        site.fetch("api", ufs=["DF"])
    assert len(site.fetch("api", ufs=["DF"])[0].paths) == 2
    assert pages_asked(server) == ["DF1", "DF2"]


def test_look_ups_are_saved_but_are_no_last_good_copy(site, server, records):
    server.routes[API] = api(records)
    known = records[3]["cnpj"]
    reports = site.fetch("api", cnpjs=[known, "11222333000181", known])
    assert states(reports) == {known: "new", "11222333000181": "empty"}
    assert json.loads(Path(reports[0].paths[0]).read_bytes())["data"] == [records[3]]
    assert site.raw.last_good("api", known) is None


def test_look_ups_end_at_a_thousand_a_day(tmp_path, clock):
    (tmp_path / ".api").mkdir()
    (tmp_path / ".api" / "pace.json").write_text('{"lookup_day":"2026-10-27","lookup_count":999}')
    throttle = ApiThrottle(tmp_path, clock)
    assert throttle.ask("", lambda: "last", is_lookup=True) == "last"
    with pytest.raises(RefusedError, match="1,000 look-ups are used up"):
        throttle.ask("", lambda: "over", is_lookup=True)
    assert throttle.ask("", lambda: "a whole UF") == "a whole UF"
    clock.advance(days=1)
    assert throttle.ask("", lambda: "first", is_lookup=True) == "first"
