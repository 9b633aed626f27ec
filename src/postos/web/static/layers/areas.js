// Approximate positions. Each is an area with nothing at its centre, so that none passes for a pin.

import { map } from "../map.js";

// A smaller circle would look like a pin.
const MIN_RADIUS_PX = 14;
// From farther out, only the vaguest would be large enough to draw.
const MIN_ZOOM = 9;
const EQUATOR_M = 40_075_017;

const layers = L.layerGroup().addTo(map);
let allAreas = [];
let drawn = [];

map.on("moveend", redraw);

export function drawAreas(areas) {
  allAreas = areas;
  redraw();
}

export function areaShape({ position, radius }, className = "") {
  return L.circle(position, { radius, className: `area ${className}`, interactive: false });
}

/** Those on the map that hold the place, the smallest first. */
export function areasAt(place) {
  const holding = drawn.filter(({ position, radius }) => position.distanceTo(place) <= radius);
  return holding.sort((a, b) => a.radius - b.radius);
}

function redraw() {
  const pixelM = EQUATOR_M / map.options.crs.scale(map.getZoom());
  const view = map.getBounds();
  drawn = (map.getZoom() < MIN_ZOOM ? [] : allAreas).filter(({ position, radius }) => {
    return radius >= MIN_RADIUS_PX * pixelM && view.intersects(position.toBounds(2 * radius));
  });
  layers.clearLayers();
  for (const area of drawn) areaShape(area).addTo(layers);
}
