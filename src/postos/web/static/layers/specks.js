// A faint speck for every pin. Under the clusters they trace the coast, the roads and the towns.

import { map } from "../map.js";

const TILE_PX = 256;
const SPECK_PX = 2.5;

const style = getComputedStyle(document.documentElement);
const layer = Object.assign(L.gridLayer({ className: "specks", opacity: 0.5, zIndex: 2 }), {
  createTile,
});
let specks = [];
let colours = {};

export function drawSpecks(pins, kinds, maxZoom) {
  specks = pins;
  colours = Object.fromEntries(kinds.map((kind) => [kind, style.getPropertyValue(`--${kind}`)]));
  layer.remove();
  L.setOptions(layer, { maxZoom });
  layer.addTo(map);
}

function createTile(tile) {
  const canvas = document.createElement("canvas");
  canvas.width = canvas.height = TILE_PX * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const scale = 2 ** tile.z;
  // A city's thousands of stations fall on a few pixels, and each is painted once.
  const painted = new Set();
  let inUse;
  for (const { worldPoint, kind } of specks) {
    const { x, y } = worldPoint;
    const left = x * scale - tile.x * TILE_PX - SPECK_PX / 2;
    const top = y * scale - tile.y * TILE_PX - SPECK_PX / 2;
    if (left < -SPECK_PX || left > TILE_PX || top < -SPECK_PX || top > TILE_PX) continue;
    const pixel = Math.round(left) * 2 * TILE_PX + Math.round(top);
    if (painted.has(pixel)) continue;
    painted.add(pixel);
    if (kind !== inUse) context.fillStyle = colours[kind];
    inUse = kind;
    context.fillRect(left, top, SPECK_PX, SPECK_PX);
  }
  return canvas;
}
