// The pieces that the lists, the card and the review screen share.

import { byId, element } from "./dom.js";
import { capitalise, formatName, term, text } from "./language.js";
import { reporting } from "./problems.js";
import { address, go, state } from "./state.js";

/** Best first. */
export const QUALITIES = ["reviewed", "osm-mapped", "anp-reported", "address-point"];

/** Those that have a colour of their own. */
export const SIGNS = ["petrobras", "ipiranga", "shell", "ale"];

const KIND_OF_COMPANY = /([ ,-]+(LTDA|LIMITADA|EIRELI|EPP|ME|S[./]A)\.?)+[ -]*$/;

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

/** A button that stays down while its choice holds. */
export function toggle(id, label, isOn, changes) {
  const control = button(label, () => go({ ...changes, row: "" }));
  return Object.assign(control, { id, ariaPressed: isOn });
}

/** Hands over a link by the phone's own menu, else by the clipboard, and else shows it to copy. */
export function shareButton(hash) {
  const share = async () => {
    const url = new URL(hash(), location.href).href;
    // It is refused only when the user closes the menu.
    if (navigator.share) return navigator.share({ url }).catch(() => {});
    const copying = navigator.clipboard?.writeText(url) ?? Promise.reject();
    const label = await copying.then(() => text.link_copied).catch(() => text.copy_link);
    byId("shared").replaceChildren(`${label} `, element("samp", {}, url));
  };
  return button(text.share, share, "share");
}

export function labelled(label, control) {
  return element("label", {}, element("span", {}, label), control);
}

/** A menu of `[value, label]` pairs that sets the state's `name`. */
export function stateMenu(name, choices, chosen = state[name], alongWith = {}) {
  const options = choices.map(
    ([value, label]) => new Option(label, value, false, value === chosen),
  );
  const onchange = ({ target }) => go({ ...alongWith, [name]: target.value, row: "" });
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

export function definitions(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  const pair = ([name, value]) => [element("dt", {}, term(name)), element("dd", {}, value)];
  return element("dl", {}, given.map(pair));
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

/** Without the registry's capitals and the kind of company, which only a reviewer needs to see. */
export function shortName(name) {
  return formatName(name.replace(KIND_OF_COMPANY, ""));
}

export function plainName(station) {
  return shortName(stationName(station));
}

export function plainPlace({ address, district, municipality, uf }) {
  const [street, area] = [address, district].map((part) => part && formatName(part));
  return stationPlace({ address: street, district: area, municipality, uf });
}

export function stationPlace({ address, district, municipality, uf }) {
  return [address, district, `${municipality}/${uf}`].filter(Boolean).join(" · ");
}

export function stationSign({ sign, brand }) {
  return sign ?? (brand && text.unbranded);
}

export function signKind(sign) {
  if (!sign) return "unbranded";
  return SIGNS.includes(sign.toLowerCase()) ? sign.toLowerCase() : "other-brand";
}

/** The sign's initial in its colour, as on the map. */
export function signBadge({ sign }) {
  return element("span", { className: `badge ${signKind(sign)}`, ariaHidden: true }, sign?.[0]);
}

export function plainSign(station) {
  return station.sign ? formatName(station.sign) : stationSign(station);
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

export function coordinates({ latitude, longitude }) {
  return `${latitude.toFixed(6)}, ${longitude.toFixed(6)}`;
}
