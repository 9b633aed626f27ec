// The open station on the map: its pin and error circle or its area, and on request its candidates.

import { element } from "../dom.js";
import { frame, frameAtFirst, layersUntil } from "../map.js";
import { letterBadge, plainName } from "../parts.js";
import { isAmongPins } from "../pins.js";
import { areaShape } from "./areas.js";
import { showBoundary } from "./towns.js";

// A station needs its surroundings; its candidate points need room between them.
const CLOSEST_ZOOM = { station: 16, candidates: 19 };
const ABOVE_ALL_PINS = 1e7;

export async function spotlight(station, signal) {
  const layers = layersUntil(signal);
  const pin = positionOf(station);
  if (pin) {
    openPin(station).addTo(layers);
    const radius = station.error_p95_m;
    if (radius)
      L.circle(pin, { radius, className: "error-circle", interactive: false }).addTo(layers);
    // One that was picked from among its neighbours stays where it is.
    if (!isAmongPins(pin)) frameAtFirst(pin.toBounds(2 * (radius ?? 0)), CLOSEST_ZOOM.station);
  } else if (station.approx_method) {
    const position = L.latLng(station.approx_latitude, station.approx_longitude);
    areaShape({ position, radius: station.approx_radius_m }, "chosen").addTo(layers);
    frameAtFirst(position.toBounds(2 * station.approx_radius_m), CLOSEST_ZOOM.station);
  } else {
    frameAtFirst(await showBoundary(station.municipality_ibge, signal), CLOSEST_ZOOM.station);
  }
}

/** Each candidate point by its letter, tied to the pin. */
export function showCandidates(station, signal) {
  const layers = layersUntil(signal);
  const pin = positionOf(station);
  const bounds = pin ? pin.toBounds(2 * (station.error_p95_m ?? 0)) : L.latLngBounds([]);
  station.candidates.forEach((candidate, index) => {
    const position = positionOf(candidate);
    if (!position) return;
    if (pin) L.polyline([pin, position], { className: "tie", interactive: false }).addTo(layers);
    const html = letterBadge(candidate, index);
    const icon = L.divIcon({ html, className: "candidate-point", iconSize: [24, 24] });
    inertMarker(position, icon, 2 * ABOVE_ALL_PINS - 30 * index).addTo(layers);
    // A point that was set aside may lie an ocean away, and would shrink the rest to nothing.
    if (!bounds.isValid() || candidate.outcome !== "set_aside") bounds.extend(position);
  });
  frame(bounds, CLOSEST_ZOOM.candidates);
}

export function positionOf({ latitude, longitude }) {
  return latitude === null || longitude === null ? null : L.latLng(latitude, longitude);
}

function openPin(station) {
  const html = element("span", {}, plainName(station));
  const icon = L.divIcon({ html, className: "open-pin", iconSize: [44, 44], iconAnchor: [22, 42] });
  return inertMarker(positionOf(station), icon, ABOVE_ALL_PINS);
}

function inertMarker(position, icon, zIndexOffset) {
  return L.marker(position, { icon, zIndexOffset, keyboard: false, interactive: false });
}
