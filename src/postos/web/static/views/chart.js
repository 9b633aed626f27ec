// A small chart of one fuel's weekly prices: a station's beside its town's, or a town's alone.
//
// The API's own chart is a page wide, and could not be read on a phone.

import { get } from "../api.js";
import { element, fill } from "../dom.js";
import { formatAmount, formatDay, formatPrice, term, text } from "../language.js";
import { muted } from "../parts.js";
import { reporting } from "../problems.js";

const WEEK_MS = 7 * 24 * 3600 * 1000;
const WEEKS_SHOWN = 52;
const SIZE = { width: 340, height: 118 };
const PLOT = { left: 36, right: 334, top: 8, bottom: 96 };
// So that a price that hardly moves does not look as if it did.
const MIN_SPAN_REAIS = 0.2;

/**
 * `lines` gives each line's filters by its name, and the first is the chart's subject. The figure
 * fills itself, so that what stands around it does not wait.
 */
export function priceChart(lines, fuel, days, signal) {
  const figure = element("figure", { className: "chart" });
  const since = new Date(Date.parse(days.until) - WEEKS_SHOWN * WEEK_MS).toISOString().slice(0, 10);
  const read = async ([name, filters]) => {
    return { name, points: (await get("v1/trend", { ...filters, since }, { signal })).points };
  };
  reporting(async () => draw(figure, await Promise.all(Object.entries(lines).map(read)), fuel))();
  return figure;
}

function draw(figure, lines, wanted) {
  const of = (fuel, { points }) => points.filter(({ product }) => product === fuel);
  const sold = new Set(lines[0].points.map(({ product }) => product));
  const fuels = [...sold].filter((fuel) => of(fuel, lines[0]).length > 1);
  if (!fuels.length) return fill(figure, sold.size > 0 && muted(text.chart.one_week));
  const fuel = fuels.includes(wanted) ? wanted : fuels[0];
  const options = fuels.map(
    (each) => new Option(term(each.toLowerCase()), each, false, each === fuel),
  );
  const onchange = ({ target }) => draw(figure, lines, target.value);
  const shown = lines.map((line) => ({ name: line.name, points: of(fuel, line) }));
  return fill(
    figure,
    element(
      "figcaption",
      {},
      element("b", {}, text.chart.title),
      element("select", { id: "chart-fuel", ariaLabel: text.chart.fuel, onchange }, options),
    ),
    plot(shown),
    shown.map(({ name }) => element("small", { className: `of-${name}` }, text.chart[name])),
  );
}

function plot(lines) {
  const all = lines.flatMap(({ points }) => points);
  const weeks = all.map(({ period_start }) => Date.parse(period_start));
  const prices = all.map(({ median }) => median);
  const [first, last] = [Math.min(...weeks), Math.max(...weeks)];
  const room = Math.max(0, MIN_SPAN_REAIS - Math.max(...prices) + Math.min(...prices)) / 2;
  const [low, high] = [Math.min(...prices) - room, Math.max(...prices) + room];
  const x = (week) => PLOT.left + ((PLOT.right - PLOT.left) * (week - first)) / (last - first);
  const y = (price) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * (price - low)) / (high - low);
  const ends = [lines[0].points[0], lines[0].points.at(-1)].map(describe);
  const axes = [
    [low, (low + high) / 2, high].map((price) => [
      shape("path", { d: `M${PLOT.left} ${y(price)}H${PLOT.right}`, class: "rule" }),
      shape("text", { x: 0, y: y(price) + 3 }, formatAmount(price.toFixed(2))),
    ]),
    shape("text", { x: PLOT.left, y: SIZE.height - 4 }, formatDay(first)),
    shape("text", { x: PLOT.right, y: SIZE.height - 4, "text-anchor": "end" }, formatDay(last)),
  ];
  return shape(
    "svg",
    { viewBox: `0 0 ${SIZE.width} ${SIZE.height}`, role: "img", "aria-label": ends.join("; ") },
    axes,
    lines.toReversed().map((line) => trace(line, x, y)),
  );
}

/** A week without a price is a gap in the line. */
function trace({ name, points }, x, y) {
  const weeks = points.map(({ period_start }) => Date.parse(period_start));
  const steps = points.map(({ median }, index) => {
    const follows = weeks[index] - weeks[index - 1] === WEEK_MS;
    return `${follows ? "L" : "M"}${x(weeks[index])} ${y(median)}`;
  });
  const dots = points.map((point, index) => {
    const place = { cx: x(weeks[index]), cy: y(point.median), r: 2.2 };
    return shape("circle", place, shape("title", {}, describe(point)));
  });
  return shape("g", { class: `of-${name}` }, shape("path", { d: steps.join("") }), dots);
}

function describe({ period_start, median }) {
  return text.chart.week(formatDay(period_start), formatPrice(median));
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  fill(node, children);
  return node;
}
