// A point of the reviewer's own: clicked on the map, dragged, typed or pasted.

import { get } from "../api.js";
import { element } from "../dom.js";
import { term, text } from "../language.js";
import { frame, layersUntil, map, pickPoints } from "../map.js";
import { button, labelled, muted } from "../parts.js";
import { reporting } from "../problems.js";
import { positionOf } from "../spotlight.js";

const ICON = L.divIcon({ className: "own-point", iconSize: [28, 28] });
const TOWN_ZOOM = 15;
// A separator between two numbers. A lone comma may be the decimal mark.
const PAIR = /\d.*(?:[\s;/].*|,[-+−])\d/;

/** The fields, which write to `draft`. The marker and the boundary stay until `signal` aborts. */
export function placePoint(station, draft, signal) {
  const layers = layersUntil(signal);
  const inputs = ["latitude", "longitude"].map((name) =>
    element("input", { name, autocomplete: "off" }),
  );
  const marker = L.marker([0, 0], {
    icon: ICON,
    draggable: true,
    keyboard: false,
    zIndexOffset: 2000,
  });
  function place({ lat, lng }) {
    marker.setLatLng([lat, lng]).addTo(layers);
    draft.typed = [lat.toFixed(6), lng.toFixed(6)];
    inputs.forEach((input, index) => (input.value = draft.typed[index]));
  }
  async function follow() {
    const { typed } = draft;
    if (!typed.every(Boolean) && !typed.some((value) => PAIR.test(value))) return;
    const position = positionOf(await typedPoint(draft));
    if (typed !== draft.typed) return;
    place(position);
    if (!map.getBounds().contains(position)) map.panTo(position, { animate: false });
  }
  inputs.forEach((input, index) => {
    input.value = draft.typed[index];
    input.onchange = reporting(follow);
    input.oninput = ({ inputType }) => {
      draft.typed = inputs.map(({ value }) => value.trim());
      if (inputType === "insertFromPaste") input.onchange();
    };
  });
  marker.on("dragend", () => place(marker.getLatLng()));
  pickPoints(place, signal);

  // An unpinned station starts empty, so that the middle of the map cannot pass for its place.
  const isFresh = !draft.typed.some(Boolean);
  if (isFresh && positionOf(station)) place(positionOf(station));
  if (!isFresh) reporting(follow)();
  const town = townBounds(station, layers, signal);
  const showTown = async () => frame(await town, TOWN_ZOOM);
  reporting(isFresh && !positionOf(station) && !station.approx_method ? showTown : () => town)();
  return [
    muted(text.move_note),
    element(
      "div",
      { className: "fields" },
      inputs.map((input) => labelled(term(input.name), input)),
    ),
    button(text.show_town(station.municipality), showTown, "quiet"),
  ];
}

/** Either field may hold both numbers. */
export function typedPoint({ typed }) {
  return get("map/point", { text: typed.find((value) => PAIR.test(value)) ?? typed.join("; ") });
}

/** Draws the municipality's boundary. Without one, its stations show where it is. */
async function townBounds({ municipality_ibge: city }, layers, signal) {
  const outline = await get("map/boundary", { city }, { signal });
  if (outline) {
    const style = { className: "boundary", interactive: false };
    return L.geoJSON(outline, { style }).addTo(layers).getBounds();
  }
  const { pins } = await get("map/points", { city }, { signal });
  return L.latLngBounds(pins.map(([, , latitude, longitude]) => [latitude, longitude]));
}
