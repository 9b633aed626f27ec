// Every pinned station, in clusters whose rings show the mix of location qualities.

import { element } from "./dom.js";
import { formatNumber, text } from "./language.js";
import { isPhone, map } from "./map.js";
import { QUALITIES } from "./parts.js";
import { drawSpecks } from "./specks.js";

// Each clustered zoom level costs a pass over every pin, and at street level few overlap.
const UNCLUSTERED_ZOOM = 14;

const icons = Object.fromEntries(
  QUALITIES.map((name) => [name, L.divIcon({ className: `pin ${name}`, iconSize: [18, 18] })]),
);
let clusters;

export function drawPins(pins) {
  clusters?.remove();
  clusters = L.markerClusterGroup({
    iconCreateFunction: clusterIcon,
    disableClusteringAtZoom: UNCLUSTERED_ZOOM,
    maxClusterRadius: isPhone.matches ? 56 : 76,
    showCoverageOnHover: false,
    spiderfyOnMaxZoom: false,
    animate: false,
  });
  clusters.on("click", ({ layer }) => openStation(layer));
  clusters.on("keypress", onEnter(openStation));
  clusters.on("clusterkeypress", onEnter(enterCluster));
  clusters.addLayers(pins.map(marker)).addTo(map);
  drawSpecks(pins, UNCLUSTERED_ZOOM - 1);
}

function marker({ cnpj, name, position, quality }) {
  return Object.assign(L.marker(position, { icon: icons[quality], title: name }), { cnpj, quality });
}

function openStation({ cnpj }) {
  location.hash = `station/${cnpj}`;
}

function enterCluster(cluster) {
  cluster.zoomToBounds();
  map.getContainer().focus();
}

function onEnter(action) {
  return ({ layer, originalEvent }) => originalEvent.key === "Enter" && action(layer);
}

function clusterIcon(cluster) {
  const count = cluster.getChildCount();
  const label = formatNumber(count);
  const ring = element("div", { title: text.cluster(label) }, element("span", {}, label));
  ring.style.background = `conic-gradient(${slices(cluster.getAllChildMarkers())})`;
  const size = 26 + 6 * String(count).length;
  return L.divIcon({ html: ring, className: "cluster", iconSize: [size, size] });
}

function slices(markers) {
  const counts = Object.fromEntries(QUALITIES.map((name) => [name, 0]));
  for (const { quality } of markers) counts[quality] += 1;
  let end = 0;
  return QUALITIES.map((name) => {
    end += counts[name] / markers.length;
    return `var(--${name}) 0 ${end}turn`;
  }).join(",");
}
