"""The mappers' lists in the forms that their tools open: a JOSM layer and MapRoulette tasks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from xml.etree import ElementTree

import msgspec

from postos.domain.attribution import Attribution
from postos.domain.station import Station
from postos.export.geojson import feature
from postos.export.osm_lists import INSTRUCTIONS, NOTE, ListedPlace, new_site_tags

JOSM_FILE = "missing-from-osm.osm"
MAPROULETTE_FILE = "maproulette-tasks.geojsons"

_MAX_TAG_CHARS = 255
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_CONTEXT_FIELDS = "legal_name trade_name address complement municipality location_quality".split()
_RECORD_SEPARATOR = b"\x1e"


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


def maproulette_tasks(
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
