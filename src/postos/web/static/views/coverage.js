// How far each kind of pin can be trusted, in plain words, and how many each state has.

import { get } from "../api.js";
import { element, show } from "../dom.js";
import { formatDay, formatDistance, formatNumber, term, text } from "../language.js";
import { QUALITIES, heading, keyEntry, link, muted, table } from "../parts.js";
import { unfiltered } from "../state.js";

export async function showCoverage(signal) {
  const { kinds, approximate, by_uf: byUf, published_at } = await get("map/trust", {}, { signal });
  const all = sum(Object.values(byUf).flatMap(Object.values));
  const pinned = sum(Object.values(kinds).map(({ pins }) => pins));
  const doubted = sum(Object.values(kinds).map(({ in_doubt }) => in_doubt));
  const unpinned = [
    text.trust.unpinned,
    approximate && text.trust.approximate(formatNumber(approximate)),
  ];
  show(
    heading(text.coverage),
    element(
      "p",
      {},
      text.trust.overall(formatNumber(pinned), formatNumber(all), share(pinned, all)),
    ),
    muted(text.published(formatDay(published_at))),
    element(
      "ul",
      { className: "trust" },
      QUALITIES.filter((kind) => kinds[kind].pins).map((kind) => trustItem(kind, kinds[kind])),
      all > pinned && item("no_pin", all - pinned, unpinned),
    ),
    doubted && element("p", {}, link(text.trust.see_doubts, toList({ in_doubt: "true" }))),
    muted(text.trust.method),
    element("h3", {}, text.by_state),
    table(
      ["UF", text.stations, text.pinned, term("no_pin"), text.layers.source],
      Object.entries(byUf).map(row),
    ),
  );
}

function trustItem(kind, { pins, confirmed, in_doubt, unmeasured, by_error_p95_m: byError }) {
  const measured = Object.entries(byError)
    .sort(([a], [b]) => a - b)
    .map(([error, count]) => text.trust.measured(formatDistance(+error), formatNumber(count)));
  return item(kind, pins, [
    `${text.origins[kind]}.`,
    ...measured,
    unmeasured && text.trust.unmeasured(formatNumber(unmeasured)),
    text.trust.confirmed(formatNumber(confirmed)),
    text.trust.in_doubt(formatNumber(in_doubt)),
  ]);
}

function item(kind, count, sentences) {
  return element(
    "li",
    {},
    element("h3", {}, keyEntry(kind), formatNumber(count)),
    sentences.map((sentence) => sentence && element("p", {}, sentence)),
  );
}

function row([uf, counts]) {
  const [stations, unpinned] = [sum(Object.values(counts)), counts.unknown ?? 0];
  return [
    link(uf, toList({ uf })),
    formatNumber(stations),
    share(stations - unpinned, stations),
    link(formatNumber(unpinned), toList({ uf, unpinned: "true" })),
    bar(counts),
  ];
}

function bar(counts) {
  const parts = [...QUALITIES.map((kind) => [kind, counts[kind]]), ["no_pin", counts.unknown]];
  const present = parts.filter(([, count]) => count);
  const title = present.map(([kind, count]) => `${term(kind)}: ${formatNumber(count)}`).join(", ");
  const segments = present.map(([kind, count]) => {
    const segment = element("span", { className: kind });
    segment.style.flexGrow = count;
    return segment;
  });
  return element("div", { className: "bar", role: "img", title }, segments);
}

function toList(changes) {
  return { ...unfiltered(), view: "stations", ...changes };
}

function sum(numbers) {
  return numbers.reduce((total, each) => total + each, 0);
}

function share(part, whole) {
  return `${formatNumber((100 * part) / Math.max(whole, 1))}%`;
}
