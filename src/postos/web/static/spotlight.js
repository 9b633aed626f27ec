// One station on the map: its error circle or its area, and each candidate point tied to the pin.

import { areaShape } from "./areas.js";
import { frameAtFirst, layersUntil, markUntil } from "./map.js";
import { letterBadge } from "./parts.js";

// A lone point needs its surroundings; several need room between them.
const CLOSEST_ZOOM = { alone: 17, together: 19 };
const SAME_SPOT_M = 3;

export function spotlight(station, signal) {
  const layers = layersUntil(signal);
  markUntil("spotlit", signal);
  const pin = positionOf(station);
  const bounds = L.latLngBounds(pin ? [pin] : []);
  if (pin && station.error_p95_m) {
    const look = { className: `error-circle ${station.location_quality}`, interactive: false };
    L.circle(pin, { radius: station.error_p95_m, ...look }).addTo(layers);
    bounds.extend(pin.toBounds(2 * station.error_p95_m));
  }
  if (station.approx_method) {
    const position = L.latLng(station.approx_latitude, station.approx_longitude);
    areaShape({ position, radius: station.approx_radius_m }, "chosen").addTo(layers);
    bounds.extend(position.toBounds(2 * station.approx_radius_m));
  }
  station.candidates.forEach((candidate, index) => {
    const position = positionOf(candidate);
    if (!position) return;
    if (pin) L.polyline([pin, position], { className: "tie", interactive: false }).addTo(layers);
    candidateMarker(position, candidate, index).addTo(layers);
    // A point that was set aside may lie an ocean away, and would shrink the rest to nothing.
    if (!bounds.isValid() || candidate.outcome !== "set_aside") bounds.extend(position);
  });
  const isSpread = station.candidates.some(({ distance_m }) => distance_m > SAME_SPOT_M);
  frameAtFirst(bounds, isSpread ? CLOSEST_ZOOM.together : CLOSEST_ZOOM.alone);
}

export function positionOf({ latitude, longitude }) {
  return latitude === null || longitude === null ? null : L.latLng(latitude, longitude);
}

function candidateMarker(position, candidate, index) {
  const html = letterBadge(candidate, index);
  return L.marker(position, {
    icon: L.divIcon({ html, className: "candidate-point", iconSize: [24, 24] }),
    zIndexOffset: 1000 - 30 * index,
    keyboard: false,
    interactive: false,
  });
}
