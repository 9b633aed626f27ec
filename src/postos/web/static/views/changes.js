// What the registry changed between two editions, gone stations included.

import { get } from "../api.js";
import { element, show } from "../dom.js";
import { describeChange } from "./history.js";
import { formatDay, formatNumber, term, text } from "../language.js";
import { listMenu, showList } from "../list.js";
import { frameAtFirst, showCredits, showLegend } from "../map.js";
import { heading, keyEntry, labelled, muted, shortName, stateMenu, toggle } from "../parts.js";
import { boundsOf, drawPins, makePin } from "../pins.js";
import { filters, state, unfiltered } from "../state.js";

const KINDS = ["added", "absent", "succeeded", "moved", "located", "unlocated", "changed"];
const CLOSEST_ZOOM = 15;

export async function showChanges(signal) {
  drawPins([], KINDS);
  showLegend(KINDS.map(keyEntry));
  const asked = { ...filters(), start: state.start, end: state.end, kind: state.kind };
  const [found, { signs }] = await Promise.all([
    get("map/changes", asked, { signal }),
    get("map/choices", {}, { signal }),
  ]);
  if (!found.ufs.length) return show(heading(text.changes), muted(text.no_changes), states(found));
  const { stations } = found;
  const pins = stations.filter(({ latitude }) => latitude !== null).map(pinOf);
  frameAtFirst(boundsOf(pins), CLOSEST_ZOOM);
  drawPins(pins, KINDS);
  showCredits(found.attribution);
  const load = async ({ limit, after = 0 }) => {
    const end = Number(after) + limit;
    return { stations: stations.slice(after, end), next: end < stations.length ? end : null };
  };
  return showList(
    { load, above: () => controls(found, asked), describe: (each) => describe(each, signs) },
    signal,
  );
}

function pinOf({ cnpj, name, latitude, longitude, kind, municipality, uf }) {
  return makePin(cnpj, name, latitude, longitude, kind, municipality, uf);
}

function controls(found, asked) {
  const { editions, start, end, counts } = found;
  const choices = (days) => days.map((day) => [day, formatDay(day) || text.undated_edition]);
  const earlier = choices(editions.filter((day) => day < end));
  const later = choices(editions.slice(1));
  const kinds = KINDS.filter((kind) => counts[kind] || kind === state.kind);
  return [
    element(
      "div",
      { className: "toolbar" },
      heading(found.ufs.length === 1 ? text.changes_in(found.ufs[0]) : text.changes),
      listMenu("map/changes/download", asked),
    ),
    found.all_ufs.length > 1 && states(found),
    element(
      "div",
      { className: "fields" },
      labelled(text.from_edition, stateMenu("start", earlier, start, { at: "" })),
      labelled(text.to_edition, stateMenu("end", later, end, { start: "", at: "" })),
    ),
    element(
      "div",
      { className: "chips" },
      kinds.map((kind) => kindButton(kind, counts[kind] ?? 0)),
    ),
    counts.absent && muted(text.absence_note),
  ];
}

/** Each has editions of its own. */
function states({ all_ufs: ufs }) {
  const buttons = ufs.map((uf) => {
    const isChosen = state.uf === uf;
    return toggle(`in-${uf}`, uf, isChosen, { ...unfiltered(), uf: isChosen ? "" : uf });
  });
  const label = element("span", { className: "muted" }, text.states_changed);
  return ufs.length > 0 && element("div", { className: "chips" }, label, buttons);
}

function kindButton(kind, count) {
  const isChosen = state.kind === kind;
  const label = `${term(kind)} · ${formatNumber(count)}`;
  const control = toggle(`only-${kind}`, label, isChosen, { kind: isChosen ? "" : kind, at: "" });
  return Object.assign(control, { className: `quality ${kind}` });
}

function describe({ name, municipality, uf, kind, fields }, signs) {
  const place = `${municipality}/${uf}`;
  return [
    element("b", {}, shortName(name)),
    element("span", { className: "note" }, keyEntry(kind), element("span", {}, place)),
    Object.entries(fields).map((change) =>
      element("span", { className: "muted" }, describeChange(change, signs)),
    ),
  ];
}
