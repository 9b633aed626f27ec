// The search box and the filters, which the stations, the changes and the review queue share.

import { get } from "./api.js";
import { byId, fill } from "./dom.js";
import { term, text } from "./language.js";
import { QUALITIES, button } from "./parts.js";
import { reporting } from "./problems.js";
import { FILTERS, amend, state } from "./state.js";

const TYPING_PAUSE_MS = 300;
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
let typingTimer;

form.onchange = ({ target }) => apply(target);
form.onsubmit = (event) => event.preventDefault();
fields.search.oninput = () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(apply, TYPING_PAUSE_MS, fields.search);
};
byId("open-filters").onclick = reporting(async ({ target }) => {
  byId("fields").hidden = !byId("fields").hidden;
  target.ariaExpanded = !byId("fields").hidden;
  if (!byId("fields").hidden) await offerSuggestions();
});

export function showFilters() {
  form.hidden = Boolean(state.key) || state.view === "coverage";
  offer("product", FUELS, term);
  offer("min_quality", QUALITIES, term);
  for (const name of FILTERS) {
    if (fields[name].type === "checkbox") fields[name].checked = Boolean(state[name]);
    else if (fields[name].value.trim() !== state[name]) fields[name].value = state[name];
  }
  const ofTheList = state.view === "stations" ? ["unpinned", "near"] : [];
  const active = [...FILTERS, ...ofTheList].filter((name) => name !== "search" && state[name]);
  fill(byId("chosen"), active.map(chip));
}

export function offerUfs(ufs) {
  offer("uf", ufs, String);
}

/** A link may name a value that the menu lacks, such as two states. */
function offer(name, values, label) {
  const offered = new Set([...values, state[name]].filter(Boolean));
  fill(
    fields[name],
    new Option(text.any, ""),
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
  const keepsView = state.near || name === "near" || name === "unpinned";
  amend({ [name]: value, row: "", at: keepsView ? state.at : "" });
}

function chip(name) {
  const isCode = name === "product" || name === "min_quality";
  const label = text.chips[name] ?? (isCode ? term(state[name]) : state[name]);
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
