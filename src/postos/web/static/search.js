// The search box and filters, and the pins and the list that follow them.

import { get, latestOnly } from "./api.js";
import { byId, clearProblem, element, fill, reporting } from "./dom.js";
import { formatNumber, term, text } from "./language.js";
import { frame, map, showCredits, visibleBox } from "./map.js";
import { QUALITIES, stationList } from "./parts.js";
import { drawPins } from "./pins.js";
import { nameTowns } from "./towns.js";

const PAGE_SIZE = 30;
const TYPING_PAUSE_MS = 300;
const CLOSEST_ZOOM = 16;

const form = byId("filters");
const nextPinsSignal = latestOnly();
const nextListSignal = latestOnly();
let filters = {};
let typingTimer;

export function startSearch(ufs) {
  const any = () => new Option(text.any, "");
  fill(
    form.elements.uf,
    any(),
    ufs.map((uf) => new Option(uf)),
  );
  fill(
    form.elements.min_quality,
    any(),
    QUALITIES.map((name) => new Option(term(name), name)),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    applyAfter(0);
  };
  form.onreset = form.onchange = () => applyAfter(0);
  form.elements.search.oninput = () => applyAfter(TYPING_PAUSE_MS);
  map.on("moveend", reporting(listVisible));
}

export function filterByUf(uf) {
  form.reset();
  form.elements.uf.value = uf;
  form.querySelector("details").open = true;
}

export async function refreshPins({ reframe }) {
  const answer = await get("map/points", filters, { signal: nextPinsSignal() });
  const pins = answer.pins.map(([cnpj, name, latitude, longitude, quality, town, uf]) => {
    const position = L.latLng(latitude, longitude);
    return { cnpj, name, position, worldPoint: map.project(position, 0), quality, town, uf };
  });
  // By now the user may have opened a station, which keeps the map.
  if (reframe && !location.hash.includes("/")) {
    frame(L.latLngBounds(pins.map((pin) => pin.position)), CLOSEST_ZOOM);
  }
  drawPins(pins);
  nameTowns(pins);
  showCredits(answer.attribution);
  byId("count").textContent = text.counts(formatNumber(pins.length), formatNumber(answer.unpinned));
}

/** With a filter, all that match, pinned or not; without one, those in view. */
export async function refreshList() {
  const wanted = { ...filters, bbox: isFiltered() ? null : visibleBox(), limit: PAGE_SIZE };
  const load = (after) => get("v1/stations", { ...wanted, after }, { signal: nextListSignal() });
  const list = stationList(await load(), "station", (station) => station.brand, load);
  fill(byId("results"), element("h3", {}, isFiltered() ? text.matches : text.in_view), list);
}

async function listVisible() {
  if (!isFiltered() && !byId("stations").hidden) await refreshList();
}

function isFiltered() {
  return Object.keys(filters).length > 0;
}

function applyAfter(delayMs) {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(reporting(apply), delayMs);
}

async function apply() {
  const entries = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
  const chosen = Object.fromEntries(entries.filter(([, value]) => value));
  // Leaving the search box fires `change`; redrawing then would pull the list from under a click.
  if (JSON.stringify(chosen) === JSON.stringify(filters)) return;
  filters = chosen;
  clearProblem();
  await Promise.all([refreshPins({ reframe: true }), refreshList()]);
}
