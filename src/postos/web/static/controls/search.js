// The search box, which suggests towns, districts and stations, and also takes a CNPJ or a point.

import { Failure, get } from "../api.js";
import { byId, element, fill } from "../dom.js";
import { formatNumber, text } from "../language.js";
import { plainName, plainPlace, signBadge } from "../parts.js";
import { go, state, toStation } from "../state.js";
import { aroundPlace, aroundPoint, placeName } from "./near.js";

const TYPING_PAUSE_MS = 150;
const NOTHING = { places: [], stations: [] };

const input = byId("search");
const list = byId("suggestions");
let asking = null;

input.oninput = () => {
  const signal = startAsking();
  if (!input.value.trim()) return state.search ? go(byWords("")) : offer([]);
  setTimeout(async () => {
    const found = signal.aborted ? null : await suggestions(signal);
    if (!signal.aborted) offer(options(found));
  }, TYPING_PAUSE_MS);
};
input.onkeydown = (event) => {
  if (event.key === "Escape" && !list.hidden) close();
  else if (event.key === "ArrowDown") highlight(1);
  else if (event.key === "ArrowUp") highlight(-1);
  else return;
  event.preventDefault();
};
input.onblur = () => offer([]);
// The box keeps the focus, or the list would close before the click.
list.onmousedown = (event) => event.preventDefault();

byId("search-row").onsubmit = async (event) => {
  event.preventDefault();
  if (highlighted()) return highlighted().click();
  const signal = startAsking();
  const { cnpj, point, stations } = await suggestions(signal);
  if (signal.aborted) return;
  // A CNPJ names one station, wherever it is and whatever it sells.
  if (cnpj && isOnStations()) choose(toStation(cnpj));
  else if (point && !stations.length && isOnStations()) choose(aroundPoint(point));
  else choose(byWords(input.value.trim()));
};

export function showSearch() {
  input.value = state.search;
  close();
}

function isOnStations() {
  return state.view === "stations" || state.view === "station";
}

function startAsking() {
  asking?.abort();
  asking = new AbortController();
  highlighted()?.removeAttribute("aria-selected");
  return asking.signal;
}

/** Without them the words can still be searched for, and that search tells of any failure. */
function suggestions(signal) {
  return get("map/suggestions", { text: input.value || " " }, { signal }).catch((error) => {
    if (error instanceof Failure || signal.aborted) return NOTHING;
    throw error;
  });
}

function toResults(changes) {
  return { view: isOnStations() ? "stations" : state.view, key: "", row: "", at: "", ...changes };
}

function byWords(search) {
  return toResults({ search, at: state.near && state.view === "stations" ? state.at : "" });
}

function toPlace(place) {
  if (place.district) return aroundPlace(place);
  return toResults({ city: place.town, uf: "", search: "", near: "", place: "", unpinned: "" });
}

function options({ point, places, stations }) {
  const mark = (kind) => element("span", { className: `badge mark-${kind}` });
  const words = input.value.trim();
  const ofPlace = (place) => {
    const count = formatNumber(place.stations);
    const note = place.district ? text.district_note : text.town_note(count);
    return option(mark("place"), placeName(place), note, toPlace(place));
  };
  return [
    point && isOnStations() && option(mark("place"), text.around_point, "", aroundPoint(point)),
    ...places.filter(({ district }) => !district || isOnStations()).map(ofPlace),
    ...stations.map((station) => {
      const changes = toStation(station.cnpj);
      return option(signBadge(station), plainName(station), plainPlace(station), changes);
    }),
    !point && option(mark("words"), text.search_for(words), "", byWords(words)),
  ].filter(Boolean);
}

function option(mark, title, note, changes) {
  const label = element("span", {}, element("b", {}, title), element("small", {}, note));
  return element("li", { role: "option", onclick: () => choose(changes) }, mark, label);
}

function offer(offered) {
  offered.forEach((each, index) => (each.id = `suggestion-${index}`));
  fill(list, offered);
  list.hidden = !offered.length;
  input.ariaExpanded = !list.hidden;
  input.removeAttribute("aria-activedescendant");
}

function close() {
  asking?.abort();
  offer([]);
}

function highlighted() {
  return list.querySelector("[aria-selected]");
}

function highlight(step) {
  const all = [...list.children];
  const from = highlighted() ? all.indexOf(highlighted()) : Math.min(0, -step);
  const next = all.at((from + step) % all.length);
  if (!next) return;
  highlighted()?.removeAttribute("aria-selected");
  next.ariaSelected = true;
  next.scrollIntoView({ block: "nearest" });
  input.setAttribute("aria-activedescendant", next.id);
}

function choose(changes) {
  go(changes);
  showSearch();
  // A phone's keyboard would cover the answer.
  if (matchMedia("(pointer: coarse)").matches) input.blur();
}
