// The list of stations: those in view, those that match, those near a point, or the unpinned.

import { get, url } from "./api.js";
import { element } from "./dom.js";
import { FUELS } from "./filters.js";
import { formatDay, formatDistance, formatNumber, formatPrice, term, text } from "./language.js";
import { showList } from "./list.js";
import { layersUntil, visibleBox } from "./map.js";
import { nearRadiusM } from "./near.js";
import {
  locationLabel,
  muted,
  notice,
  stateMenu,
  stationName,
  stationPlace,
  stationSign,
  whyUnpinned,
} from "./parts.js";
import { tagPrices } from "./price-tags.js";
import { FILTERS, filters, state } from "./state.js";

const MARKED_STATES = ["suspended", "closed-temporarily"];
const FORMATS = { xlsx: "Excel", csv: "CSV", geojson: "GeoJSON" };

/** What the list holds, which is also what is downloaded. */
export function selection() {
  if (state.unpinned) return { ...filters(), unpinned: true };
  const byPrice = state.order && { order: "price", product: pricedFuel() };
  return { ...filters(), ...place(), ...byPrice };
}

/** A filter reaches beyond the view, but the cheapest are sought in it unless a place is named. */
function place() {
  if (state.near) return { near: state.near, radius: nearRadiusM() };
  const reaching = state.order ? ["search", "uf", "city"] : FILTERS;
  return state.at && !reaching.some((name) => state[name]) ? { bbox: visibleBox() } : {};
}

export function showStations(signal) {
  const selected = selection();
  const tags = layersUntil(signal);
  async function load(paging) {
    const page = await get("map/list", { ...selected, ...paging, fuel: pricedFuel() }, { signal });
    tagPrices(page.stations, tags);
    return page;
  }
  return showList({ load, above: (page) => toolbar(selected, page), describe }, signal);
}

function pricedFuel() {
  return FUELS.includes(state.product) ? state.product : FUELS[0];
}

function toolbar(selected, page) {
  const { coverage, stations, price_window: days } = page;
  const { unpinned, near, bbox } = selected;
  const title = unpinned ? term("no_pin") : near ? text.nearby : bbox ? text.in_view : text.matches;
  const orders = [
    ["", near ? text.nearest_first : state.search ? text.best_first : text.by_cnpj],
    ["price", text.cheapest_first],
  ];
  const order = Object.assign(stateMenu("order", orders), { ariaLabel: text.order });
  const fuel = term(pricedFuel());
  return [
    element(
      "div",
      { className: "toolbar" },
      element("h3", {}, title),
      !unpinned && order,
      downloads(selected),
    ),
    coverage &&
      muted(
        text.price_coverage(fuel, formatNumber(coverage.with_price), formatNumber(coverage.stations)),
      ),
    stations.some(({ price }) => price) && [
      muted(text.prices_of(fuel, formatDay(days.since), formatDay(days.until))),
      days.is_old && notice(text.old_prices),
    ],
    page.without_fuel_data && notice(text.no_fuel_data(formatNumber(page.without_fuel_data))),
  ];
}

function downloads(selected) {
  const links = Object.entries(FORMATS).map(([suffix, name]) => {
    return element("a", { href: url("map/download", { ...selected, suffix }), download: "" }, name);
  });
  return element(
    "details",
    { className: "menu" },
    element("summary", {}, text.download),
    element("div", {}, links),
  );
}

function marks({ succeeded_by, in_latest_snapshot, authorization, operation }) {
  const states = [authorization, operation].filter((each) => MARKED_STATES.includes(each));
  const gone = succeeded_by ? ["succeeded"] : in_latest_snapshot ? [] : ["absent"];
  return [...states, ...gone].map(term);
}

function describe(station) {
  const { distance_m: gap, approx_method: isApproximate, price, collected_on: day } = station;
  const distance = typeof gap === "number" && `${isApproximate ? "≈ " : ""}${formatDistance(gap)}`;
  const facts = [distance, stationSign(station), ...marks(station)].filter(Boolean);
  return [
    element("b", {}, stationName(station)),
    element("span", { className: "muted" }, stationPlace(station)),
    station.candidates && element("span", {}, whyUnpinned(station)),
    element(
      "span",
      { className: "note" },
      facts.map((fact) => element("span", { className: "tag" }, fact)),
      locationLabel(station),
    ),
    price &&
      element(
        "span",
        { className: "price" },
        formatPrice(price),
        element("small", {}, formatDay(day)),
      ),
  ];
}
