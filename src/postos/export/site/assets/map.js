// Draws the points and outlines that the page holds.

{
  const section = document.querySelector("#mapa");
  const { points, rings, tiles } = JSON.parse(section.querySelector("script").textContent);
  const colour = (style) => getComputedStyle(section).getPropertyValue(`--${style}`);
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // With the station's prices, if it is listed on this page.
  function popup(label, link) {
    const prices = document.getElementById(link.split("#")[1])?.querySelector("dl");
    const box = element("div");
    box.append(element("a", { textContent: label, href: document.body.dataset.root + link }));
    box.append(prices?.cloneNode(true) ?? "");
    return box;
  }

  section.hidden = false;
  const map = L.map(section.querySelector(".map"), {
    renderer: L.canvas({ tolerance: 8 }),
    scrollWheelZoom: false,
    // One finger scrolls the page, and two move the map.
    dragging: !L.Browser.mobile,
    zoomControl: false,
    zoomSnap: 0.25,
    maxZoom: 18,
  });
  L.control.zoom({ zoomInTitle: "Aproximar", zoomOutTitle: "Afastar" }).addTo(map);
  L.control.scale({ imperial: false }).addTo(map);
  map.attributionControl.setPrefix(false);
  // Without streets, a few points say nothing unless the outline shows too.
  const outline = !tiles && points.length < 10 ? rings.flat() : [];
  const shown = [...points.map((point) => point.slice(0, 2)), ...outline];
  map.fitBounds(shown, { padding: [24, 24], maxZoom: 14 });

  if (tiles) {
    const attribution = element("span", { textContent: tiles.credit }).innerHTML;
    L.tileLayer(tiles.url, { attribution }).addTo(map);
  }
  const land = { color: "#9db3ab", weight: 1, fill: !tiles, fillColor: "#fbfaf5", fillOpacity: 1 };
  L.polygon(rings, { ...land, interactive: false }).addTo(map);

  const radius = points.length > 150 ? 4.5 : 7;
  for (const style of ["plain", "doubt", "priced"]) {
    const look = { radius, color: "#fff", weight: 1, fillColor: colour(style), fillOpacity: 1 };
    for (const [latitude, longitude, label, link] of points.filter((point) => point[4] === style)) {
      const marker = L.circleMarker([latitude, longitude], look).addTo(map);
      marker.bindPopup(() => popup(label, link), { closeButton: false });
    }
  }
  // The map has pushed down the station that the address names.
  document.querySelector(":target")?.scrollIntoView();
}
