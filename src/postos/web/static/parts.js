// The pieces that the lists, the card and the review screen share.

import { element } from "./dom.js";
import { capitalise, formatDay, formatDistance, term, text } from "./language.js";
import { reporting } from "./problems.js";
import { address, amend, go, state, toList } from "./state.js";

/** Best first. */
export const QUALITIES = ["reviewed", "osm-mapped", "anp-reported", "address-point"];

/** The changes apply to the state at the time of the click, when the map may have moved. */
export function link(label, changes) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return element("a", { href: address(changes), onclick }, label);
}

export function button(label, action, className = "") {
  return element("button", { type: "button", className, onclick: reporting(action) }, label);
}

export function labelled(label, control) {
  return element("label", {}, element("span", {}, label), control);
}

/** A menu of `[value, label]` pairs that sets the state's `name`. */
export function stateMenu(name, choices, chosen = state[name], alongWith = {}) {
  const options = choices.map(
    ([value, label]) => new Option(label, value, false, value === chosen),
  );
  const onchange = ({ target }) => amend({ ...alongWith, [name]: target.value, row: "" });
  return element("select", { id: `menu-${name}`, onchange }, options);
}

export function heading(title) {
  return element("h2", { tabIndex: -1 }, title);
}

export function muted(...children) {
  return element("p", { className: "muted" }, children);
}

export function notice(...children) {
  return element("p", { className: "notice" }, children);
}

export function table(header, rows) {
  const line = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map((cell) => element(tag, {}, cell)),
    );
  const body = rows.map((cells) => line("td", cells));
  return element("table", {}, element("thead", {}, line("th", header)), element("tbody", {}, body));
}

/** A word beside the mark that stands for it on the map. */
export function keyEntry(kind) {
  return element("span", { className: `quality ${kind}` }, term(kind));
}

export function locationLabel({ location_quality, location_doubt, approx_method }) {
  if (approx_method) return keyEntry("approximate");
  if (location_doubt) return keyEntry("in-doubt");
  return keyEntry(location_quality === "unknown" ? "no_pin" : location_quality);
}

export function stationName(station) {
  return station.trade_name ?? station.legal_name;
}

export function stationPlace({ address, district, municipality, uf }) {
  return [address, district, `${municipality}/${uf}`].filter(Boolean).join(" · ");
}

export function stationSign({ sign, brand }) {
  return sign ?? (brand && text.unbranded);
}

export function stationHeading(station) {
  return [
    Object.assign(link(text.back, toList()), { className: "back" }),
    heading(stationName(station)),
    muted(stationPlace(station)),
  ];
}

export function whyUnpinned({ candidates, reason, succeeded_by }) {
  if (succeeded_by) return text.has_successor;
  const anp = candidates.find(({ key }) => key === "anp");
  const fault = anp ? text.anp_fault(term(anp.reason)) : term("no_api_point");
  const isSaid = ["no_api_point", anp?.reason].includes(reason);
  return `${capitalise(fault)}; ${isSaid ? text.no_other_source : term(reason)}.`;
}

export function letter(index) {
  return String.fromCharCode("A".charCodeAt(0) + index);
}

export function letterBadge({ outcome }, index) {
  return element("span", { className: `letter is-${outcome}` }, letter(index));
}

export function candidateName({ source, family }) {
  return term(source === "pmqc" ? source : family);
}

/** Each further rule exists once for OSM and once for the census. */
export function ruleName(rule) {
  const [, family, method] = /^(osm|cnefe)_(.+)/.exec(rule) ?? [];
  return rule in text.terms || !family
    ? term(rule)
    : `${term(family)}: ${text.rules[method] ?? term(method)}`;
}

export function candidateDetails(candidate, index) {
  const { outcome, reason, label, key, distance_m, observed_at, latitude, longitude } = candidate;
  const gap = distance_m && text.from_pin(formatDistance(distance_m));
  const place = latitude !== null && longitude !== null && coordinates(candidate);
  const notes = [label, place, key !== "anp" && key, formatDay(observed_at)];
  return [
    letterBadge(candidate, index),
    element(
      "div",
      {},
      element("h4", {}, candidateName(candidate), gap && element("small", {}, gap)),
      element("p", {}, term(outcome), reason && ` · ${capitalise(term(reason))}`),
      muted(notes.filter(Boolean).join(" · ")),
    ),
  ];
}

export function coordinates({ latitude, longitude }) {
  return `${latitude.toFixed(6)}, ${longitude.toFixed(6)}`;
}
