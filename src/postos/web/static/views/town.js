// What a town's list opens with: its usual prices, and how they have moved.

import { get } from "../api.js";
import { aroundTyped } from "../controls/near.js";
import { element } from "../dom.js";
import { formatNumber, formatPrice, term, text } from "../language.js";
import { showBoundary } from "../layers/towns.js";
import { isPhone } from "../map.js";
import { button, table } from "../parts.js";
import { go, state } from "../state.js";

let isUnfolded = !isPhone.matches;

/** Its summary, or null unless the filter names exactly one town. */
export async function readTown(signal) {
  const asked = { by: "city", city: state.city, uf: state.uf, limit: 2 };
  const { groups } = await get("v1/summary", asked, { signal });
  if (groups.length !== 1) return null;
  await showBoundary(groups[0].key, signal);
  return groups[0];
}

export function townPrices(town, fuel, signal) {
  const around = async () => go(await aroundTyped(town.name));
  const nearby = town.pinned > 0 && button(text.around_town, around, "quiet");
  const usual = town.median_prices.find(({ product }) => product === fuel);
  if (!usual) return element("p", { className: "muted" }, text.town_unpriced, " ", nearby);
  const rows = town.median_prices.map(({ product, price, stations }) => {
    return [term(product.toLowerCase()), formatPrice(price), formatNumber(stations)];
  });
  const ontoggle = ({ target }) => (isUnfolded = target.open);
  return element(
    "details",
    { className: "town-prices", open: isUnfolded, ontoggle },
    element("summary", {}, text.town_median(term(fuel.toLowerCase()), formatPrice(usual.price))),
    table([text.product, text.median, text.stations], rows),
    nearby,
  );
}
