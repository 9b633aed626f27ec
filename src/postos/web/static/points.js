// Loads the pins and areas that the filters select, and counts them.

import { get } from "./api.js";
import { drawAreas } from "./areas.js";
import { byId, fill } from "./dom.js";
import { formatNumber, text } from "./language.js";
import { frameAtFirst, showCredits, showLegend } from "./map.js";
import { QUALITIES, keyEntry, link } from "./parts.js";
import { boundsOf, drawPins, makePin } from "./pins.js";
import { filters, state } from "./state.js";

const CLOSEST_ZOOM = 16;

/** These views draw the stations that changed, or that wait for review, instead. */
export function hasOwnPins() {
  return state.view === "changes" || state.view === "review";
}

export async function showPoints(signal) {
  if (hasOwnPins()) return clear();
  const answer = await get("map/points", filters(), { signal }).catch((error) => {
    if (!signal.aborted) clear();
    throw error;
  });
  const pins = answer.pins.map((row) => makePin(...row));
  const areas = answer.areas.map(([cnpj, name, latitude, longitude, radius]) => {
    return { cnpj, name, position: L.latLng(latitude, longitude), radius };
  });
  // An open station and a search around a point frame the map themselves.
  if (!state.key && !state.near) frameAtFirst(boundsOf([...pins, ...areas]), CLOSEST_ZOOM);
  drawPins(pins, QUALITIES);
  drawAreas(areas);
  showLegend([...QUALITIES, "in-doubt", "approximate"].map(keyEntry));
  showCredits(answer.attribution);
  showTotals(pins.length, answer);
}

function showTotals(pinned, { unpinned }) {
  const others = text.count_unpinned(formatNumber(unpinned));
  const toUnpinned = { unpinned: "true", near: "", order: "", row: "" };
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
