"""The mappers' three lists as GeoJSON. Properties are named so as not to pass for OSM tags."""

from collections.abc import Iterable

from postos.domain.attribution import Attribution
from postos.domain.brands import brand_key
from postos.domain.evidence import OsmSite
from postos.domain.station import Station
from postos.export.geojson import collection_of, feature
from postos.export.osm_gaps import Gaps, SiteMatch, UnmatchedSite

Feature = dict[str, object]

NOTE = "For checking on the ground. Do not import into OpenStreetMap."
_FACTS = "cnpj legal_name trade_name address complement district postal_code municipality uf"
_PIN_FIELDS = "location_quality error_p95_m location_source location_license"
_BRAND_TAGS = {
    "PETROBRAS": {"brand": "BR", "brand:wikidata": "Q4836468"},
    "IPIRANGA": {"brand": "Ipiranga", "brand:wikidata": "Q2081136"},
    "SHELL": {"brand": "Shell", "brand:wikidata": "Q110716465"},
    "ALE": {"brand": "Ale", "brand:wikidata": "Q9600717"},
    "ATEM": {"brand": "Atem"},
    "RODOIL": {"brand": "RodOil"},
}


def features_by_list(gaps: Gaps) -> dict[str, list[Feature]]:
    return {
        "missing-from-osm": [_missing(station) for station in gaps.missing],
        "osm-without-station": [_unmatched(site) for site in gaps.unmatched_sites],
        "probable-matches": [_probable(pair) for pair in gaps.pairs if _is_worth_a_visit(pair)],
    }


def list_bytes(features: Iterable[Feature], generation: int, credits: list[Attribution]) -> bytes:
    return collection_of(features, note=NOTE, generation=generation, attribution=credits)


def _missing(station: Station) -> Feature:
    pin = {name: getattr(station, name) for name in _PIN_FIELDS.split()}
    tags = {"amenity": "fuel"} | _vatin_tag(station) | _brand_tags(station)
    properties = _facts(station) | pin | {"suggested_tags": tags}
    return feature(station.station_id, station.latitude, station.longitude, properties)


def _unmatched(unmatched: UnmatchedSite) -> Feature:
    return _at_site(
        unmatched.site,
        municipality_ibge=unmatched.municipality_ibge,
        unpinned_in_municipality=unmatched.unpinned_in_municipality,
    )


def _probable(pair: SiteMatch) -> Feature:
    return _at_site(
        pair.site,
        **_facts(pair.station),
        outcome=pair.candidate.outcome,
        rule=pair.candidate.rule,
        suggested_tags=_absent_tags(pair),
        conflicts=_conflicts(pair),
    )


def _at_site(site: OsmSite, **properties: object) -> Feature:
    mapped = {
        "osm_url": f"https://www.openstreetmap.org/{site.element}",
        "osm_name": site.name or None,
        "osm_brand": site.brand or None,
        "osm_cnpj": site.cnpj or None,
    }
    return feature(site.element, site.latitude, site.longitude, mapped | properties)


def _facts(station: Station) -> dict[str, object]:
    return {name: getattr(station, name) for name in _FACTS.split()} | {"anp_brand": station.brand}


def _is_worth_a_visit(pair: SiteMatch) -> bool:
    return bool(_absent_tags(pair) or _conflicts(pair))


def _absent_tags(pair: SiteMatch) -> dict[str, str]:
    """A mapper's own value is never replaced: a different one is a conflict."""
    vatin = {} if pair.site.cnpj else _vatin_tag(pair.station)
    return vatin | ({} if pair.site.brand else _brand_tags(pair.station))


def _conflicts(pair: SiteMatch) -> list[str]:
    station, site = pair.station, pair.site
    brands = {brand_key(name) for name in (station.brand, site.brand) if name}
    differs = {
        "ref:vatin": site.cnpj not in ("", station.cnpj),
        "brand": len(brands) > 1 and not brands.isdisjoint(_BRAND_TAGS),
    }
    return [tag for tag, is_different in differs.items() if is_different]


def _vatin_tag(station: Station) -> dict[str, str]:
    return {"ref:vatin": f"BR{station.cnpj}"}


def _brand_tags(station: Station) -> dict[str, str]:
    return _BRAND_TAGS.get(brand_key(station.brand or ""), {})
