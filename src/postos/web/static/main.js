// Start the page, and show the section that the address names: `#coverage`, `#station/CNPJ`.

import { get, latestOnly } from "./api.js";
import { showCard } from "./card.js";
import { showCoverage } from "./coverage.js";
import { byId, clearProblem, reporting } from "./dom.js";
import { translatePage } from "./language.js";
import { addBaseTiles } from "./map.js";
import { showReview } from "./review.js";
import { refreshList, refreshPins, startSearch } from "./search.js";
import { clearSpotlight } from "./spotlight.js";

const nextSignal = latestOnly();

function showSection(sections) {
  // A masked CNPJ has a slash of its own.
  const [asked, ...keyParts] = location.hash.slice(1).split("/");
  const name = sections.has(asked) ? asked : "stations";
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== name;
  const tab = name === "station" ? "#stations" : `#${name}`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === tab ? "page" : null;
  }
  byId("panel").scrollTop = 0;
  clearSpotlight();
  return sections.get(name)(keyParts.join("/"), nextSignal());
}

function leaveOnEscape({ key }) {
  if (key === "Escape" && location.hash.startsWith("#station/")) location.hash = "stations";
}

async function start() {
  const { tiles, review, ufs } = await get("map/settings");
  const sections = new Map([
    ["stations", refreshList],
    ["station", (key, signal) => showCard(key, signal, review)],
    ["coverage", (_, signal) => showCoverage(signal)],
  ]);
  if (review) sections.set("review", showReview);
  document.querySelector("nav [href='#review']").hidden = !review;
  if (tiles) addBaseTiles(tiles);
  startSearch(ufs);
  const route = reporting(() => showSection(sections));
  addEventListener("hashchange", clearProblem);
  addEventListener("hashchange", route);
  addEventListener("keydown", leaveOnEscape);
  await route();
}

translatePage();
reporting(refreshPins)({ reframe: true });
reporting(start)();
