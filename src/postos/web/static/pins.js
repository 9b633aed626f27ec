// Every pinned station, in clusters whose rings show the mix of kinds inside.
//
// markercluster needs seconds for a country's stations. So it gets one marker for each occupied
// cell of a fine grid around the view, which is a few hundred, and merges those.

import { areasAt } from "./layers/areas.js";
import { element } from "./dom.js";
import { formatAmount, formatNumber, formatPrice, text } from "./language.js";
import { frame, isPhone, map } from "./map.js";
import { link, shortName } from "./parts.js";
import { drawSpecks } from "./layers/specks.js";
import { go, state, toStation } from "./state.js";
import { nameTowns } from "./layers/towns.js";

const UNCLUSTERED_ZOOM = 14;
// From here on, pins stand alone if the view has no more than these.
const FEW = { zoom: 11, pins: 160 };
const TAG_PX = L.point(54, 24);
const TAGS_ABOVE_PX = 100;
const CLOSEST_ZOOM = 17;
// From farther out, the lowest price of a cluster is no trip that anyone would make.
const LOWEST_PRICE_ZOOM = 10;
const CELL_PX = 24;
const MARGIN_IN_VIEWS = 0.5;
// A finger needs a larger target than the eye does.
const REACH_PX = 20;
const SAME_SPOT_PX = 3;

let allPins = [];
let allKinds = [];
let drawn = null;

map.on("moveend", () => {
  const isCovered = drawn?.zoom === map.getZoom() && drawn.area.contains(map.getBounds());
  if (!isCovered) redrawPins();
});

map.on("click", ({ latlng }) => openAt(latlng));

/** `kind` gives its colour. A pin may also be given a `price` or an `initial` to show. */
export function makePin(cnpj, name, latitude, longitude, kind, town, uf, doubt) {
  const position = L.latLng(latitude, longitude);
  return { cnpj, name, position, worldPoint: map.project(position, 0), kind, town, uf, doubt };
}

export function drawPins(pins, kinds) {
  [allPins, allKinds] = [pins, kinds];
  redrawPins();
  drawSpecks(pins, kinds, UNCLUSTERED_ZOOM - 1);
  nameTowns(pins);
}

/** Without the open station, which has a pin of its own. */
export function redrawPins() {
  drawn?.layer.remove();
  const [zoom, view] = [map.getZoom(), map.getBounds()];
  const area = view.pad(MARGIN_IN_VIEWS);
  const around = allPins.filter(
    ({ cnpj, position }) => area.contains(position) && cnpj !== state.key,
  );
  const areFew = () => around.filter(({ position }) => view.contains(position)).length <= FEW.pins;
  const isClustered = zoom < UNCLUSTERED_ZOOM && !(zoom >= FEW.zoom && areFew());
  const layer = isClustered
    ? clusterLayer(zoom).addLayers(cells(around, zoom).map(marker))
    : L.featureGroup(withRoomForTags(around).map((pin) => marker([pin])));
  layer.on("click clusterclick keypress clusterkeypress", activate).addTo(map);
  map.getContainer().classList.toggle("clustered", isClustered);
  drawn = { layer, zoom, area, isClustered };
}

/** Whether the place is well inside a view whose pins stand alone. */
export function isAmongPins(position) {
  return drawn?.isClustered === false && map.getBounds().pad(-0.25).contains(position);
}

/** A price whose tag would overlap a lower one's is left out, and its pin keeps the colour. */
function withRoomForTags(pins) {
  const tags = [];
  const cheapestFirst = pins.toSorted((a, b) => (a.price ?? 0) - (b.price ?? 0));
  return cheapestFirst.map((pin) => {
    if (!pin.price) return pin;
    const corner = map.project(pin.position);
    const tag = L.bounds(corner, corner.add(TAG_PX));
    if (tags.some((other) => other.overlaps(tag))) return { ...pin, price: null };
    tags.push(tag);
    return pin;
  });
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
  const [{ name, price }] = pins;
  const title = pins.length === 1 ? shortName(name) : "";
  const look = { icon: icon(pins), title, zIndexOffset: price ? TAGS_ABOVE_PX : 0 };
  return Object.assign(L.marker(boundsOf(pins).getCenter(), look), { pins });
}

