"""The mappers' lists for their tools: GeoJSON, a JOSM layer and MapRoulette tasks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import msgspec

from postos.domain.fields import Attribution
from postos.domain.identity.brands import brand_key
from postos.domain.identity.cnpj import without_cpf
from postos.domain.places.evidence import OsmSite
from postos.domain.station import Station
from postos.export.osm_gaps import Gaps, SiteMatch
from postos.export.text_formats import collection_of, feature

NOTE = "For checking on the ground. Do not import into OpenStreetMap."
INSTRUCTIONS = {
    "missing-from-osm": "ANP lists a fuel station here. If you find one, map it where it stands.",
    "osm-without-station": "No listed station is pinned here. Check whether this one is open.",
    "probable-matches": "Check the suggested tags and the conflicts against the station's signs.",
    "possible-matches": "A guess: this may be the station named. Check its CNPJ before any tag.",
}
_FACTS = "cnpj legal_name trade_name address complement district postal_code municipality uf"
_PIN_FIELDS = "location_quality error_p95_m location_source location_license"
# By brand key, as OSM's name-suggestion-index of November 2026 has them for Brazil.
_BRAND_TAGS = {
    "ALE": {"brand": "Ale", "brand:wikidata": "Q9600717"},
    "ATEM": {"brand": "Atem", "brand:wikidata": "Q67086035"},
    "CHARRUA": {"brand": "Charrua"},
    "EQUADOR": {"brand": "Equador", "brand:wikidata": "Q119851742"},
    "GULF": {"brand": "Gulf", "brand:wikidata": "Q5617505"},
    "IPIRANGA": {"brand": "Ipiranga", "brand:wikidata": "Q2081136"},
    "PETROBRAS": {"brand": "BR", "brand:wikidata": "Q4836468"},
    "PETRONAS": {"brand": "Petronas", "brand:wikidata": "Q221692"},
    "RODOIL": {"brand": "RodOil", "brand:wikidata": "Q117157240"},
    "SHELL": {"brand": "Shell", "brand:wikidata": "Q110716465"},
    "SIM": {"brand": "SIM", "brand:wikidata": "Q117156814"},
    "SP": {"brand": "SP"},
    "TEXACO": {"brand": "Texaco", "brand:wikidata": "Q775060"},
    "TOTALENERGIES": {"brand": "TotalEnergies", "brand:wikidata": "Q154037"},
}

_MAX_TAG_CHARS = 255
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_CONTEXT_FIELDS = "legal_name trade_name address complement municipality location_quality".split()
_RECORD_SEPARATOR = b"\x1e"


class ListedPlace(NamedTuple):
    """One place on a list."""

    id: str
    latitude: float | None
    longitude: float | None
    properties: dict[str, object]


def places_by_list(gaps: Gaps) -> dict[str, list[ListedPlace]]:
    pairs = [pair for pair in gaps.pairs if _absent_tags(pair) or _conflicts(pair)]
    return {
        "missing-from-osm": [_missing(station) for station in gaps.missing],
        "osm-without-station": [
            _at_site(site, municipality_ibge=town) for site, town in gaps.unmatched_sites
        ],
        "probable-matches": [_pair(p) for p in pairs if p.candidate.outcome != "withheld"],
        "possible-matches": [_pair(p) for p in pairs if p.candidate.outcome == "withheld"],
    }


def files_of(
    lists: Mapping[str, Sequence[ListedPlace]],
    gaps: Gaps,
    generation: int,
    credits: list[Attribution],
) -> dict[str, bytes]:
    """By name."""
    members = {"note": NOTE, "generation": generation, "attribution": credits}
    files = {
        f"{name}.geojson": collection_of((feature(*place) for place in places), **members)
        for name, places in lists.items()
    }
    files["missing-from-osm.osm"] = josm_layer(gaps.missing, credits)
    files["maproulette-tasks.geojsons"] = _maproulette_tasks(lists, credits)
    return files


def new_site_tags(station: Station) -> dict[str, str]:
    return {"amenity": "fuel"} | _vatin_tag(station) | _brand_tags(station)


def _missing(station: Station) -> ListedPlace:
    pin = {name: getattr(station, name) for name in _PIN_FIELDS.split()}
    tags = new_site_tags(station)
    properties = _facts(station) | pin | {"suggested_tags": tags} | _flat_suggestions(tags)
    return ListedPlace(station.station_id, station.latitude, station.longitude, properties)


def _flat_suggestions(tags: dict[str, str]) -> dict[str, str]:
    """Editors do not show a nested property."""
    return {f"suggested:{key}": value for key, value in tags.items()}


def _pair(pair: SiteMatch) -> ListedPlace:
    return _at_site(
        pair.site,
        **_facts(pair.station),
        outcome=pair.candidate.outcome,
        rule=pair.candidate.rule,
        suggested_tags=_absent_tags(pair),
        conflicts=_conflicts(pair),
        **_flat_suggestions(_absent_tags(pair)),
    )


def _at_site(site: OsmSite, **properties: object) -> ListedPlace:
    mapped = {
        "osm_url": f"https://www.openstreetmap.org/{site.element}",
        "osm_name": without_cpf(site.name) or None,
        "osm_brand": site.brand or None,
        "osm_cnpj": site.cnpj or None,
    }
    return ListedPlace(site.element, site.latitude, site.longitude, mapped | properties)


def _facts(station: Station) -> dict[str, object]:
    return {name: getattr(station, name) for name in _FACTS.split()} | {"anp_brand": station.brand}


def _absent_tags(pair: SiteMatch) -> dict[str, str]:
    """A mapper's own value is never replaced: a different one is a conflict."""
    site, conflicts = pair.site, _conflicts(pair)
    offered = _vatin_tag(pair.station)
    if "brand" not in conflicts and "brand:wikidata" not in conflicts:
        offered |= _brand_tags(pair.station)
    mapped = {"ref:vatin": site.cnpj, "brand": site.brand, "brand:wikidata": site.brand_wikidata}
    return {key: value for key, value in offered.items() if not mapped[key]}


