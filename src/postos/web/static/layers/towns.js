// The towns' boundaries and names, to find one's way without base tiles.

import { get } from "../api.js";
import { element } from "../dom.js";
import { boxOf, hasTiles, layersUntil, map, showCredits } from "../map.js";
import { reporting } from "../problems.js";
import { state } from "../state.js";

const CREDIT = { credit: "Malha: IBGE", url: "https://www.ibge.gov.br" };
const MAX_LABELS = 40;
const TOWN_GAP_PX = 70;
const CLEARANCE_PX = 36;
const MARGIN_IN_VIEWS = 0.5;
const LETTER_PX = { width: 7, height: 16 };

const labels = L.layerGroup().addTo(map);
map.createPane("towns");
map.createPane("outlines");
// A frame later, when the clusters have taken their places.
map.on("moveend", () => requestAnimationFrame(label));
let towns = [];

/** Until the signal aborts, draws the boundaries that the directory holds around the view. */
export function outlineTowns(signal) {
  const look = { className: "outlines", pane: "outlines", interactive: false };
  const shape = L.polygon([], look).addTo(layersUntil(signal));
  let asked = null;
  const redraw = reporting(async () => {
    const zoom = map.getZoom();
    if (hasTiles() || (asked?.zoom === zoom && asked.area.contains(map.getBounds()))) return;
    asked?.controller.abort();
    asked = { zoom, area: map.getBounds().pad(MARGIN_IN_VIEWS), controller: new AbortController() };
    const until = AbortSignal.any([signal, asked.controller.signal]);
    shape.setLatLngs(await readRings({ bbox: boxOf(asked.area) }, until));
  });
  map.on("moveend", redraw);
  signal.addEventListener("abort", () => map.off("moveend", redraw));
  // Else the map is about to be framed, and its pins come first.
  if (state.at) redraw();
}

/** Draws one town's boundary, and gives its bounds, which are invalid if it has none. */
export async function showBoundary(town, signal) {
  const rings = await readRings({ town }, signal);
  const look = { className: "boundary", interactive: false };
  return L.polygon(rings, look).addTo(layersUntil(signal)).getBounds();
}

async function readRings(which, signal) {
  const rings = await get("map/outlines", which, { signal });
  if (rings.length) showCredits([CREDIT]);
  return rings;
}

/** Each name stands at the middle of the town's stations. */
export function nameTowns(pins) {
  const byTown = new Map();
  for (const { town, uf, position } of pins) {
    const sum = byTown.get(town + uf) ?? { name: town, count: 0, lat: 0, lng: 0 };
    sum.count += 1;
    sum.lat += position.lat;
    sum.lng += position.lng;
    byTown.set(town + uf, sum);
  }
  towns = [...byTown.values()]
    .sort((a, b) => b.count - a.count)
    .map(({ name, count, lat, lng }) => ({ name, middle: L.latLng(lat / count, lng / count) }));
  label();
}

/** Larger towns first, each on a free side of its middle; one with no free side stays unnamed. */
function label() {
  labels.clearLayers();
  if (hasTiles()) return;
  const bounds = map.getBounds();
  const taken = clusterBoxes();
  const named = [];
  const inView = towns.filter(({ middle }) => bounds.contains(middle));
  for (const { name, middle } of inView.slice(0, MAX_LABELS)) {
    const at = map.latLngToContainerPoint(middle);
    if (named.some((other) => other.distanceTo(at) < TOWN_GAP_PX)) continue;
    const box = sidesOf(at, name).find((side) => !taken.some((other) => other.overlaps(side)));
    if (!box) continue;
    taken.push(box);
    named.push(at);
    const icon = L.divIcon({
      html: element("span", {}, name),
      className: "town",
      iconSize: box.getSize(),
      iconAnchor: at.subtract(box.min),
    });
    L.marker(middle, { icon, pane: "towns", interactive: false, keyboard: false }).addTo(labels);
  }
}

/** The boxes below and above a point that hold the name within the view. */
function sidesOf(at, name) {
  const half = L.point(name.length * LETTER_PX.width, LETTER_PX.height).divideBy(2);
  const view = L.bounds([0, 0], map.getSize());
  return [CLEARANCE_PX, -CLEARANCE_PX]
    .map((offset) => at.add([0, offset]))
    .map((centre) => L.bounds(centre.subtract(half), centre.add(half)))
    .filter((box) => view.contains(box));
}

function clusterBoxes() {
  const { x, y } = map.getContainer().getBoundingClientRect();
  return [...document.querySelectorAll(".cluster")].map((cluster) => {
    const { left, top, right, bottom } = cluster.getBoundingClientRect();
    return L.bounds([left - x, top - y], [right - x, bottom - y]);
  });
}
