// A faint speck for every pin. Under the clusters they trace the coast, the roads and the towns.

import { map } from "./map.js";
import { QUALITIES } from "./parts.js";

const TILE_PX = 256;
const SPECK_PX = 2.5;

const style = getComputedStyle(document.documentElement);
const colours = Object.fromEntries(QUALITIES.map((q) => [q, style.getPropertyValue(`--${q}`)]));
const layer = Object.assign(L.gridLayer({ opacity: 0.5, zIndex: 2 }), { createTile });
let specks = [];

export function drawSpecks(pins, maxZoom) {
  specks = pins;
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
  let inUse;
  for (const {
    worldPoint: { x, y },
    quality,
  } of specks) {
    const left = x * scale - tile.x * TILE_PX - SPECK_PX / 2;
    const top = y * scale - tile.y * TILE_PX - SPECK_PX / 2;
    if (left < -SPECK_PX || left > TILE_PX || top < -SPECK_PX || top > TILE_PX) continue;
    if (quality !== inUse) context.fillStyle = colours[quality];
    inUse = quality;
    context.fillRect(left, top, SPECK_PX, SPECK_PX);
  }
  return canvas;
}
