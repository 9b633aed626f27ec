// Every pinned station, in clusters whose rings show the mix of location qualities.
//
// markercluster needs seconds for a country's stations. So it gets one marker for each occupied
// cell of a fine grid around the view, which is a few hundred, and merges those.

import { element } from "./dom.js";
import { formatNumber, text } from "./language.js";
import { frame, isPhone, map } from "./map.js";
import { QUALITIES } from "./parts.js";
import { drawSpecks } from "./specks.js";

const UNCLUSTERED_ZOOM = 14;
const CLOSEST_ZOOM = 17;
const CELL_PX = 24;
const MARGIN_IN_VIEWS = 0.5;

let allPins = [];
let drawn = null;

map.on("moveend", () => {
  const isCovered = drawn?.zoom === map.getZoom() && drawn.area.contains(map.getBounds());
  if (!isCovered) redraw();
});

export function drawPins(pins) {
  allPins = pins;
  redraw();
  drawSpecks(pins, UNCLUSTERED_ZOOM - 1);
}

function redraw() {
  drawn?.layer.remove();
  const zoom = map.getZoom();
  const area = map.getBounds().pad(MARGIN_IN_VIEWS);
  const around = allPins.filter(({ position }) => area.contains(position));
  const layer =
    zoom < UNCLUSTERED_ZOOM
      ? clusterLayer(zoom).addLayers(cells(around, zoom).map(marker))
      : L.featureGroup(around.map((pin) => marker([pin])));
  layer.on("click clusterclick keypress clusterkeypress", activate).addTo(map);
  drawn = { layer, zoom, area };
}

function cells(pins, zoom) {
  const cellsPerPixel = 2 ** zoom / CELL_PX;
  const byCell = new Map();
  for (const pin of pins) {
    const { x, y } = pin.worldPoint;
    const key = Math.floor(x * cellsPerPixel) * 2 ** 24 + Math.floor(y * cellsPerPixel);
    if (!byCell.has(key)) byCell.set(key, []);
    byCell.get(key).push(pin);
  }
  return [...byCell.values()];
}

function clusterLayer(zoom) {
  return L.markerClusterGroup({
    iconCreateFunction: (cluster) => icon(pinsOf(cluster)),
    disableClusteringAtZoom: zoom + 1,
    maxClusterRadius: isPhone.matches ? 56 : 72,
    showCoverageOnHover: false,
    spiderfyOnMaxZoom: false,
    zoomToBoundsOnClick: false,
    animate: false,
  });
}

function marker(pins) {
  const title = pins.length === 1 ? pins[0].name : "";
  return Object.assign(L.marker(boundsOf(pins).getCenter(), { icon: icon(pins), title }), { pins });
}

function pinsOf(layer) {
  return layer.pins ?? layer.getAllChildMarkers().flatMap((child) => child.pins);
}

function boundsOf(pins) {
  return L.latLngBounds(pins.map((pin) => pin.position));
}

function activate({ layer, originalEvent }) {
  if (originalEvent.type === "keypress" && originalEvent.key !== "Enter") return;
  const pins = pinsOf(layer);
  if (pins.length === 1) {
    location.hash = `station/${pins[0].cnpj}`;
    return;
  }
  const bounds = boundsOf(pins);
  const zoom = map.getZoom();
  frame(bounds, CLOSEST_ZOOM);
  if (map.getZoom() <= zoom) map.setView(bounds.getCenter(), zoom + 1, { animate: false });
  map.getContainer().focus();
}

function icon(pins) {
  if (pins.length === 1)
    return L.divIcon({ className: `pin ${pins[0].quality}`, iconSize: [18, 18] });
  const label = formatNumber(pins.length);
  const ring = element("div", { title: text.cluster(label) }, element("span", {}, label));
  ring.style.background = `conic-gradient(${slices(pins)})`;
  const size = 24 + 6 * String(pins.length).length;
  return L.divIcon({ html: ring, className: "cluster", iconSize: [size, size] });
}

function slices(pins) {
  let end = 0;
  return QUALITIES.map((name) => {
    end += pins.filter(({ quality }) => quality === name).length / pins.length;
    return `var(--${name}) 0 ${end}turn`;
  }).join(",");
}
