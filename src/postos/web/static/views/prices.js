// Prices as a driver reads them: how much, since when, and whether that is dear for the town.

import { element } from "../dom.js";
import { formatDay, formatNumber, formatPrice, formatShortDay, term, text } from "../language.js";
import { muted } from "../parts.js";

/** For a row of a list. */
export function priceLabel({ price, standing, collected_on: day }) {
  const look = { className: `price ${standing ?? ""}`, title: standing ? term(standing) : "" };
  const amount = element("strong", {}, formatPrice(price));
  return element("span", look, amount, element("small", {}, formatShortDay(day)));
}

export function priceTiles(prices, days) {
  if (!prices.length) return days && muted(text.not_surveyed);
  return [
    element("ul", { className: "prices", ariaLabel: text.prices, tabIndex: 0 }, prices.map(tile)),
    days.is_old && element("p", { className: "price-note" }, element("mark", {}, text.old_prices)),
  ];
}

function tile({ product, price, unit, collected_on: day, town, standing }) {
  const per = unit !== "R$ / litro" && element("small", {}, unit.replace("R$ ", ""));
  const gap = town && formatPrice(Math.abs(price - town.price).toFixed(2));
  const title = town ? text.median_of(formatPrice(town.price), formatNumber(town.stations)) : "";
  return element(
    "li",
    { className: standing ?? "" },
    element("span", {}, term(product.toLowerCase())),
    element("strong", {}, formatPrice(price), per),
    town && element("span", { className: "standing", title }, text.standings[standing](gap)),
    element("small", {}, formatDay(day)),
  );
}
