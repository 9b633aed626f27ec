// Ties each part of the page to the state that it shows.

import { get } from "./api.js";
import { showCard } from "./card.js";
import { showChanges } from "./changes.js";
import { showCoverage } from "./coverage.js";
import { byId, fill } from "./dom.js";
import { offerUfs, showFilters } from "./filters.js";
import { text, useLanguage } from "./language.js";
import { showBaseTiles, showControls, showPosition } from "./map.js";
import { showNear } from "./near.js";
import { link } from "./parts.js";
import { hasOwnPins, showPoints } from "./points.js";
import { clearProblem, reporting } from "./problems.js";
import { showReview } from "./review/screen.js";
import { amend, filters, follow, go, state, toList } from "./state.js";
import { selection, showStations } from "./stations.js";

const TABS = ["stations", "changes", "coverage", "review"];
const VIEWS = {
  stations: { show: showStations, inputs: () => [selection()] },
  station: { show: showCard, inputs: () => [] },
  changes: { show: showChanges, inputs: () => [filters(), state.start, state.end, state.kind] },
  coverage: { show: showCoverage, inputs: () => [] },
  review: { show: showReview, inputs: () => [filters(), state.reason] },
};

function showFrame() {
  const current = state.view === "station" ? "stations" : state.view;
  const tabs = TABS.map((view) => {
    const tab = link(text[view], { view, key: "", row: "" });
    return Object.assign(tab, { id: `to-${view}`, ariaCurrent: view === current ? "page" : null });
  });
  const focused = document.activeElement.closest("nav a")?.id;
  fill(document.querySelector("nav"), tabs);
  byId(focused)?.focus();
  byId("totals").hidden = state.view !== "stations";
  fill(byId("view"));
  byId("panel").scrollTop = 0;
}

async function showView(signal) {
  byId("view").ariaBusy = true;
  try {
    await VIEWS[state.view].show(signal);
  } catch (error) {
    // What was there answers another question.
    if (!signal.aborted) fill(byId("view"));
    throw error;
  } finally {
    if (!signal.aborted) byId("view").ariaBusy = false;
  }
}

async function applySettings(signal) {
  const { tiles, ufs } = await get("map/settings", {}, { signal });
  offerUfs(ufs);
  if (tiles) showBaseTiles(tiles, signal);
}

function leaveOnEscape({ key, target }) {
  if (key === "Escape" && state.key && !target.closest("form")) go(toList());
}

byId("language").onclick = () => amend({ lang: text.other_language.toLowerCase() });
addEventListener("keydown", leaveOnEscape);

// In this order: the words before any text, and the map's position before the list of its area.
const once = () => [];
follow(once, () => useLanguage(state.lang));
follow(once, showControls);
follow(() => [state.view, state.key, filters(), state.near], clearProblem);
follow(() => [state.view, state.key], showFrame);
follow(() => state.at, showPosition);
follow(() => [hasOwnPins(), filters()], reporting(showPoints));
follow(() => [state.view, state.key, filters(), state.unpinned, state.near], showFilters);
follow(() => [state.view, state.near, state.radius], showNear);
follow(() => [state.view, state.key, VIEWS[state.view].inputs()], reporting(showView));
follow(once, reporting(applySettings));
