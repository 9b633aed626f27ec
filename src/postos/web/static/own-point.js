// A point of the reviewer's own: clicked on the map, dragged, or typed.

import { element, reporting } from "./dom.js";
import { term, text } from "./language.js";
import { map } from "./map.js";
import { positionOf } from "./spotlight.js";

const ICON = L.divIcon({ className: "own-point", iconSize: [28, 28] });

/** `signal` aborts when the reviewer leaves the station, and takes the marker off the map. */
export function ownPointForm(station, decide, signal) {
  const inputs = [degreesInput("latitude", 90), degreesInput("longitude", 180)];
  const typed = () => Object.fromEntries(inputs.map((input) => [input.name, input.valueAsNumber]));
  const marker = L.marker([0, 0], {
    icon: ICON,
    draggable: true,
    zIndexOffset: 2000,
    title: text.move,
  });
  const place = ({ latlng }) => {
    marker.setLatLng(latlng).addTo(map);
    [inputs[0].value, inputs[1].value] = [latlng.lat.toFixed(6), latlng.lng.toFixed(6)];
  };
  const stop = () => map.off("click", place).removeLayer(marker);

  const form = pointFields(inputs);
  form.oninput = () => form.checkValidity() && marker.setLatLng(positionOf(typed())).addTo(map);
  form.onsubmit = reporting((event) => {
    event.preventDefault();
    return decide(event.submitter.value, { point: typed() });
  });
  const box = element("details", {}, element("summary", {}, text.move), form);
  box.ontoggle = () => {
    if (!box.open) return stop();
    map.on("click", place);
    // An unpinned station starts empty, so that the middle of the map cannot pass for its place.
    if (positionOf(station) && !inputs[0].value) place({ latlng: positionOf(station) });
    else form.oninput();
  };
  marker.on("dragend", () => place({ latlng: marker.getLatLng() }));
  signal.addEventListener("abort", stop);
  return box;
}

function degreesInput(name, limit) {
  return element("input", {
    name,
    type: "number",
    step: "any",
    min: -limit,
    max: limit,
    required: true,
  });
}

function pointFields(inputs) {
  const labelled = (input) => element("label", {}, element("span", {}, term(input.name)), input);
  return element(
    "form",
    {},
    element("p", { className: "muted" }, text.move_note),
    element("div", { className: "fields" }, inputs.map(labelled)),
    element(
      "div",
      { className: "actions" },
      element("button", { value: "accept", className: "primary" }, text.accept_point),
      element("button", { value: "suggest" }, text.suggest_point),
    ),
  );
}
