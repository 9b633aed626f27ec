// The filters, which the stations, the changes and the review queue share.

import { get } from "../api.js";
import { byId, fill } from "../dom.js";
import { term, text } from "../language.js";
import { QUALITIES, button } from "../parts.js";
import { reporting } from "../problems.js";
import { FILTERS, go, state } from "../state.js";
import { restSheet } from "./sheet.js";

/** In words that both the registry's and the price survey's names answer to. */
export const FUELS = [
  "gasolina comum",
  "gasolina aditivada",
  "etanol",
  "diesel s10",
  "diesel s500",
  "gnv",
];

const form = byId("filters");
const fields = form.elements;
const FIELD_NAMES = FILTERS.filter((name) => name !== "search");

form.onchange = ({ target }) => apply(target);
form.onsubmit = (event) => event.preventDefault();
form.onkeydown = ({ key }) => {
  if (key !== "Escape") return;
  closeFilters();
  byId("open-filters").focus();
};
byId("open-filters").onclick = reporting(async () => {
  showFields(byId("fields").hidden);
  restSheet();
  if (!byId("fields").hidden) await offerSuggestions();
});
addEventListener("click", ({ target }) => target.closest("#map, #sheet") && closeFilters());

export function showFilters() {
  form.hidden = Boolean(state.key);
  offer("product", FUELS, term, text.any_fuel);
  offer("min_quality", QUALITIES, term);
  for (const name of FIELD_NAMES) {
    if (fields[name].type === "checkbox") fields[name].checked = Boolean(state[name]);
    else if (fields[name].value.trim() !== state[name]) fields[name].value = state[name];
  }
  fields.product.classList.toggle("chosen", Boolean(state.product));
  const names = state.view === "stations" ? [...FIELD_NAMES, "unpinned"] : FIELD_NAMES;
  fill(byId("chosen"), names.filter((name) => name !== "product" && state[name]).map(chip));
}

export function closeFilters() {
  showFields(false);
}

function showFields(isShown) {
  byId("fields").hidden = !isShown;
  byId("open-filters").ariaExpanded = isShown;
}

export function offerUfs(ufs) {
  offer("uf", ufs, String);
}

/** A link may name a value that the menu lacks, such as two states. */
function offer(name, values, label, none = text.any) {
  const offered = new Set([...values, state[name]].filter(Boolean));
  fill(
    fields[name],
    new Option(none, ""),
    [...offered].map((value) => new Option(label(value), value)),
  );
  fields[name].value = state[name];
}

async function offerSuggestions() {
  const { towns, signs } = await get("map/choices");
  const options = (values) => [...new Set(values)].map((value) => new Option("", value));
  fill(byId("towns"), options(towns));
  fill(byId("signs"), options(Object.values(signs)));
}

function apply(field) {
  const value = field.type === "checkbox" ? (field.checked ? "true" : "") : field.value.trim();
  if (value !== state[field.name] && !form.hidden) choose(field.name, value);
}

function choose(name, value) {
  const namesPlace = name === "uf" || name === "city";
  // The fuel and the brand are asked of the area in view.
  const keepsView = state.view === "stations" && (state.near || !(namesPlace && value));
  // Another place has other editions.
  const editions = namesPlace && { start: "", end: "" };
  go({ [name]: value, ...editions, row: "", at: keepsView ? state.at : "" });
}

function chip(name) {
  const label = text.chips[name] ?? (name === "min_quality" ? term(state[name]) : state[name]);
  const remove = button(
    label,
    () => {
      choose(name, "");
      byId("open-filters").focus();
    },
    "chosen",
  );
  remove.ariaLabel = text.remove_filter(label);
  return remove;
}
