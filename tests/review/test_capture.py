"""The capture rule."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.review import town as t
from tests.review.town import at, moved, place


def check(site, key, point, *options):
    time = () if {"--age", "--taken-at"} & {*options} else ("--age", 0)
    fix = *at(point), "--accuracy", 10, *time, *options
    result = site.json("check-capture", key, *fix, code=None)
    return result["passed"], result["reason"], result["distance_m"]


def test_150_0_m_passes_and_150_1_m_fails_in_any_direction(any_town):
    any_town.run("review", "accept", t.BY_ADDRESS, "--reviewer", "ops-team")
    # Going north here, a sphere would make these 0.7 m longer.
    for azimuth in (0, 90, 225):
        edge, beyond = (moved(place(1), gap_m, azimuth) for gap_m in (150.0, 150.1))
        assert check(any_town, t.BY_ADDRESS, edge) == (True, "within_radius", 150.0)
        assert check(any_town, t.BY_ADDRESS, beyond) == (False, "too_far", 150.1)
    command = ("check-capture", t.BY_ADDRESS, "--accuracy", 10, "--age", 0)
    assert any_town.run(*command, *at(edge), code=0).out.startswith("Passed")
    assert any_town.run(*command, *at(beyond), code=1).out.startswith("Failed: too_far, 150.1 m")


def test_only_a_reviewed_station_passes(town):
    for key, number in ((t.BY_ADDRESS, 1), (t.ANP_ONLY, 4), (t.MAPPED, 5), (t.CENSUS, 6)):
        assert check(town, key, place(number)) == (False, "not_reviewed", 0.0)
    assert check(town, t.NOWHERE, place(7)) == (False, "not_reviewed", None)


def test_a_municipal_border_does_not_matter(town):
    inside = (-15.6, -56.0003)
    town.run(
        "review", "accept", t.NOWHERE, "--reviewer", "ops-team", "--evidence", "deed", *at(inside)
    )
    assert check(town, t.NOWHERE, moved(inside, 100)) == (True, "within_radius", 100.0)


def test_the_fix_must_be_sound(town):
    town.run("review", "accept", t.BY_ADDRESS, "--reviewer", "ops-team")
    yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    reasons = {
        ("--age", 120): "within_radius",
        ("--age", 120.1): "stale_fix",
        ("--taken-at", yesterday): "stale_fix",
        ("--age", -30): "within_radius",
        ("--age", -31): "future_fix",
        ("--mocked",): "mocked_fix",
        ("--accuracy", 50): "within_radius",
        ("--accuracy", 50.1): "inaccurate_fix",
        ("--accuracy", 0): "invalid_fix",
        ("--accuracy", "nan"): "invalid_fix",
    }
    assert {each: check(town, t.BY_ADDRESS, place(1), *each)[1] for each in reasons} == reasons


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--age", "nan"),
        ("--taken-at", "2026-01-01T10:00"),
        ("--age", 1, "--taken-at", "2026-01-01T10:00Z"),
    ],
)
def test_a_missing_or_unclear_time_is_wrong_usage(site, options):
    site.error("check-capture", t.BY_ADDRESS, *at(place(1)), "--accuracy", 10, *options, code=2)
