// The map itself: its position, its base, its controls and its credits.

import { byId, element, fill } from "./dom.js";
import { text } from "./language.js";
import { amend, state } from "./state.js";

const BRAZIL = [
  [-33.8, -74],
  [5.3, -34.8],
];

const ROOM_FOR_LEGEND_PX = 900;

/** Held upright. On its side, a phone has the panel beside the map. */
export const isPhone = matchMedia("(max-width: 760px) and (min-height: 480px)");

export const map = L.map("map", {
  minZoom: 3,
  maxZoom: 20,
  zoomControl: false,
  trackResize: false,
});
map.fitBounds(BRAZIL);
map.attributionControl.setPrefix(false);
L.control.scale({ imperial: false }).addTo(map);

const legend = element("details", { className: "legend", open: innerWidth > ROOM_FOR_LEGEND_PX });
L.DomEvent.disableClickPropagation(legend);
Object.assign(L.control({ position: "topright" }), { onAdd: () => legend }).addTo(map);

const credited = new Set();
let isFollowingState = false;

map.on("moveend", () => {
  if (!isFollowingState) amend({ at: position() });
});

// The window changes the map's size, and so does the sheet.
new ResizeObserver(fitContainer).observe(map.getContainer());

function fitContainer() {
  // Without a position, a view is about to frame what it shows.
  isFollowingState = !state.at;
  map.invalidateSize({ animate: false });
  isFollowingState = false;
}

export function showPosition() {
  const numbers = state.at.split(",").map(Number);
  if (numbers.length !== 3 || !numbers.every(Number.isFinite) || state.at === position()) return;
  isFollowingState = true;
  map.setView(numbers.slice(0, 2), numbers[2], { reset: true });
  isFollowingState = false;
}

/** Unless the state has a position, as after a reload or Back. */
export function frameAtFirst(bounds, maxZoom) {
  if (!state.at) frame(bounds, maxZoom);
}

export function frame(bounds, maxZoom) {
  if (!bounds.isValid()) return;
  fitContainer();
  const margin = isPhone.matches ? 20 : 50;
  // On a phone, the search box floats over the map.
  const covered = isPhone.matches
    ? byId("search-row").offsetHeight + byId("chips").offsetHeight
    : 0;
  const padding = {
    paddingTopLeft: [margin, margin + covered],
    paddingBottomRight: [margin, margin],
  };
  map.fitBounds(bounds, { ...padding, maxZoom, animate: false });
}

/** A group of layers that leaves the map when the signal aborts. */
export function layersUntil(signal) {
  const layers = L.featureGroup().addTo(map);
  signal.addEventListener("abort", () => layers.remove());
  return layers;
}

/** Until the signal aborts, a click anywhere on the map means that place, and opens no station. */
export function pickPoints(use, signal) {
  const pick = ({ latlng }) => use(latlng.wrap());
  map.on("click", pick);
  map.getContainer().classList.add("picking");
  signal.addEventListener("abort", () => {
    map.off("click", pick).getContainer().classList.remove("picking");
  });
}

export function showControls(signal) {
  const zoom = L.control.zoom({ zoomInTitle: text.zoom_in, zoomOutTitle: text.zoom_out });
  zoom.addTo(map);
  signal.addEventListener("abort", () => zoom.remove());
}

export function showLegend(entries, title = text.legend) {
  fill(legend, element("summary", {}, title), entries);
}

/** Credits only accumulate: one too many is harmless, and one too few breaks a licence. */
export function showCredits(attributions) {
  for (const { credit, url } of attributions) {
    if (credited.has(credit)) continue;
    credited.add(credit);
    // Leaflet takes markup here; serialising an element escapes its text.
    map.attributionControl.addAttribution(element("a", url ? { href: url } : {}, credit).outerHTML);
  }
}

/** `onFailure` is called if the first tile to answer fails, as without internet. */
export function showBaseTiles({ url, origin, credit }, onFailure, signal) {
  const isOsm = origin.endsWith(".openstreetmap.org");
  L.tileLayer(url, { maxZoom: map.getMaxZoom(), maxNativeZoom: 19 })
    .once("tileload", () => {
      map.getContainer().classList.add("has-tiles");
      showCredits([{ credit, url: isOsm && "https://www.openstreetmap.org/copyright" }]);
    })
    .once("tileerror", () => hasTiles() || onFailure())
    .addTo(layersUntil(signal));
}

export function hasTiles() {
  return map.getContainer().classList.contains("has-tiles");
}

/** West, south, east and north, within what the API accepts. */
export function boxOf(bounds) {
  const limits = [180, 90, 180, 90];
  const edges = bounds.toBBoxString().split(",");
  return edges.map((edge, i) => Math.max(-limits[i], Math.min(limits[i], edge))).join(",");
}

function position() {
  const { lat, lng } = map.getCenter();
  return `${lat.toFixed(6)},${lng.toFixed(6)},${map.getZoom()}`;
}
