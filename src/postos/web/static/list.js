// A paged list of stations whose scroll position is part of the state.

import { byId, element, show } from "./dom.js";
import { text } from "./language.js";
import { button, link, muted } from "./parts.js";
import { amend, state, toStation } from "./state.js";

const PAGE_SIZE = 30;
const MAX_PAGE_SIZE = 1000;
const SCROLL_PAUSE_MS = 150;

const panel = byId("panel");
let lastOpened = null;

/**
 * `load({ limit, after })` gives `{ stations, next }`, `above(firstPage)` what precedes the list,
 * and `describe(station)` a row's content.
 */
export async function showList({ load, above, describe }, signal) {
  const wanted = Math.ceil(Math.max(Number(state.row) || 0, 0)) + PAGE_SIZE;
  const firstPage = await load({ limit: Math.min(wanted, MAX_PAGE_SIZE) });
  const list = element("ul", { className: "station-list" });
  const more = button(text.more, async () => {
    const count = list.children.length;
    more.disabled = true;
    append(
      await load({ limit: PAGE_SIZE, after: more.value }).finally(() => (more.disabled = false)),
    );
    list.children[count]?.firstChild.focus();
  });
  function append({ stations, next }) {
    list.append(...stations.map((station) => row(station, describe(station))));
    Object.assign(more, { value: next, hidden: !next });
  }
  append(firstPage);
  const whyEmpty = text.why_empty[firstPage.why_empty] ?? text.no_stations;
  show(above(firstPage), list, more, !firstPage.stations.length && muted(whyEmpty));
  restorePlace(list);
  recordPlace(list, signal);
}

function row({ cnpj }, content) {
  const anchor = link(content, toStation(cnpj));
  anchor.dataset.cnpj = cnpj;
  anchor.addEventListener("click", () => (lastOpened = cnpj));
  return element("li", {}, anchor);
}

function restorePlace(list) {
  const place = Number(state.row);
  const item = place > 0 && list.children[Math.floor(place)];
  panel.scrollTop = item
    ? item.offsetTop + (place % 1) * item.offsetHeight
    : Math.min(panel.scrollTop, list.offsetTop);
  if (document.activeElement === document.body) {
    list.querySelector(`[data-cnpj="${lastOpened}"]`)?.focus({ preventScroll: true });
  }
  lastOpened = null;
}

function recordPlace(list, signal) {
  let timer;
  function record() {
    const index = [...list.children].findLastIndex((item) => item.offsetTop < panel.scrollTop);
    const item = list.children[index];
    const place = item && index + (panel.scrollTop - item.offsetTop) / item.offsetHeight;
    if (!signal.aborted) amend({ row: place?.toFixed(2) ?? "" });
  }
  function recordSoon() {
    clearTimeout(timer);
    timer = setTimeout(record, SCROLL_PAUSE_MS);
  }
  panel.addEventListener("scroll", recordSoon, { signal });
  list.addEventListener("click", record, { capture: true });
}
