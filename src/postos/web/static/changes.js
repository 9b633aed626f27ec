// What the registry changed between two editions, gone stations included.

import { get } from "./api.js";
import { element, show } from "./dom.js";
import { describeChange } from "./history.js";
import { formatDay, formatNumber, term, text } from "./language.js";
import { showList } from "./list.js";
import { frameAtFirst, showCredits, showLegend } from "./map.js";
import { heading, keyEntry, labelled, muted, stateMenu } from "./parts.js";
import { boundsOf, drawPins, makePin } from "./pins.js";
import { amend, filters, state } from "./state.js";

const KINDS = ["added", "absent", "succeeded", "moved", "located", "unlocated", "changed"];
const CLOSEST_ZOOM = 15;

export async function showChanges(signal) {
  drawPins([], KINDS);
  showLegend(KINDS.map(keyEntry));
  const [found, { signs }] = await Promise.all([
    get("map/changes", { ...filters(), start: state.start, end: state.end }, { signal }),
    get("map/choices", {}, { signal }),
  ]);
  if (!found.end) return show(heading(text.changes), muted(text.no_changes));
  const stations = found.stations.filter(({ kind }) => !state.kind || kind === state.kind);
  const pins = stations.filter(({ latitude }) => latitude !== null).map(pinOf);
  frameAtFirst(boundsOf(pins), CLOSEST_ZOOM);
  drawPins(pins, KINDS);
  showCredits(found.attribution);
  const load = async ({ limit, after = 0 }) => {
    const end = Number(after) + limit;
    return { stations: stations.slice(after, end), next: end < stations.length ? end : null };
  };
  return showList(
    { load, above: () => controls(found), describe: (each) => describe(each, signs) },
    signal,
  );
}

function pinOf({ cnpj, name, latitude, longitude, kind, municipality, uf }) {
  return makePin(cnpj, name, latitude, longitude, kind, municipality, uf);
}

function controls({ editions, start, end, counts }) {
  const choices = (days) => days.map((day) => [day, formatDay(day) || text.undated_edition]);
  const earlier = choices(editions.filter((day) => day < end));
  const later = choices(editions.slice(1));
  return [
    heading(text.changes),
    element(
      "div",
      { className: "fields" },
      labelled(text.from_edition, stateMenu("start", earlier, start)),
      labelled(text.to_edition, stateMenu("end", later, end, { start: "" })),
    ),
    element(
      "div",
      { className: "chips" },
      KINDS.filter((kind) => counts[kind] || kind === state.kind).map((kind) =>
        kindButton(kind, counts[kind] ?? 0),
      ),
    ),
    muted(text.absence_note),
  ];
}

function kindButton(kind, count) {
  const isChosen = state.kind === kind;
  const onclick = () => amend({ kind: isChosen ? "" : kind, row: "" });
  const look = { id: `only-${kind}`, className: `quality ${kind}`, ariaPressed: isChosen };
  return element("button", { ...look, onclick }, `${term(kind)} · ${formatNumber(count)}`);
}

function describe({ name, municipality, uf, kind, fields }, signs) {
  const place = `${municipality}/${uf}`;
  return [
    element("b", {}, name),
    element("span", { className: "note" }, keyEntry(kind), element("span", {}, place)),
    Object.entries(fields).map((change) =>
      element("span", { className: "muted" }, describeChange(change, signs)),
    ),
  ];
}
