// One station on the map: its error circle, and each candidate point tied to the pin.

import { element } from "./dom.js";
import { frame, map } from "./map.js";
import { candidateName, letter } from "./parts.js";

// A lone point needs its surroundings; several need room between them.
const CLOSEST_ZOOM = { alone: 17, together: 20 };
const SAME_SPOT_M = 3;

const layers = L.layerGroup().addTo(map);
let viewBefore = null;

export function spotlight(station) {
  layers.clearLayers();
  const pin = positionOf(station);
  const bounds = L.latLngBounds(pin ? [pin] : []);
  if (pin && station.error_p95_m) {
    const look = { className: `error-circle ${station.location_quality}`, interactive: false };
    L.circle(pin, { radius: station.error_p95_m, ...look }).addTo(layers);
    bounds.extend(pin.toBounds(2 * station.error_p95_m));
  }
  station.candidates.forEach((candidate, index) => {
    const position = positionOf(candidate);
    if (!position) return;
    if (pin) L.polyline([pin, position], { className: "tie", interactive: false }).addTo(layers);
    candidateMarker(position, candidate, index).addTo(layers);
    // A point that was set aside may lie an ocean away, and would shrink the rest to nothing.
    if (!pin || candidate.outcome !== "set_aside") bounds.extend(position);
  });
  viewBefore ??= [map.getCenter(), map.getZoom()];
  const isSpread = station.candidates.some(({ distance_m }) => distance_m > SAME_SPOT_M);
  frame(bounds, isSpread ? CLOSEST_ZOOM.together : CLOSEST_ZOOM.alone);
}

/** The map goes back to where the user had it. */
export function clearSpotlight() {
  layers.clearLayers();
  if (viewBefore) map.setView(...viewBefore, { animate: false });
  viewBefore = null;
}

export function positionOf({ latitude, longitude }) {
  return latitude === null || longitude === null ? null : L.latLng(latitude, longitude);
}

function candidateMarker(position, candidate, index) {
  const html = element("span", { className: `letter is-${candidate.outcome}` }, letter(index));
  return L.marker(position, {
    icon: L.divIcon({ html, className: "candidate-point", iconSize: [24, 24] }),
    title: candidateName(candidate),
    zIndexOffset: 1000 - 30 * index,
    keyboard: false,
  });
}
