"""One decision for every station."""

from collections import Counter
from collections.abc import Sequence

from postos.domain.evidence import Evidence, PmqcPoint
from postos.domain.geo import point_fault
from postos.domain.location import (
    ANP_LICENSE,
    Candidate,
    Decision,
    Listing,
    Located,
    LocationPolicy,
    Verdict,
)


def locate(
    listings: Sequence[Listing],
    evidence: Evidence,
    pmqc: Sequence[PmqcPoint],
    verdicts: Sequence[Verdict],
    policy: LocationPolicy,
) -> Located:
    faults: dict[str, str] = {}
    points: dict[str, tuple[str, float, float]] = {}
    for listing in listings:
        point = listing.anp_point
        if point is None:
            faults[listing.cnpj] = "no_api_point"
        elif point.latitude is None or point.longitude is None:
            faults[listing.cnpj] = "missing_coordinates"
        elif fault := point_fault(point.latitude, point.longitude):
            faults[listing.cnpj] = fault
        else:
            points[listing.cnpj] = (listing.municipality_ibge, point.latitude, point.longitude)
    shared = Counter(point[1:] for point in points.values())
    faults |= {cnpj: "shared_point" for cnpj, point in points.items() if shared[point[1:]] >= 5}
    bounded = {cnpj: p for cnpj, p in points.items() if p[0] in evidence.boundaries_wkb}
    if bounded:
        from postos.locate.boundaries import Boundaries

        distances_m = Boundaries(evidence.boundaries_wkb).outside_m(list(bounded.values()))
        for cnpj, distance_m in zip(bounded, distances_m, strict=True):
            if distance_m > 2000:
                faults[cnpj] = "outside_municipality"
    decisions = {item.cnpj: _decide(item, faults.get(item.cnpj), policy) for item in listings}
    return Located(
        decisions=decisions, accuracy=[], points_without_boundary=len(points) - len(bounded)
    )


def _decide(listing: Listing, fault: str | None, policy: LocationPolicy) -> Decision:
    point = listing.anp_point
    if fault or point is None:
        return Decision(tier="L5", quality="unknown", reason=fault or "no_api_point")
    candidate = Candidate(
        key="anp",
        family="anp",
        source=point.source,
        license=ANP_LICENSE,
        latitude=point.latitude,
        longitude=point.longitude,
        rule="anp_point",
        outcome="pin" if policy.d1_anp_reported else "withheld",
        reason="missing_osm" if policy.d1_anp_reported else "d1_off",
        observed_at=point.observed_at,
    )
    if not policy.d1_anp_reported:
        return Decision(tier="L5", quality="unknown", reason="d1_off", candidates=(candidate,))
    return Decision(
        tier="L3",
        quality="anp-reported",
        reason="missing_osm",
        rule="anp_point",
        latitude=point.latitude,
        longitude=point.longitude,
        source=point.source,
        license=ANP_LICENSE,
        candidates=(candidate,),
    )
