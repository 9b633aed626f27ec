// The point that a nearby search starts from: the device's, a place's, or one clicked or typed.

import { Failure, get } from "../api.js";
import { byId, fill } from "../dom.js";
import { formatDistance, formatName, text } from "../language.js";
import { positionOf } from "../layers/spotlight.js";
import { frameAtFirst, layersUntil, map, pickPoints } from "../map.js";
import { reporting } from "../problems.js";
import { DEVICE, go, reload, state } from "../state.js";
import { restSheet } from "./sheet.js";

const RADII_M = [1000, 2000, 5000, 10_000, 25_000, 50_000];
const USUAL_RADIUS_M = { point: 5000, district: 2000, town: 10_000 };
const FRAMED_STATIONS = 6;
const CLOSEST_M = 300;
const LOCATING_TIMEOUT_MS = 15_000;
const ICON = L.divIcon({ className: "origin", iconSize: [22, 22] });

const form = byId("near");
const fields = form.elements;
let picking = null;

byId("near-me").onclick = reporting(async () => {
  searchAround({ ...aroundPoint(await devicePosition(), DEVICE), search: state.search });
});
byId("near-point").onclick = () => {
  showForm(!picking);
  restSheet();
  if (picking) fields.near.select();
};
byId("leave-near").onclick = () => {
  if (state.near) go({ near: "", place: "", radius: "", row: "" });
  showForm(false);
  byId("near-point").focus();
};
fields.radius.onchange = () => fields.near.value.trim() && form.requestSubmit();
form.onsubmit = reporting(async (event) => {
  event.preventDefault();
  const typed = fields.near.value;
  const centre = state.near && typed === originName() ? {} : await aroundTyped(typed);
  searchAround({ ...centre, search: state.search, radius: fields.radius.value, at: "", row: "" });
});

export function nearRadiusM() {
  return Number(state.radius) || USUAL_RADIUS_M.point;
}

/** The next radius out, if there is one. */
export function widerRadiusM() {
  return RADII_M.find((radius) => radius > nearRadiusM());
}

/** The changes that start a search there. Four decimals are about 11 m. */
export function aroundPoint(point, place = "") {
  const near = point.map((degrees) => degrees.toFixed(4)).join(",");
  const elsewhere = { search: "", city: "", uf: "", unpinned: "" };
  return { view: "stations", key: "", near, place, ...elsewhere, at: "", row: "" };
}

export function aroundPlace(place) {
  const radius = String(place.district ? USUAL_RADIUS_M.district : USUAL_RADIUS_M.town);
  return { ...aroundPoint(place.centre, placeName(place)), radius };
}

/** Around coordinates, a link to a map, or the town or district that best fits a name. */
export async function aroundTyped(typed) {
  const { point, places } = await get("map/suggestions", { text: typed || " " });
  const place = places.find(({ centre }) => centre);
  if (!point && !place) throw new Failure("not_a_place");
  return point ? aroundPoint(point) : aroundPlace(place);
}

export function placeName({ town, district }) {
  return district ? `${formatName(district)}, ${town}` : town;
}

export function showNear(signal) {
  showForm(false);
  byId("near-me").ariaPressed = state.place === DEVICE;
  const radius = nearRadiusM();
  const radii = [...new Set([...RADII_M, radius])];
  fill(
    fields.radius,
    radii.map((m) => new Option(formatDistance(m), m, false, m === radius)),
  );
  fields.near.value = originName();
  if (!state.view.startsWith("station") || !origin()) return;
  const layers = layersUntil(signal);
  const isListing = state.view === "stations";
  L.marker(origin(), { icon: ICON, title: originName(), draggable: isListing, keyboard: false })
    .on("dragend", ({ target }) => searchAt(target.getLatLng()))
    .addTo(layers);
  if (isListing)
    L.circle(origin(), { radius, className: "reach", interactive: false }).addTo(layers);
}

/** The point and the first answers, or without any the whole circle. */
export function frameNear(stations) {
  if (!origin()) return;
  const first = stations.map(positionOf).filter(Boolean).slice(0, FRAMED_STATIONS);
  const around = origin().toBounds(2 * (first.length ? CLOSEST_M : nearRadiusM()));
  frameAtFirst(
    first.reduce((bounds, each) => bounds.extend(each), around),
    map.getMaxZoom(),
  );
}

function origin() {
  const [latitude, longitude] = state.near.split(",").map(Number);
  return Number.isFinite(latitude + longitude) ? L.latLng(latitude, longitude) : null;
}

function originName() {
  return state.place === DEVICE ? text.your_position : state.place || state.near.replace(",", ", ");
}

function showForm(isPicking) {
  picking?.abort();
  picking = isPicking ? new AbortController() : null;
  if (picking) pickPoints(searchAt, picking.signal);
  byId("near-point").ariaPressed = isPicking;
  form.hidden = !isPicking && !(state.near && state.view === "stations");
  form.querySelector("p").hidden = !isPicking;
}

function searchAt({ lat, lng }) {
  searchAround({ ...aroundPoint([lat, lng]), search: state.search, radius: fields.radius.value });
}

/** To repeat a search brings the map back to it. */
function searchAround(changes) {
  const before = [state.near, nearRadiusM()].join();
  go(changes);
  if ([state.near, nearRadiusM()].join() === before) reload();
}

function devicePosition() {
  return new Promise((resolve, reject) => {
    navigator.geolocation.getCurrentPosition(
      ({ coords }) => resolve([coords.latitude, coords.longitude]),
      () => reject(new Failure("no_position")),
      { timeout: LOCATING_TIMEOUT_MS },
    );
  });
}
