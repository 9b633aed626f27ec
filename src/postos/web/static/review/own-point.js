// A point of the reviewer's own: clicked on the map, dragged, typed, or pasted as a link.

import { get } from "../api.js";
import { element, fill } from "../dom.js";
import { layersUntil, map, pickPoints } from "../map.js";
import { labelled, muted } from "../parts.js";
import { reporting } from "../problems.js";
import { linksOut } from "./candidates.js";
import { positionOf } from "./drawing.js";
import { refusal, refusing } from "./verdicts.js";
import { words } from "./words.js";

const ICON = L.divIcon({ className: "own-point", iconSize: [28, 28] });
// About a metre to a pixel.
const PLACING_ZOOM = 17;
const ZOOM_STEP = 3;

/** The field, which writes to `draft`. The marker stays until `signal` aborts. */
export function placePoint({ station, address }, draft, signal) {
  const layers = layersUntil(signal);
  const input = element("input", { id: "own-point", autocomplete: "off", value: draft.typed });
  const links = element("p", { className: "links" }, address && linksOut(positionOf(address)));
  const look = { icon: ICON, draggable: true, keyboard: false, zIndexOffset: 2000 };
  const marker = L.marker([0, 0], look);
  let placed;
  function place(position) {
    placed = position;
    marker.setLatLng(position).addTo(layers);
    input.value = draft.typed = `${position.lat.toFixed(6)}, ${position.lng.toFixed(6)}`;
    fill(links, linksOut(position));
    fill(refusal);
  }
  function pick(position) {
    if (map.getZoom() >= PLACING_ZOOM) return place(position);
    if (placed) marker.setLatLng(placed);
    map.setView(position, Math.min(map.getZoom() + ZOOM_STEP, PLACING_ZOOM), { animate: false });
    return fill(refusal, words().zoom_in);
  }
  async function follow() {
    const { typed } = draft;
    const position = typed && positionOf(await get("map/point", { text: typed }, { signal }));
    if (!position || typed !== draft.typed) return;
    place(position);
    map.setView(position, Math.max(map.getZoom(), PLACING_ZOOM), { animate: false });
  }
  input.onchange = reporting(() => refusing(follow));
  input.oninput = ({ inputType }) => {
    draft.typed = input.value.trim();
    if (inputType === "insertFromPaste") input.onchange();
  };
  marker.on("dragend", () => pick(marker.getLatLng()));
  pickPoints(pick, signal);

  // An unpinned station starts empty, so that the middle of the map cannot pass for its place.
  if (draft.typed) input.onchange();
  else if (positionOf(station)) place(positionOf(station));
  return element(
    "div",
    { className: "details" },
    muted(words().move_note),
    labelled(words().own_point, input),
    links,
  );
}
