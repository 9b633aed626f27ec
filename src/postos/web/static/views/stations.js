// The list of stations: those in view, those that match, those near a point, or the unpinned.

import { get } from "../api.js";
import { FUELS } from "../controls/filters.js";
import { aroundPoint, frameNear, nearRadiusM, widerRadiusM } from "../controls/near.js";
import { element } from "../dom.js";
import {
  formatDay,
  formatDistance,
  formatNumber,
  formatShortDay,
  term,
  text,
} from "../language.js";
import { listMenu, showList } from "../list.js";
import { boxOf, map } from "../map.js";
import {
  heading,
  link,
  locationLabel,
  muted,
  notice,
  plainName,
  plainPlace,
  plainSign,
  signBadge,
  toggle,
  whyUnpinned,
} from "../parts.js";
import { filters, state, unfiltered } from "../state.js";
import { priceLabel } from "./prices.js";
import { readTown, townPrices } from "./town.js";

const MARKED_STATES = ["suspended", "closed-temporarily"];
// These reach beyond the view. A fuel or a brand is sought in it.
const REACHING = ["search", "uf", "city", "in_doubt"];

/** What the list holds, which is also what is downloaded. */
export function selection() {
  if (state.unpinned) return { ...filters(), unpinned: true };
  const byPrice = state.order && { order: "price", product: state.product || FUELS[0] };
  return { ...filters(), ...place(), ...byPrice };
}

function place() {
  if (state.near) return { near: state.near, radius: nearRadiusM() };
  const isInView = state.at && !REACHING.some((name) => state[name]);
  return isInView ? { bbox: boxOf(map.getBounds()) } : {};
}

export async function showStations(signal) {
  const selected = selection();
  const town = state.city && !state.near && (await readTown(signal));
  async function load(paging) {
    const page = await get("map/list", { ...selected, ...paging }, { signal });
    frameNear(page.stations);
    return page;
  }
  const above = (page) => [
    toolbar(selected, town),
    town && !selected.unpinned && townPrices(town, page, signal),
    priceNotes(page),
  ];
  return showList({ load, above, describe, empty: (page) => waysOn(selected, page) }, signal);
}

function toolbar(selected, town) {
  const { unpinned, near, bbox, search } = selected;
  const title = near ? text.nearby : bbox ? text.in_view : (town && town.name) || text.matches;
  const usualOrder = near ? text.nearest_first : search ? text.best_first : text.all_stations;
  const framing = near && { at: "" };
  const order = element(
    "div",
    { className: "switch", role: "group", ariaLabel: text.order },
    toggle("order-usual", usualOrder, !state.order, { order: "", ...framing }),
    toggle("order-price", text.cheapest_first, Boolean(state.order), {
      order: "price",
      ...framing,
    }),
  );
  return element(
    "div",
    { className: "toolbar" },
    heading(unpinned ? term("no_pin") : title),
    !unpinned && order,
    listMenu("map/download", selected),
  );
}

function priceNotes({ fuel, coverage, stations, price_window: days, without_fuel_data: unknown }) {
  const name = term(fuel.toLowerCase());
  const counts = coverage && [coverage.with_price, coverage.stations].map(formatNumber);
  return [
    stations.some(({ price }) => price) &&
      element(
        "p",
        { className: "price-note" },
        text.prices_of(name, formatShortDay(days.since), formatDay(days.until)),
        counts && ` ${text.price_coverage(...counts)}`,
        days.is_old && [" ", element("mark", {}, text.old_prices)],
      ),
    unknown && notice(text.no_fuel_data(formatNumber(unknown))),
  ];
}

/** Why the list is empty, and each way to ask for more. */
function waysOn({ near, bbox, order }, { why_empty: why }) {
  const wider = near && widerRadiusM();
  const isAstray = why === "suspect_swap" || why === "out_of_brazil";
  const swapped = () => aroundPoint(near.split(",").map(Number).reverse());
  const ways = [
    why === "suspect_swap" && [text.swap_point, swapped()],
    order && !isAstray && [text.without_prices, { order: "" }],
    wider && !isAstray && [text.widen(formatDistance(wider)), { radius: String(wider), at: "" }],
    (near || bbox) && [text.search_everywhere, { near: "", place: "", radius: "", at: "" }],
    Object.keys(filters()).length > 0 && [text.start_again, unfiltered()],
  ];
  const links = ways.filter(Boolean).map(([label, changes]) => {
    return Object.assign(link(label, changes), { className: "action" });
  });
  return [
    element("p", { className: "why-empty" }, text.why_empty[why] ?? text.no_stations),
    element("div", { className: "actions" }, links),
  ];
}

function marks({ succeeded_by, in_latest_snapshot, authorization, operation }) {
  const states = [authorization, operation].filter((each) => MARKED_STATES.includes(each));
  const gone = succeeded_by ? ["succeeded"] : in_latest_snapshot ? [] : ["absent"];
  return [...states, ...gone].map((mark) => element("mark", {}, term(mark)));
}

function describe(station) {
  const { distance_m: gap, approx_method: isApproximate } = station;
  const distance = typeof gap === "number" && `${isApproximate ? "≈ " : ""}${formatDistance(gap)}`;
  const facts = [distance, plainSign(station)].filter(Boolean).join(" · ");
  const isUnsure = station.latitude === null || station.location_doubt;
  return [
    signBadge(station),
    element("b", {}, plainName(station)),
    element(
      "span",
      { className: "note" },
      facts,
      marks(station),
      isUnsure && locationLabel(station),
    ),
    element("span", { className: "muted place" }, plainPlace(station)),
    state.unpinned && muted(whyUnpinned(station)),
    station.price && priceLabel(station),
  ];
}
