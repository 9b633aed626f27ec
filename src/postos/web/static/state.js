// The page's one state, kept in its address: `#station/CNPJ?uf=RJ&at=-22.9,-43.2,12`.
//
// Controls only change the state. Everything drawn follows it, so a link, a reload and the
// browser's Back all lead to the same page. Only where the device is stays out of the address:
// the browser's history holds that, so that no link gives it away.

/** These are the API's filters, by the same names. */
export const FILTERS = [
  "search",
  "uf",
  "city",
  "brand",
  "product",
  "min_quality",
  "in_doubt",
  "current",
];

/** As `place`, it says that `near` is the device's position. */
export const DEVICE = "device";

const VIEWS = ["stations", "station", "changes", "coverage", "review"];
const OPTIONS = [
  ...FILTERS,
  ...["unpinned", "near", "place", "radius", "order"], // the list of stations
  ...["start", "end", "kind"], // the changes
  "reason", // the review queue
  "layer", // what the pins show
  "row", // how far down the list is scrolled, in rows
  "at", // the map's centre and zoom; without it, the view frames what it shows
  "lang",
];

const followers = [];
let reloads = 0;
let knowsDevice = false;

/** Every value is text, and empty when unset. */
export let state;

adopt();
addEventListener("popstate", adopt);

export function filters() {
  return Object.fromEntries(
    FILTERS.filter((name) => state[name]).map((name) => [name, state[name]]),
  );
}

/** Changes that undo every choice of stations. */
export function unfiltered() {
  const names = [...FILTERS, "unpinned", "near", "place", "order", "start", "end", "kind"];
  return Object.fromEntries([...names, "row", "at"].map((name) => [name, ""]));
}

export function address(changes) {
  const next = { ...state, ...changes };
  const hidden = unlinked(next) ?? {};
  const shown = OPTIONS.filter((name) => next[name] && !(name in hidden));
  const query = String(new URLSearchParams(shown.map((name) => [name, next[name]])));
  return `#${next.view}${next.key && `/${next.key}`}${query && `?${query.replaceAll("%2C", ",")}`}`;
}

/** A step that the browser's Back undoes. */
export function go(changes) {
  const list = state.key ? history.state?.list : state;
  history.pushState({ list, unlinked: unlinked({ ...state, ...changes }) }, "", address(changes));
  adopt();
}

/** A change that is too small to be a step of its own. */
export function amend(changes) {
  const entry = { ...history.state, unlinked: unlinked({ ...state, ...changes }) };
  history.replaceState(entry, "", address(changes));
  adopt();
}

/** A reviewer stays on the review screen. */
export function toStation(key, view = state.view === "review" ? "review" : "station") {
  return { view, key, at: "", row: "" };
}

/** From a station to the list that it was opened from, as that was left. */
export function toList() {
  const view = state.view === "review" ? "review" : "stations";
  const list = history.state?.list;
  const fits = list && (view !== "review" || list.view === "review");
  return fits ? { ...list, lang: state.lang } : { view, key: "" };
}

/**
 * Calls `draw(signal)` now, and again whenever the language or `inputs()` changes. The signal
 * aborts at the next call, so that no late answer wins.
 */
export function follow(inputs, draw) {
  followers.push({ inputs, draw });
  queueMicrotask(update);
}

/** Draws everything again, because the directory may have changed. */
export function reload() {
  reloads += 1;
  queueMicrotask(update);
}

/** Once the map has been centred on the device, its centre would tell as much as the point. */
function unlinked({ near, place, radius, at }) {
  if (place === DEVICE) return { near, place, radius, at };
  return knowsDevice ? { at } : null;
}

function adopt() {
  knowsDevice ||= Boolean(history.state?.unlinked);
  state = Object.freeze({ ...parse(location.hash), ...history.state?.unlinked });
  queueMicrotask(update);
}

function parse(hash) {
  // A masked CNPJ has a slash of its own.
  const [, view, key, query] = /^#?([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash);
  const given = new URLSearchParams(query);
  const options = Object.fromEntries(OPTIONS.map((name) => [name, given.get(name) ?? ""]));
  const isKnown = VIEWS.includes(view) && (view !== "station" || key);
  const hasKey = view === "station" || view === "review";
  return { view: isKnown ? view : "stations", key: hasKey ? key : "", ...options };
}

function update() {
  for (const follower of followers) {
    const seen = JSON.stringify([reloads, state.lang, follower.inputs()]);
    if (seen === follower.seen) continue;
    follower.controller?.abort();
    Object.assign(follower, { seen, controller: new AbortController() });
    follower.draw(follower.controller.signal);
  }
}
