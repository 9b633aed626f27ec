// The card of one station: what a driver needs first, and then what the registry says of it.

import { Failure, get } from "../api.js";
import { element, focusHeading, show } from "../dom.js";
import {
  formatCnpj,
  formatDay,
  formatFuel,
  formatName,
  formatNumber,
  term,
  text,
} from "../language.js";
import { positionOf, spotlight } from "../layers/spotlight.js";
import { showCredits } from "../map.js";
import {
  definitions,
  heading,
  link,
  muted,
  notice,
  plainName,
  plainPlace,
  plainSign,
  shareButton,
  signBadge,
  table,
} from "../parts.js";
import { state, toList, toStation, unfiltered } from "../state.js";
import { priceChart } from "./chart.js";
import { historyItems } from "./history.js";
import { priceTiles } from "./prices.js";
import { whereabouts } from "./whereabouts.js";

const UNFOLDED_ITEMS = 3;
const WARNING_STATES = ["suspended", "revoked", "closed-temporarily", "closed"];

export async function showCard(signal) {
  const read = (key) => key && get(`v1/stations/${encodeURIComponent(key)}`, {}, { signal });
  const station = await read(state.key).catch((error) => {
    // A mistyped CNPJ fails its check digits, and is refused before it is looked for.
    throw error.code === "invalid_request" ? new Failure("not_found") : error;
  });
  const [successor, predecessor, prices, { signs }] = await Promise.all([
    read(station.succeeded_by),
    read(station.predecessor),
    get("map/prices", { cnpj: station.cnpj }, { signal }),
    get("map/choices", {}, { signal }),
  ]);
  const { cnpj, municipality_ibge: city, price_window: days } = station;
  const lines = { station: { cnpj }, town: { city } };
  show(
    head(station),
    warnings(station, successor),
    priceTiles(prices, days),
    wayThere(station),
    days && priceChart(lines, prices[0]?.product, days, signal),
    part(term("products"), station.products, products),
    part(text.samples, station.samples, samples),
    part(text.inspections, station.inspections, inspections),
    element("h3", {}, text.location),
    whereabouts(station, signal),
    folded(text.facts, facts(station)),
    folded(text.history, element("ol", { className: "history" }, historyItems(station, signs))),
    predecessor && muted(relative(text.predecessor, predecessor)),
  );
  focusHeading();
  showCredits(station.attribution);
  await spotlight(station, signal);
}

function head(station) {
  const { municipality, uf } = station;
  const town = `${municipality}/${uf}`;
  const street = plainPlace(station).slice(0, -town.length);
  return element(
    "div",
    { className: "card-head" },
    Object.assign(link("", toList()), { className: "icon back", ariaLabel: text.back }),
    heading(plainName(station)),
    signBadge(station),
    element(
      "p",
      { className: "muted" },
      plainSign(station) && [element("b", {}, plainSign(station)), " · "],
      street,
      link(town, { ...unfiltered(), view: "stations", key: "", city: town }),
    ),
  );
}

/** What could make the trip a wasted one. */
function warnings(station, successor) {
  const states = ["authorization", "operation"].filter((name) => {
    return WARNING_STATES.includes(station[name]);
  });
  return [
    states.map((name) => notice(`${term(name)}: ${term(station[name])}`)),
    successor && notice(relative(text.successor, successor)),
    !successor && !station.in_latest_snapshot && notice(text.absent),
  ];
}

/** Links hold the station alone. Without a pin to rely on, they hold its address. */
function wayThere(station) {
  const { latitude, longitude, address, district, municipality, uf, cnpj } = station;
  const isByPin = positionOf(station) && !station.location_doubt;
  const written = [address, district, municipality, uf].filter(Boolean).join(", ");
  const destination = encodeURIComponent(isByPin ? `${latitude},${longitude}` : written);
  const out = (label, href, className) => {
    return element("a", { href, className, target: "_blank", rel: "noreferrer" }, label);
  };
  const google = `https://www.google.com/maps/dir/?api=1&destination=${destination}`;
  const waze = `https://waze.com/ul?${isByPin ? "ll" : "q"}=${destination}&navigate=yes`;
  return [
    element(
      "div",
      { className: "actions way-there" },
      out(text.directions, google, "action primary"),
      out("Waze", waze, "action"),
      shareButton(() => `#station/${cnpj}`),
    ),
    !isByPin && notice(positionOf(station) ? text.doubted_route : text.unpinned_route),
  ];
}

function relative(label, other) {
  return [`${label}: `, link(plainName(other), toStation(other.cnpj))];
}

function part(title, items, present) {
  return items.length > 0 && [element("h3", {}, title), present(items)];
}

function folded(title, content) {
  return element("details", { className: "fold" }, element("summary", {}, title), content);
}

function facts(station) {
  return definitions({
    cnpj: formatCnpj(station.cnpj),
    legal_name: formatName(station.legal_name),
    distributor: station.sign && station.brand,
    brand_since: formatDay(station.brand_since),
    complement: station.complement,
    postal_code: station.postal_code?.replace(/^(\d{5})(\d{3})$/, "$1-$2"),
    authorization_ref: station.authorization_ref,
    authorized_on: formatDay(station.authorized_on),
    authorization: term(station.authorization),
    operation: term(station.operation),
    eligibility: term(station.eligibility),
    first_seen: formatDay(station.first_seen),
    last_seen: formatDay(station.last_seen),
  });
}

function products(sold) {
  const amount = (value) => (value === null ? "–" : formatNumber(value));
  const rows = sold.map(({ name, tank_m3, nozzles }) => [
    formatFuel(name),
    amount(tank_m3),
    amount(nozzles),
  ]);
  return table([text.product, text.tank, text.nozzles], rows);
}

function samples(taken) {
  const items = taken.map(({ product, collected_on, conforming, failed_assays: failed }) => {
    const result = conforming ? text.conforming : element("mark", {}, text.nonconforming);
    const assays = failed.map(({ assay }) => assay).join(", ");
    return dated(collected_on, [
      product ? formatFuel(product) : text.sample,
      conforming === null ? text.no_result : result,
      assays,
    ]);
  });
  return [latestFirst(items), muted(text.samples_note)];
}

function inspections(documents) {
  const items = documents.map(({ issued_on, procedure, results }) => {
    return dated(issued_on, [procedure, ...results]);
  });
  return [latestFirst(items), muted(text.inspections_note)];
}

function latestFirst(items) {
  const list = (some) => element("ol", { className: "history" }, some);
  const earlier = items.slice(UNFOLDED_ITEMS);
  const summary = element("summary", {}, text.earlier(formatNumber(earlier.length)));
  return [
    list(items.slice(0, UNFOLDED_ITEMS)),
    earlier.length > 0 && element("details", { className: "further" }, summary, list(earlier)),
  ];
}

function dated(day, facts) {
  const line = facts.filter(Boolean).map((fact, index) => [index > 0 && " · ", fact]);
  return element("li", {}, element("time", {}, formatDay(day)), element("p", {}, line));
}
