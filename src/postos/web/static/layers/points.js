// Loads the pins and areas that the filters select, counts them, and colours them by one layer.

import { get } from "../api.js";
import { byId, element, fill } from "../dom.js";
import { formatNumber, term, text } from "../language.js";
import { frameAtFirst, showCredits, showLegend } from "../map.js";
import { QUALITIES, SIGNS, keyEntry, link, signKind } from "../parts.js";
import { boundsOf, drawPins, makePin } from "../pins.js";
import { amend, filters, state } from "../state.js";
import { drawAreas } from "./areas.js";

const CLOSEST_ZOOM = 16;
/** The colours of each, and the one that a pin gets. */
const LAYERS = {
  price: {
    kinds: ["cheaper", "usual", "dearer", "uncompared", "unpriced"],
    kindOf: (quality, sign, price, standing) => (price ? (standing ?? "uncompared") : "unpriced"),
  },
  brand: {
    kinds: [...SIGNS, "other-brand", "unbranded"],
    kindOf: (quality, sign) => signKind(sign),
  },
  source: { kinds: QUALITIES, kindOf: (quality) => quality },
};

let extent = null;

/** An open station and a search around a point frame the map themselves. */
export function framePoints() {
  if (extent && !state.key && !state.near) frameAtFirst(extent, CLOSEST_ZOOM);
}

/** These views draw the stations that changed, or that wait for review, instead. */
export function hasOwnPins() {
  return state.view === "changes" || state.view === "review";
}

export async function showPoints(signal) {
  extent = null;
  if (hasOwnPins()) return clear();
  const answer = await get("map/points", filters(), { signal }).catch((error) => {
    if (!signal.aborted) clear();
    throw error;
  });
  const usual = answer.has_prices ? "price" : "brand";
  const layer = Object.hasOwn(LAYERS, state.layer) ? state.layer : usual;
  const { kinds, kindOf } = LAYERS[layer];
  const pins = answer.pins.map((row) => {
    const [cnpj, name, latitude, longitude, quality, town, uf, doubt, sign, price, standing] = row;
    const kind = kindOf(quality, sign, price, standing);
    const pin = makePin(cnpj, name, latitude, longitude, kind, town, uf, doubt);
    pin.price = layer === "price" ? price : null;
    pin.initial = layer === "source" ? null : sign?.[0];
    return pin;
  });
  const areas = answer.areas.map(([cnpj, name, latitude, longitude, radius]) => {
    return { cnpj, name, position: L.latLng(latitude, longitude), radius };
  });
  extent = boundsOf([...pins, ...areas]);
  framePoints();
  drawPins(pins, kinds);
  drawAreas(areas);
  const drawn = kinds.filter((kind) => pins.some((pin) => pin.kind === kind));
  const marks = [pins.some(({ doubt }) => doubt) && "in-doubt", areas.length && "approximate"];
  const title = layer === "price" ? term(answer.fuel.toLowerCase()) : text.layers[layer];
  showLegend([layerSwitch(layer), [...drawn, ...marks].filter(Boolean).map(keyEntry)], title);
  showCredits(answer.attribution);
  showTotals(pins.length, answer);
}

function layerSwitch(shown) {
  const buttons = Object.keys(LAYERS).map((layer) => {
    const look = { id: `layer-${layer}`, ariaPressed: layer === shown };
    return element("button", { ...look, onclick: () => amend({ layer }) }, text.layers[layer]);
  });
  return element("div", { className: "switch", role: "group", ariaLabel: text.pins_show }, buttons);
}

function showTotals(pinned, { unpinned }) {
  const others = text.count_unpinned(formatNumber(unpinned));
  const toUnpinned = { unpinned: "true", near: "", place: "", order: "", row: "" };
  fill(
    byId("count"),
    `${text.count_pinned(formatNumber(pinned))} · `,
    unpinned ? link(others, toUnpinned) : others,
  );
}

function clear() {
  drawPins([], []);
  drawAreas([]);
  fill(byId("count"));
}