def _conflicts(pair: SiteMatch) -> list[str]:
    station, site = pair.station, pair.site
    brands = {_brand(name) for name in (station.brand, site.brand) if name}
    wikidata_ids = {site.brand_wikidata, _brand_tags(station).get("brand:wikidata")} - {None, ""}
    differs = {
        "ref:vatin": site.cnpj not in ("", station.cnpj),
        "brand": len(brands) > 1 and not brands.isdisjoint(_BRAND_TAGS),
        "brand:wikidata": len(wikidata_ids) > 1,
    }
    return [tag for tag, is_different in differs.items() if is_different]


def _vatin_tag(station: Station) -> dict[str, str]:
    return {"ref:vatin": f"BR{station.cnpj}"}


def _brand_tags(station: Station) -> dict[str, str]:
    return _BRAND_TAGS.get(_brand(station.brand or ""), {})


def _brand(name: str) -> str:
    """ANP writes SIM DISTRIBUIDOR for SIM."""
    return brand_key(name).removesuffix(" DISTRIBUIDOR")


def josm_layer(missing: Iterable[Station], credits: Sequence[Attribution]) -> bytes:
    """A new node for each station. JOSM refuses to upload a layer marked `upload="never"`."""
    root = ElementTree.Element(
        "osm", version="0.6", generator="postos", upload="never", attribution=_credit(credits)
    )
    for number, station in enumerate(missing, start=1):
        point = {"lat": f"{station.latitude:.7f}", "lon": f"{station.longitude:.7f}"}
        node = ElementTree.SubElement(root, "node", {"id": str(-number), **point})
        context = {f"postos:{name}": getattr(station, name) for name in _CONTEXT_FIELDS}
        for key, value in (new_site_tags(station) | {"fixme": NOTE} | context).items():
            if value:
                text = _NOT_XML.sub(" ", value)[:_MAX_TAG_CHARS]
                ElementTree.SubElement(node, "tag", k=key, v=text)
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "UTF-8", xml_declaration=True)
    return content + b"\n"


def _maproulette_tasks(
    lists: Mapping[str, Sequence[ListedPlace]], credits: Sequence[Attribution]
) -> bytes:
    """RFC 7464 records, one task each. An `id` like `node/1` makes editors select that element."""
    lines = []
    for name, entries in lists.items():
        shared = {"list": name, "instruction": INSTRUCTIONS[name], "attribution": _credit(credits)}
        for entry in entries:
            properties = shared | _as_text(entry.properties)
            task = feature(entry.id, entry.latitude, entry.longitude, properties)
            document = {"type": "FeatureCollection", "features": [task]}
            lines.append(_RECORD_SEPARATOR + msgspec.json.encode(document) + b"\n")
    return b"".join(lines)


def _as_text(properties: Mapping[str, object]) -> dict[str, str]:
    """Nested tags are left out, since each also has a property of its own."""
    return {
        name: ";".join(value) if isinstance(value, list) else str(value)
        for name, value in properties.items()
        if value not in (None, []) and not isinstance(value, dict)
    }


def _credit(credits: Iterable[Attribution]) -> str:
    return "; ".join(f"{entry.credit} ({entry.license})" for entry in credits)
