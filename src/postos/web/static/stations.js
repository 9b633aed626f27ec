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
  stateMenu,
  stationName,
  stationPlace,
  stationSign,
  whyUnpinned,
} from "./parts.js";
import { tagPrices } from "./price-tags.js";
import { filters, state } from "./state.js";

const FORMATS = { xlsx: "Excel", csv: "CSV", geojson: "GeoJSON" };
const CNPJS_PER_REQUEST = 100;

/** What the list holds, which is also what is downloaded. */
export function selection() {
  if (state.unpinned) return { ...filters(), unpinned: true };
  if (state.near) return { ...filters(), near: state.near, radius: nearRadiusM() };
  const followsMap = state.at && !state.order && !Object.keys(filters()).length;
  return followsMap ? { bbox: visibleBox() } : filters();
}

export function showStations(signal) {
  const selected = selection();
  const tags = layersUntil(signal);
  async function load(paging) {
    const page = await loadPage(selected, paging, signal);
    tagPrices(page.stations, tags);
    return page;
  }
  return showList({ load, above: (page) => toolbar(selected, page), describe }, signal);
}

async function loadPage({ unpinned, near, ...wanted }, paging, signal) {
  const read = (path, more) => get(path, { ...wanted, ...paging, ...more }, { signal });
  const [lat, lon] = near?.split(",") ?? [];
  if (unpinned) return read("map/unpinned");
  if (state.order) return read("v1/prices", { lat, lon, product: pricedFuel() });
  const page = await (near
    ? read("v1/stations/near", { lat, lon, approximate: true })
    : read("v1/stations"));
  return { ...page, stations: await withPrices(page.stations, signal) };
}

function pricedFuel() {
  return FUELS.includes(state.product) ? state.product : FUELS[0];
}

async function withPrices(stations, signal) {
  const prices = new Map();
  for (let start = 0; start < stations.length; start += CNPJS_PER_REQUEST) {
    const cnpj = stations.slice(start, start + CNPJS_PER_REQUEST).map((station) => station.cnpj);
    const page = await get("v1/prices", { cnpj, product: pricedFuel() }, { signal });
    for (const priced of page.stations) prices.set(priced.cnpj, priced);
  }
  return stations.map((station) => ({ ...prices.get(station.cnpj), ...station }));
}

function toolbar(selected, { coverage, stations }) {
  const { unpinned, near, bbox } = selected;
  const title = unpinned ? term("no_pin") : near ? text.nearby : bbox ? text.in_view : text.matches;
  const orders = [
    ["", near ? text.nearest_first : text.by_cnpj],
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
    coverage
      ? muted(
          text.price_coverage(
            fuel,
            formatNumber(coverage.with_price),
            formatNumber(coverage.stations),
          ),
        )
      : stations.some(({ price }) => price) && muted(text.prices_of(fuel)),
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

function describe(station) {
  const { distance_m: gap, approx_method: isApproximate, price, collected_on: day } = station;
  const distance = typeof gap === "number" && `${isApproximate ? "≈ " : ""}${formatDistance(gap)}`;
  const facts = [distance, stationSign(station)].filter(Boolean);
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
