// A case on the map: its candidates, the gaps between them, its street and its town's boundary.

import { element } from "../dom.js";
import { formatDistance } from "../language.js";
import { frame, frameAtFirst, layersUntil, showLegend } from "../map.js";
import { button, letterBadge } from "../parts.js";
import { words } from "./words.js";

// A lone point needs its surroundings; several need room between them.
const CLOSEST_ZOOM = { alone: 17, together: 19 };
const SAME_SPOT_M = 3;
const LETTER_PX = 26;
// Each letter stands off its point in another direction, so that points on one spot all show.
const LETTER_OFFSET_PX = 22;
const GOLDEN_ANGLE = 2.4;

export function positionOf({ latitude, longitude }) {
  return latitude === null || longitude === null ? null : L.latLng(latitude, longitude);
}

/** ANP's point, if it failed its checks. It can be rejected, but never accepted. */
export function isFaulty({ key, outcome }) {
  return key === "anp" && outcome === "set_aside";
}

/** Gives `views`, the buttons that frame the map, and `select(index, until)`. */
export function drawCase({ station, boundary, street, address }, onChoose, signal) {
  const layers = layersUntil(signal);
  const look = (className) => ({ className, interactive: false });
  const outline = (shape, className) => shape && L.geoJSON(shape, { style: look(className) });
  const shapes = {
    boundary: outline(boundary, "boundary"),
    street: outline(street, "street"),
    address:
      address && L.circle(positionOf(address), { radius: address.radius_m, ...look("address") }),
  };
  const drawn = Object.keys(shapes).filter((name) => shapes[name]);
  drawn.forEach((name) => shapes[name].addTo(layers));
  showLegend([
    element("span", { className: "shape-key candidates" }, words().shapes.candidates),
    drawn.map((name) => element("span", { className: `shape-key ${name}` }, words().shapes[name])),
  ]);

  const positions = station.candidates.map(positionOf);
  const badges = station.candidates.map(letterBadge);
  positions.forEach((position, index) => {
    if (!position) return;
    L.circleMarker(position, { radius: 4, ...look("spot") }).addTo(layers);
    letterMarker(position, badges[index], index)
      .on("click", () => onChoose(index))
      .addTo(layers);
  });

  // A point that was set aside may lie an ocean away, and would shrink the rest to nothing.
  const sound = station.candidates.filter((candidate) => !isFaulty(candidate));
  const points = L.latLngBounds(sound.map(positionOf).filter(Boolean));
  const isSpread =
    points.isValid() && points.getSouthWest().distanceTo(points.getNorthEast()) > SAME_SPOT_M;
  const zoom = isSpread ? CLOSEST_ZOOM.together : CLOSEST_ZOOM.alone;
  const withPoints = (shape) => shape.getBounds().extend(points);
  const doubted = { far_from_address: shapes.address, far_from_street: shapes.street };
  const context = points.isValid()
    ? doubted[station.location_doubt]
    : (shapes.address ?? shapes.street ?? shapes.boundary);
  frameAtFirst(context ? withPoints(context) : points, zoom);

  const view = (label, bounds) => button(label, () => frame(bounds, zoom), "quiet");
  return {
    views: [
      points.isValid() && view(words().show_points, points),
      shapes.street && view(words().show_street, withPoints(shapes.street)),
      shapes.boundary && view(words().show_town, shapes.boundary.getBounds()),
    ],
    select(index, until) {
      badges.forEach((badge, each) => badge.classList.toggle("selected", each === index));
      if (positions[index]) drawGaps(positions[index], positions, layersUntil(until));
    },
  };
}

function letterMarker(position, html, index) {
  const angle = (index + 1) * GOLDEN_ANGLE;
  const offset = [Math.cos(angle), Math.sin(angle)];
  const iconAnchor = offset.map((part) => LETTER_PX / 2 + LETTER_OFFSET_PX * part);
  const icon = L.divIcon({ html, className: "candidate-point", iconSize: LETTER_PX, iconAnchor });
  return L.marker(position, { icon, keyboard: false });
}

function drawGaps(from, positions, layers) {
  for (const to of positions.filter((each) => each && each !== from)) {
    const gap = element("span", {}, formatDistance(from.distanceTo(to)));
    L.polyline([from, to], { className: "tie", interactive: false })
      .bindTooltip(gap, { permanent: true, direction: "center", className: "gap" })
      .addTo(layers);
  }
}
