// On a phone the panel is a sheet over the map, which is dragged, or tapped, between three stops.

import { byId } from "../dom.js";
import { isPhone } from "../map.js";
import { state } from "../state.js";

/** Lowest first. The style sheet gives each its height. */
const STOPS = ["low", "half", "full"];
const HANDLES = "#grip, #count, .toolbar, .card-head";
const SLACK_PX = 8;
// A drag of this share of the screen passes the next stop.
const LONG_DRAG = 0.55;

const sheet = byId("sheet");
const { dataset, style } = document.body;

byId("grip").onclick = () => (dataset.sheet = STOPS[(stopIndex() + 1) % STOPS.length]);
byId("panel").addEventListener("focusin", () => dataset.sheet === "low" && restSheet());
sheet.addEventListener("pointerdown", (event) => {
  if (isPhone.matches && event.target.closest(HANDLES)) drag(event);
});
// Else Chrome takes a quick drag for a fling, whatever `touch-action` says, and spends the next
// tap on stopping it.
sheet.addEventListener(
  "touchmove",
  (event) => style.getPropertyValue("--dragged") && event.preventDefault(),
  { passive: false },
);

/** Where both the answer and its map can be seen. Coverage has nothing on the map. */
export function restSheet() {
  dataset.sheet = state.view === "coverage" ? "full" : "half";
}

function stopIndex() {
  return STOPS.indexOf(dataset.sheet);
}

function drag({ clientY: startY, pointerId }) {
  const startPx = sheet.offsetHeight;
  const dragging = new AbortController();
  const { signal } = dragging;
  let risePx = 0;
  function move({ clientY }) {
    if (!risePx && Math.abs(startY - clientY) < SLACK_PX) return;
    risePx = startY - clientY;
    // Which also keeps the release from being a click on what was held.
    sheet.setPointerCapture(pointerId);
    style.setProperty("--dragged", `${startPx + risePx}px`);
  }
  function release() {
    dragging.abort();
    style.removeProperty("--dragged");
    const steps = Math.sign(risePx) * (Math.abs(risePx) > LONG_DRAG * innerHeight ? 2 : 1);
    dataset.sheet = STOPS[Math.max(0, Math.min(STOPS.length - 1, stopIndex() + steps))];
  }
  addEventListener("pointermove", move, { signal });
  addEventListener("pointerup", release, { signal });
  addEventListener("pointercancel", release, { signal });
}
