// What a town's list opens with: its usual prices, and how they have moved.

import { get } from "../api.js";
import { aroundTyped } from "../controls/near.js";
import { element } from "../dom.js";
import { formatNumber, formatPrice, term, text } from "../language.js";
import { showBoundary } from "../layers/towns.js";
import { isPhone } from "../map.js";
import { button, table } from "../parts.js";
import { reporting } from "../problems.js";
import { go, state } from "../state.js";
import { priceChart } from "./chart.js";

let isUnfolded = !isPhone.matches;

/** Its summary, or null unless the filter names exactly one town. */
export async function readTown(signal) {
  const asked = { by: "city", city: state.city, uf: state.uf, limit: 2 };
  const { groups } = await get("v1/summary", asked, { signal });
  if (groups.length !== 1) return null;
  reporting(showBoundary)(groups[0].key, signal);
  return groups[0];
}

export function townPrices(town, { fuel, price_window: days }, signal) {
  const around = async () => go(await aroundTyped(town.name));
  const nearby = town.pinned > 0 && button(text.around_town, around, "quiet");
  const usual = town.median_prices.find(({ product }) => product === fuel);
  const name = term(fuel.toLowerCase());
  const title = usual ? text.town_median(name, formatPrice(usual.price)) : text.town_unpriced(name);
  const rows = town.median_prices.map(({ product, price, stations }) => {
    return [term(product.toLowerCase()), formatPrice(price), formatNumber(stations)];
  });
  const ontoggle = ({ target }) => (isUnfolded = target.open);
  return element(
    "details",
    { className: "town-prices", open: isUnfolded, ontoggle },
    element("summary", {}, title),
    days && priceChart({ town: { city: town.key } }, fuel, days, signal),
    rows.length > 0 &&
      element(
        "details",
        { className: "further" },
        element("summary", {}, text.every_fuel),
        table([text.product, text.median, text.stations], rows),
      ),
    nearby,
  );
}
