// How many stations have a pin, by UF and tier.

import { get } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { formatDay, formatNumber, term, text } from "./language.js";
import { table } from "./parts.js";
import { filterByUf } from "./search.js";

export async function showCoverage(signal) {
  const report = await get("v1/coverage", {}, { signal });
  const rows = Object.entries(report.coverage).map(([uf, counts]) => {
    return row(element("a", { href: "#stations", onclick: () => filterByUf(uf) }, uf), counts);
  });
  const key = Object.keys(report.tiers).map((tier) => {
    return element("li", { className: `quality ${tier}` }, `${tier} · ${term(tier)}`);
  });
  fill(
    byId("coverage"),
    element("h2", {}, text.coverage),
    element(
      "p",
      { className: "muted" },
      text.published(report.generation, formatDay(report.published_at)),
    ),
    element("ul", { className: "tiers" }, key),
    table(
      ["UF", text.stations, text.pinned, term("tier")],
      [row(element("b", {}, text.total), report), ...rows],
    ),
  );
}

function row(name, { stations, pinned, tiers }) {
  const share = `${formatNumber((100 * pinned) / Math.max(stations, 1))}%`;
  return [name, formatNumber(stations), share, bar(tiers)];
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
