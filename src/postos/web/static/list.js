// A paged list of stations whose scroll position is part of the state.

import { getFile } from "./api.js";
import { byId, element, show } from "./dom.js";
import { text } from "./language.js";
import { button, link, muted, shareButton } from "./parts.js";
import { address, amend, state, toStation } from "./state.js";

const PAGE_SIZE = 30;
const MAX_PAGE_SIZE = 1000;
const SCROLL_PAUSE_MS = 150;
const FORMATS = { xlsx: "Excel", csv: "CSV", geojson: "GeoJSON" };

const panel = byId("panel");
let lastOpened = null;

addEventListener("click", ({ target }) => {
  if (!target.closest(".menu")) panel.querySelector(".menu")?.removeAttribute("open");
});

/**
 * `load({ limit, after })` gives `{ stations, next }`, `above(firstPage)` what precedes the list,
 * `describe(station)` a row's content, and `empty(firstPage)` what stands in place of none.
 */
export async function showList({ load, above, describe, empty = noneFound }, signal) {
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
  show(above(firstPage), list, more, !firstPage.stations.length && empty(firstPage));
  restorePlace(list);
  recordPlace(list, signal);
}

/** Shares the list, or saves all that `path` gives for these parameters. */
export function listMenu(path, parameters) {
  const saving = Object.entries(FORMATS).map(([suffix, name]) => {
    return button(text.download(name), () => save(path, { ...parameters, suffix }));
  });
  const choices = element("div", {}, [shareButton(() => address({ row: "", lang: "" })), saving]);
  const summary = element("summary", { title: text.list_menu, ariaLabel: text.list_menu });
  const menu = element("details", { className: "menu" }, summary, choices);
  choices.onclick = () => {
    menu.open = false;
    summary.focus();
  };
  return menu;
}

/** Fetched first, since a browser that follows a link to a failing server tells the page nothing. */
async function save(path, parameters) {
  const href = URL.createObjectURL(await getFile(path, parameters));
  element("a", { href, download: `postos.${parameters.suffix}` }).click();
  URL.revokeObjectURL(href);
}

function noneFound() {
  return muted(text.no_stations);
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
