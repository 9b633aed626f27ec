"""The gate's rules, on bare candidates."""

import pytest

from postos.domain.addresses.address import parse_address
from postos.domain.errors import RefusedError
from postos.domain.places.evidence import AnpPoint
from postos.domain.places.location import Candidate, Listing
from postos.domain.places.review import acceptance, choose, own_point, sign
from tests.review.town import ANP_ONLY, moved, place

NOW = "2026-01-02T03:04:05Z"


def listing(anp_point=None):
    return Listing(
        cnpj=ANP_ONLY,
        legal_name="POSTO EXEMPLO LTDA",
        address=parse_address("RUA DAS ACACIAS, 40", ""),
        municipality="CUIABA",
        municipality_ibge="5103403",
        uf="MT",
        anp_point=anp_point,
    )


def candidate(family, distance_m=0, outcome="outranked", reason=""):
    latitude, longitude = moved(place(4), distance_m)
    return Candidate(
        key=family if outcome == "pin" else f"{family}:{distance_m}",
        family=family,
        source=family,
        license="",
        latitude=latitude,
        longitude=longitude,
        rule="",
        outcome=outcome,
        reason=reason,
    )


def accept(*candidates, evidence="", anp_point=None):
    signature = sign("ops-team", evidence, NOW)
    return acceptance(listing(anp_point), candidates[0], candidates, signature)


ANP = candidate("anp", outcome="pin")


@pytest.mark.parametrize(
    ("candidates", "families"),
    [
        ([ANP, candidate("osm", 150.0)], ("osm",)),
        ([ANP, candidate("cnefe", 5), candidate("overture", 5)], ("cnefe", "overture")),
        ([candidate("osm"), candidate("anp", 90, "reference")], ("anp",)),
    ],
)
def test_another_family_within_150_m_opens_the_gate(candidates, families):
    assert accept(*candidates).confirmed_by == families


@pytest.mark.parametrize(
    "candidates",
    [
        [ANP],
        [ANP, candidate("osm", 150.1)],
        [ANP, candidate("anp", 5, "reference")],
        [ANP, candidate("overture", 5)],
        [candidate("overture", 5), ANP],
        [ANP, own_point(place(4), "suggestion")],
        [ANP, candidate("osm", 5, "rejected")],
        [ANP, candidate("osm", 5, "set_aside")],
    ],
)
def test_anything_less_needs_written_evidence(candidates):
    with pytest.raises(RefusedError, match="give written evidence"):
        accept(*candidates, evidence=" \n ")
    assert accept(*candidates, evidence="site visit").evidence == "site visit"


def test_the_operation_follows_the_point_s_own_crs():
    shifted = accept(ANP, evidence="deed")
    assert shifted.crs_operation.startswith("EPSG:4674 to EPSG:4326: SIRGAS 2000 to WGS 84")
    assert "stated accuracy 1 m" in shifted.crs_operation
    assert shifted.candidate.latitude == pytest.approx(ANP.latitude, abs=1e-9)
    assert shifted.candidate.longitude == pytest.approx(ANP.longitude, abs=1e-9)
    in_wgs84 = AnpPoint(*place(4), "anp-revendedores-api", srid="4326")
    unshifted = accept(ANP, evidence="deed", anp_point=in_wgs84)
    assert unshifted.crs_operation == "EPSG:4326: no transformation"


@pytest.mark.parametrize("name", ["", "  ", "a\x00b", "\udc80", "x" * 121])
def test_a_reviewer_needs_a_plain_name(name):
    with pytest.raises(RefusedError, match="reviewer"):
        sign(name, "", NOW)


def test_the_default_candidate_never_breaks_a_tie():
    one, other = (own_point(place(number), "suggestion") for number in (1, 2))
    sample = candidate("anp", 5, "reference", "current")
    assert choose([ANP, sample, one], None) is ANP
    assert choose([sample, one], None) is one
    assert choose([sample], None) is sample
    rivals = [candidate("osm", gap_m, "set_aside") for gap_m in (1, 2)]
    assert choose(rivals, "osm:2") is rivals[1]
    for tie in ([one, other], rivals, [candidate("anp", 5, "reference", "conflicting_point")]):
        with pytest.raises(RefusedError, match="name one of"):
            choose(tie, None)
