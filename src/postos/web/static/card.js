// The card of one station: where it is and how surely, its prices, its facts and its history.

import { get } from "./api.js";
import { element, focusHeading, show } from "./dom.js";
import { historyItems } from "./history.js";
import {
  formatCnpj,
  formatDay,
  formatDistance,
  formatFuel,
  formatNumber,
  formatPrice,
  term,
  text,
} from "./language.js";
import { showCredits } from "./map.js";
import {
  candidateDetails,
  coordinates,
  link,
  locationLabel,
  muted,
  notice,
  ruleName,
  stationHeading,
  stationName,
  stationSign,
  table,
  whyUnpinned,
} from "./parts.js";
import { spotlight } from "./spotlight.js";
import { state, toStation } from "./state.js";

export async function showCard(signal) {
  const read = (key) => key && get(`v1/stations/${encodeURIComponent(key)}`, {}, { signal });
  const station = await read(state.key);
  const [successor, predecessor, { signs }] = await Promise.all([
    read(station.succeeded_by),
    read(station.predecessor),
    get("map/choices", {}, { signal }),
  ]);
  const candidates = station.candidates.map((candidate, index) => {
    return element("li", { className: "candidate" }, candidateDetails(candidate, index));
  });
  show(
    stationHeading(station),
    stationSign(station) && element("span", { className: "tag" }, stationSign(station)),
    !station.in_latest_snapshot && notice(text.absent),
    relative(text.successor, successor),
    relative(text.predecessor, predecessor),
    whereabouts(station),
    part(text.prices, station.prices, prices),
    part(text.candidates, candidates, (items) => element("ul", {}, items)),
    [element("h3", {}, text.facts), facts(station)],
    part(term("products"), station.products, products),
    part(text.samples, station.samples, samples),
    [
      element("h3", {}, text.history),
      element("ol", { className: "history" }, historyItems(station, signs)),
    ],
  );
  focusHeading();
  showCredits(station.attribution);
  spotlight(station, signal);
}

function relative(label, other) {
  return other && element("p", {}, `${label}: `, link(stationName(other), toStation(other.cnpj)));
}

function part(title, items, present) {
  return items.length > 0 && [element("h3", {}, title), present(items)];
}

function definitions(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return element(
    "dl",
    {},
    given.map(([name, value]) => [element("dt", {}, term(name)), element("dd", {}, value)]),
  );
}

function whereabouts(station) {
  const isPinned = station.latitude !== null;
  const { approx_method: method, approx_radius_m: radius } = station;
  return element(
    "div",
    { className: "whereabouts", role: "group", ariaLabel: text.location },
    locationLabel(station),
    element("p", {}, isPinned ? howSure(station) : whyUnpinned(station)),
    method && element("p", {}, text.approximately(formatDistance(radius), text.methods[method])),
    isPinned &&
      definitions({
        coordinates: coordinates(station),
        rule: `${station.tier} · ${ruleName(station.rule)}`,
        confirmed_by: station.confirmed_by.map(term).join(", "),
        location_source: `${station.location_source} (${station.location_license})`,
      }),
    element("p", {}, link(text.review_this, toStation(station.cnpj, "review"))),
  );
}

function howSure({ location_doubt: doubt, error_p95_m: error }) {
  if (doubt) return text.doubt(term(doubt));
  return error === null ? text.error_unknown : text.error(formatDistance(error));
}

function facts(station) {
  return definitions({
    cnpj: formatCnpj(station.cnpj),
    legal_name: station.legal_name,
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

/** They come newest first, with the weeks before. */
function prices(seen) {
  const latest = seen.filter(
    (price) => price === seen.find(({ product }) => product === price.product),
  );
  const tiles = latest.map(({ product, price, unit, collected_on }) => {
    const per = element("small", {}, unit.replace("R$ ", "").replace("litro", "l"));
    return element(
      "li",
      {},
      formatFuel(product),
      element("b", {}, formatPrice(price), " ", per),
      element("small", {}, formatDay(collected_on)),
    );
  });
  return element("ul", { className: "prices" }, tiles);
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
  const rows = taken.map(({ product, collected_on, conforming }) => {
    const result = conforming === null ? "–" : conforming ? text.conforming : text.nonconforming;
    return [product ? formatFuel(product) : "–", formatDay(collected_on), result];
  });
  return [table([text.product, text.date, text.result], rows), muted(text.samples_note)];
}
