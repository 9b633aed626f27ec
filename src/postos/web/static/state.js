// The page's one state, kept in its address: `#station/CNPJ?uf=RJ&at=-22.9,-43.2,12`.
//
// Controls only change the state. Everything drawn follows it, so a link, a reload and the
// browser's Back all lead to the same page.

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

const VIEWS = ["stations", "station", "changes", "coverage", "review"];
const OPTIONS = [
  ...FILTERS,
  ...["unpinned", "near", "radius", "order"], // the list of stations
  ...["start", "end", "kind"], // the changes
  "reason", // the review queue
  "row", // how far down the list is scrolled, in rows
  "at", // the map's centre and zoom; without it, the view frames what it shows
  "lang",
];

const followers = [];
let reloads = 0;

/** Every value is text, and empty when unset. */
export let state = parse(location.hash);

addEventListener("popstate", () => adopt(location.hash));

export function filters() {
  return Object.fromEntries(
    FILTERS.filter((name) => state[name]).map((name) => [name, state[name]]),
  );
}

export function address(changes) {
  const next = { ...state, ...changes };
  const given = OPTIONS.filter((name) => next[name]).map((name) => [name, next[name]]);
  const query = String(new URLSearchParams(given)).replaceAll("%2C", ",");
  return `#${next.view}${next.key && `/${next.key}`}${query && `?${query}`}`;
}

/** A step that the browser's Back undoes. */
export function go(changes) {
  const list = state.key ? history.state?.list : state;
  history.pushState({ list }, "", address(changes));
  adopt(location.hash);
}

/** A change that is too small to be a step of its own. */
export function amend(changes) {
  history.replaceState(history.state, "", address(changes));
  adopt(location.hash);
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

function adopt(hash) {
  state = parse(hash);
  queueMicrotask(update);
}

function parse(hash) {
  // A masked CNPJ has a slash of its own.
  const [, view, key, query] = /^#?([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash);
  const given = new URLSearchParams(query);
  const options = Object.fromEntries(OPTIONS.map((name) => [name, given.get(name) ?? ""]));
  const isKnown = VIEWS.includes(view) && (view !== "station" || key);
  const hasKey = view === "station" || view === "review";
  return Object.freeze({ view: isKnown ? view : "stations", key: hasKey ? key : "", ...options });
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
