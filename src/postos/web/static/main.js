// Ties each part of the page to the state that it shows.

import { get } from "./api.js";
import { closeFilters, offerUfs, showFilters } from "./controls/filters.js";
import { showNear } from "./controls/near.js";
import { showSearch } from "./controls/search.js";
import { restSheet } from "./controls/sheet.js";
import { byId, fill } from "./dom.js";
import { text, useLanguage } from "./language.js";
import { framePoints, hasOwnPins, showPoints } from "./layers/points.js";
import { outlineTowns } from "./layers/towns.js";
import { showBaseTiles, showControls, showPosition } from "./map.js";
import { link } from "./parts.js";
import { redrawPins } from "./pins.js";
import { clearNotices, reporting } from "./problems.js";
import { showReview } from "./review/screen.js";
import { amend, filters, follow, go, state, toList, unfiltered } from "./state.js";
import { showCard } from "./views/card.js";
import { showChanges } from "./views/changes.js";
import { showCoverage } from "./views/coverage.js";
import { selection, showStations } from "./views/stations.js";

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
    // What changed may lie far from what is in view.
    const framing = view === "changes" && view !== current && { at: "" };
    const tab = link(text[view], { view, key: "", row: "", ...framing });
    return Object.assign(tab, { id: `to-${view}`, ariaCurrent: view === current ? "page" : null });
  });
  fill(document.querySelector("nav"), tabs);
  document.body.dataset.view = state.view;
  byId("finder").hidden = state.view === "coverage" || (state.view === "review" && state.key);
  fill(byId("view"));
  byId("panel").scrollTop = 0;
}

async function showView(signal) {
  byId("view").ariaBusy = true;
  try {
    await VIEWS[state.view].show(signal);
  } catch (error) {
    // What was there answers another question.
    const afresh = link(text.start_again, { ...unfiltered(), view: "stations", key: "" });
    if (!signal.aborted) fill(byId("view"), Object.assign(afresh, { className: "action" }));
    throw error;
  } finally {
    if (!signal.aborted) byId("view").ariaBusy = false;
  }
}

async function applySettings(signal) {
  const { tiles, ufs } = await get("map/settings", {}, { signal });
  offerUfs(ufs);
  if (tiles) showBaseTiles(tiles, () => outlineTowns(signal), signal);
  else outlineTowns(signal);
}

function leaveOnEscape({ key, target }) {
  if (key === "Escape" && state.key && !target.closest("form")) go(toList());
}

byId("language").onclick = () => amend({ lang: text.other_language.toLowerCase() });
addEventListener("keydown", leaveOnEscape);

// In this order: the words before any text, and the map's position before the list of its area.
const once = () => [];
const question = () => [state.view, state.key, filters(), state.unpinned, state.near];
follow(once, () => useLanguage(state.lang));
follow(once, showControls);
follow(question, clearNotices);
follow(() => [state.view, state.key], showFrame);
follow(() => [state.view, state.key, state.search, state.near], restSheet);
follow(() => [state.view, state.key], closeFilters);
follow(question, showFilters);
follow(question, showSearch);
follow(() => state.at, showPosition);
follow(() => state.key, redrawPins);
follow(() => [hasOwnPins(), filters(), state.layer], reporting(showPoints));
follow(() => state.at, framePoints);
follow(() => [state.view, state.near, state.place, state.radius], showNear);
follow(() => [state.view, state.key, VIEWS[state.view].inputs()], reporting(showView));
follow(once, reporting(applySettings));
