// The point that a nearby search starts from: the device's, or one clicked, dragged or typed.

import { Failure, get } from "./api.js";
import { byId, fill } from "./dom.js";
import { formatDistance, text } from "./language.js";
import { frameAtFirst, layersUntil, map, pickPoints } from "./map.js";
import { reporting } from "./problems.js";
import { go, state } from "./state.js";

const RADII_M = [1000, 2000, 5000, 10_000, 25_000, 50_000];
const USUAL_RADIUS_M = 5000;
const LOCATING_TIMEOUT_MS = 15_000;
const ICON = L.divIcon({ className: "origin", iconSize: [22, 22] });

const form = byId("near");
let picking = null;

byId("near-me").onclick = reporting(async () => searchAround(await devicePosition()));
byId("near-point").onclick = () => {
  if (picking) return showForm(false);
  showForm(true);
  form.elements.near.focus();
};
form.elements.radius.onchange = ({ target }) => go({ radius: target.value, at: "", row: "" });
form.onsubmit = reporting(async (event) => {
  event.preventDefault();
  const { latitude, longitude } = await get("map/point", { text: form.elements.near.value || " " });
  searchAround({ lat: latitude, lng: longitude });
});

export function nearRadiusM() {
  return Number(state.radius) || USUAL_RADIUS_M;
}

export function showNear(signal) {
  const isOffered = state.view === "stations";
  byId("near-me").hidden = byId("near-point").hidden = !isOffered;
  // It counts the whole directory, which says nothing of this neighbourhood.
  byId("count").hidden = Boolean(state.near);
  showForm(false);
  const radius = nearRadiusM();
  fill(
    form.elements.radius,
    RADII_M.map((m) => new Option(formatDistance(m), m, false, m === radius)),
  );
  form.elements.near.value = state.near.replace(",", ", ");
  const [latitude, longitude] = state.near.split(",").map(Number);
  if (!isOffered || !Number.isFinite(latitude + longitude)) return;
  const origin = L.latLng(latitude, longitude);
  const layers = layersUntil(signal);
  L.circle(origin, { radius, className: "reach", interactive: false }).addTo(layers);
  L.marker(origin, { icon: ICON, title: text.point, draggable: true, keyboard: false })
    .on("dragend", ({ target }) => searchAround(target.getLatLng()))
    .addTo(layers);
  frameAtFirst(origin.toBounds(2 * radius), map.getMaxZoom());
}

function showForm(isPicking) {
  picking?.abort();
  picking = isPicking ? new AbortController() : null;
  if (picking) pickPoints(searchAround, picking.signal);
  byId("near-point").ariaPressed = isPicking;
  form.hidden = !isPicking && !(state.near && state.view === "stations");
  form.querySelector("p").hidden = !isPicking;
}

/** Four decimals are about 11 m. */
function searchAround({ lat, lng }) {
  const near = `${lat.toFixed(4)},${lng.toFixed(4)}`;
  if (near === state.near) showForm(false);
  else go({ near, unpinned: "", at: "", row: "" });
}

function devicePosition() {
  return new Promise((resolve, reject) => {
    navigator.geolocation.getCurrentPosition(
      ({ coords }) => resolve({ lat: coords.latitude, lng: coords.longitude }),
      () => reject(new Failure("no_position")),
      { timeout: LOCATING_TIMEOUT_MS },
    );
  });
}
