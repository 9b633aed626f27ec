// The listed stations' prices, beside their pins.

import { element } from "./dom.js";
import { formatPrice } from "./language.js";
import { map } from "./map.js";

// Above the pins. The style sheet hides this pane while they are clustered.
map.createPane("prices");

export function tagPrices(stations, layers) {
  for (const { latitude, longitude, price } of stations) {
    if (!price || latitude === null) continue;
    const html = element("span", {}, formatPrice(price));
    const icon = L.divIcon({ html, className: "price-tag", iconSize: [0, 0] });
    const look = { icon, pane: "prices", interactive: false, keyboard: false };
    L.marker([latitude, longitude], look).addTo(layers);
  }
}
