// How many stations have a pin, by UF and tier.

import { get } from "./api.js";
import { element, show } from "./dom.js";
import { formatDay, formatNumber, term, text } from "./language.js";
import { link, table } from "./parts.js";
import { FILTERS } from "./state.js";

export async function showCoverage(signal) {
  const report = await get("v1/coverage", {}, { signal });
  const rows = Object.entries(report.coverage).map(([uf, counts]) => {
    return row(uf, counts);
  });
  const key = Object.keys(report.tiers).map((tier) => {
    return element("li", { className: `quality ${tier}` }, `${tier} · ${term(tier)}`);
  });
  show(
    element("h2", {}, text.coverage),
    element(
      "p",
      { className: "muted" },
      text.published(report.generation, formatDay(report.published_at)),
    ),
    element("ul", { className: "tiers" }, key),
    table(
      ["UF", text.stations, text.pinned, term("no_pin"), term("tier")],
      [row("", report), ...rows],
    ),
  );
}

function row(uf, { stations, pinned, tiers }) {
  const share = `${formatNumber((100 * pinned) / Math.max(stations, 1))}%`;
  const cleared = Object.fromEntries(
    [...FILTERS, "unpinned", "near", "order", "at"].map((name) => [name, ""]),
  );
  const toList = { ...cleared, view: "stations", uf };
  return [
    link(uf || text.total, toList),
    formatNumber(stations),
    share,
    link(formatNumber(stations - pinned), { ...toList, unpinned: "true" }),
    bar(tiers),
  ];
}

function bar(tiers) {
  const counts = Object.entries(tiers).filter(([, count]) => count);
  const title = counts.map(([tier, count]) => `${tier}: ${formatNumber(count)}`).join(", ");
  const segments = counts.map(([tier, count]) => {
    const segment = element("span", { className: tier });
    segment.style.flexGrow = count;
    return segment;
  });
  return element("div", { className: "bar", role: "img", title }, segments);
}
