// The map itself: its base, its controls and its credits.

import { element } from "./dom.js";
import { text } from "./language.js";
import { QUALITIES, qualityLabel } from "./parts.js";

const BRAZIL = [
  [-33.8, -74],
  [5.3, -34.8],
];

export const isPhone = matchMedia("(max-width: 760px)");

export const map = L.map("map", { minZoom: 3, maxZoom: 20, zoomControl: false }).fitBounds(BRAZIL);
map.attributionControl.setPrefix(false);
L.control.zoom({ zoomInTitle: text.zoom_in, zoomOutTitle: text.zoom_out }).addTo(map);
L.control.scale({ imperial: false }).addTo(map);
legend().addTo(map);

const credited = new Set();

/** Credits only accumulate: one too many is harmless, and one too few breaks a licence. */
export function showCredits(attributions) {
  for (const { credit, url } of attributions) {
    if (credited.has(credit)) continue;
    credited.add(credit);
    // Leaflet takes markup here; serialising an element escapes its text.
    map.attributionControl.addAttribution(element("a", url ? { href: url } : {}, credit).outerHTML);
  }
}

export function addBaseTiles({ url, origin, credit }) {
  const isOsm = origin.endsWith(".openstreetmap.org");
  L.tileLayer(url, { maxZoom: map.getMaxZoom(), maxNativeZoom: 19 })
    .once("tileload", () => {
      map.getContainer().classList.add("has-tiles");
      showCredits([{ credit, url: isOsm && "https://www.openstreetmap.org/copyright" }]);
    })
    .addTo(map);
}

export function frame(bounds, maxZoom) {
  const margin = isPhone.matches ? 12 : 50;
  if (bounds.isValid())
    map.fitBounds(bounds, { padding: [margin, margin], maxZoom, animate: false });
}

/** West, south, east and north, within what the API accepts. */
export function visibleBox() {
  const limits = [180, 90, 180, 90];
  const edges = map.getBounds().toBBoxString().split(",");
  return edges.map((edge, i) => Math.max(-limits[i], Math.min(limits[i], edge))).join(",");
}

function legend() {
  const box = element(
    "details",
    { className: "legend", open: !isPhone.matches },
    element("summary", {}, text.legend),
    QUALITIES.map(qualityLabel),
  );
  L.DomEvent.disableClickPropagation(box);
  return Object.assign(L.control({ position: "topright" }), { onAdd: () => box });
}