function pinsOf(layer) {
  return layer.pins ?? layer.getAllChildMarkers().flatMap((child) => child.pins);
}

export function boundsOf(pins) {
  return L.latLngBounds(pins.map((pin) => pin.position));
}

function activate({ layer, originalEvent: event }) {
  if (event.type === "keypress" && event.key !== "Enter") return;
  const pins = pinsOf(layer);
  if (pins.length > 1) zoomInto(pins);
  // A price's tag is large enough to aim at.
  else if (event.detail) openAt(pins[0].price ? pins[0].position : map.mouseEventToLatLng(event));
  else go(toStation(pins[0].cnpj));
}

function zoomInto(pins) {
  const bounds = boundsOf(pins);
  const zoom = map.getZoom();
  frame(bounds, CLOSEST_ZOOM);
  if (map.getZoom() <= zoom) map.setView(bounds.getCenter(), zoom + 1, { animate: false });
  map.getContainer().focus();
}

/** A click means the nearest pin, whichever is drawn on top, or else the areas around it. */
function openAt(place) {
  if (map.getContainer().classList.contains("picking")) return;
  const pins = pinsNearest(place);
  const found = pins.length ? pins : areasAt(place);
  if (found.length === 1) go(toStation(found[0].cnpj));
  if (found.length > 1) {
    const links = found.map(({ cnpj, name }) => {
      return element("li", {}, link(shortName(name), toStation(cnpj)));
    });
    const choices = element("ul", { className: "choices" }, links);
    choices.addEventListener("click", () => map.closePopup());
    map.openPopup(choices, place, { closeButton: false, autoPan: false, maxHeight: 160 });
  }
}

/** More than one only if they lie too close together to aim at. */
function pinsNearest(place) {
  const gapPx = (a, b) => map.project(a).distanceTo(map.project(b));
  const alone = drawn?.layer
    .getLayers()
    .filter((each) => each.pins.length === 1 && each.getElement());
  const inReach = (alone ?? [])
    .map(({ pins }) => pins[0])
    .filter(({ position }) => gapPx(position, place) <= REACH_PX);
  inReach.sort((a, b) => gapPx(a.position, place) - gapPx(b.position, place));
  return inReach.filter(({ position }) => gapPx(position, inReach[0].position) <= SAME_SPOT_PX);
}

function icon(pins) {
  if (pins.length === 1) return pinIcon(pins[0]);
  const label = formatNumber(pins.length);
  const ring = element("div", { title: text.cluster(label) }, element("span", {}, label));
  ring.style.background = `conic-gradient(${slices(pins)})`;
  if (map.getZoom() >= LOWEST_PRICE_ZOOM) {
    const lowest = pins.reduce((least, { price }) => Math.min(least, price ?? least), Infinity);
    if (lowest < Infinity) ring.dataset.lowest = text.from_price(formatAmount(lowest));
  }
  const size = 24 + 6 * String(pins.length).length;
  return L.divIcon({ html: ring, className: "cluster", iconSize: [size, size] });
}

function pinIcon({ name, kind, doubt, price, initial }) {
  // Among prices, a station without one stays a dot until there is room.
  const isDot = kind === "unpriced" && map.getZoom() < UNCLUSTERED_ZOOM;
  const ariaLabel = [shortName(name), price && formatPrice(price)].filter(Boolean).join(", ");
  const html = element(
    "span",
    { role: "img", ariaLabel },
    price ? formatAmount(price) : !isDot && initial,
  );
  const className = `pin ${kind} ${price ? "tagged" : ""} ${doubt ? "in-doubt" : ""}`;
  return L.divIcon({ html, className, iconSize: price ? TAG_PX : [24, 24] });
}

function slices(pins) {
  const counts = Object.fromEntries(allKinds.map((name) => [name, 0]));
  for (const { kind } of pins) counts[kind] += 1;
  let end = 0;
  return allKinds
    .map((name) => {
      end += counts[name] / pins.length;
      return `var(--${name}) 0 ${end}turn`;
    })
    .join(",");
}
