// The pieces that the list, the card and the review screen share.

import { button, element } from "./dom.js";
import { formatDay, formatDistance, term, text } from "./language.js";

/** Best first. */
export const QUALITIES = ["reviewed", "osm-mapped", "anp-reported", "address-point"];

export function stationName(station) {
  return station.trade_name ?? station.legal_name;
}

export function stationPlace({ address, district, municipality, uf }) {
  return [address, district, `${municipality}/${uf}`].filter(Boolean).join(" · ");
}

export function qualityLabel(quality) {
  const name = term(quality === "unknown" ? "no_pin" : quality);
  return element("span", { className: `quality ${quality}` }, name);
}

export function stationHeading(station) {
  return [
    element("h2", { tabIndex: -1 }, stationName(station)),
    element("p", { className: "muted" }, stationPlace(station)),
  ];
}

export function letter(index) {
  return String.fromCharCode("A".charCodeAt(0) + index);
}

export function candidateName({ source, family }) {
  return term(source === "pmqc" ? source : family);
}

export function candidateCard(candidate, index, ...actions) {
  const { outcome, reason, label, key, distance_m, observed_at, latitude, longitude } = candidate;
  const notes = [
    label,
    distance_m && text.from_pin(formatDistance(distance_m)),
    latitude !== null && longitude !== null && coordinates(candidate),
    [key, formatDay(observed_at)].filter(Boolean).join(" · "),
  ];
  const badge = element("span", { className: `letter is-${outcome}` }, letter(index));
  return element(
    "li",
    { className: "candidate" },
    element("h4", {}, badge, candidateName(candidate)),
    element("p", {}, element("b", {}, term(outcome)), reason && `: ${term(reason)}`),
    notes.filter(Boolean).map((note) => element("p", { className: "muted" }, note)),
    actions.length && element("div", { className: "actions" }, actions),
  );
}

export function coordinates({ latitude, longitude }) {
  return `${latitude.toFixed(6)}, ${longitude.toFixed(6)}`;
}

export function table(header, rows) {
  const line = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map((cell) => element(tag, {}, cell)),
    );
  return element(
    "table",
    {},
    element("thead", {}, line("th", header)),
    element(
      "tbody",
      {},
      rows.map((cells) => line("td", cells)),
    ),
  );
}

/** Stations that link to `#section/CNPJ`, and a button that appends `load(after)`'s next page. */
export function stationList(firstPage, section, describe, load) {
  const list = element("ul", { className: "station-list" });
  const more = button(text.more, async () => {
    const lastLink = list.lastChild.firstChild;
    append(await load(more.value));
    lastLink.focus();
  });
  function append({ stations, next }) {
    list.append(...stations.map((station) => stationRow(station, section, describe(station))));
    Object.assign(more, { value: next, hidden: !next });
  }
  append(firstPage);
  return firstPage.stations.length ? [list, more] : element("p", {}, text.no_stations);
}

function stationRow(station, section, note) {
  const link = element(
    "a",
    { href: `#${section}/${station.cnpj}` },
    element("b", {}, stationName(station)),
    element("span", { className: "muted" }, stationPlace(station)),
    element("span", { className: "note" }, qualityLabel(station.location_quality), note),
  );
  return element("li", {}, link);
}
