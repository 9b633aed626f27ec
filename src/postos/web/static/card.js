// The card of one station: where it is and how surely, its facts, its candidates and its history.

import { get } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { formatCnpj, formatDay, formatDistance, formatNumber, term, text } from "./language.js";
import { showCredits } from "./map.js";
import { candidateCard, coordinates, qualityLabel, stationHeading, table } from "./parts.js";
import { spotlight } from "./spotlight.js";

export async function showCard(key, signal, canReview) {
  fill(byId("station"));
  const station = await get(`v1/stations/${encodeURIComponent(key)}`, {}, { signal });
  fill(
    byId("station"),
    element("a", { href: "#stations" }, text.back),
    stationHeading(station),
    !station.in_latest_snapshot && element("p", { className: "notice" }, text.absent),
    station.succeeded_by && link(`#station/${station.succeeded_by}`, text.successor),
    whereabouts(station),
    canReview && link(`#review/${station.cnpj}`, text.review_this),
    part(
      text.candidates,
      "ul",
      "candidates",
      station.candidates.map((c, i) => candidateCard(c, i)),
    ),
    part(text.facts, "dl", "facts", facts(station)),
    station.products.length && products(station.products),
    part(text.history, "ol", "history", history(station)),
  );
  byId("station").querySelector("h2").focus({ preventScroll: true });
  showCredits(station.attribution);
  spotlight(station);
}

function link(href, label) {
  return element("p", {}, element("a", { href }, label));
}

function part(title, tag, className, items) {
  return items.length && [element("h3", {}, title), element(tag, { className }, items)];
}

function definitions(values) {
  return Object.entries(values)
    .filter(([, value]) => value)
    .map(([name, value]) => [element("dt", {}, term(name)), element("dd", {}, value)]);
}

function whereabouts(station) {
  const isPinned = station.latitude !== null;
  const error = station.error_p95_m;
  const details = definitions({
    coordinates: isPinned && coordinates(station),
    rule: station.rule && `${station.tier} · ${term(station.rule)}`,
    reason: term(station.reason),
    confirmed_by: station.confirmed_by.map(term).join(", "),
    location_source: station.location_source,
    location_license: station.location_license,
  });
  return element(
    "div",
    { className: "whereabouts", role: "group", ariaLabel: text.location },
    qualityLabel(station.location_quality),
    isPinned &&
      element("p", {}, error === null ? text.error_unknown : text.error(formatDistance(error))),
    element("dl", {}, details),
  );
}

function facts(station) {
  return definitions({
    cnpj: formatCnpj(station.cnpj),
    legal_name: station.legal_name,
    brand: station.brand,
    complement: station.complement,
    postal_code: station.postal_code?.replace(/^(\d{5})(\d{3})$/, "$1-$2"),
    authorization_ref: station.authorization_ref,
    authorization: term(station.authorization),
    operation: term(station.operation),
    eligibility: term(station.eligibility),
    first_seen: formatDay(station.first_seen),
    last_seen: formatDay(station.last_seen),
  });
}

function products(sold) {
  const amount = (value) => (value === null ? "–" : formatNumber(value));
  const rows = sold.map(({ name, tank_m3, nozzles }) => [name, amount(tank_m3), amount(nozzles)]);
  return table([text.product, text.tank, text.nozzles], rows);
}

/** Newest first. */
function history(station) {
  const revisions = station.history.map(({ published_at, fields }) => {
    const changes = Object.entries(fields).map(describeChange);
    return [published_at, changes.length ? changes : [text.added]];
  });
  const transitions = station.transitions.map(({ effective_on, machine, state, reference }) => {
    return [effective_on, [`${term(machine)}: ${term(state)} (${reference})`]];
  });
  return [...revisions, ...transitions]
    .sort(([a], [b]) => a.localeCompare(b))
    .reverse()
    .map(([day, lines]) => {
      const date = element("time", { className: "muted" }, formatDay(day));
      return element(
        "li",
        {},
        date,
        lines.map((line) => element("p", {}, line)),
      );
    });
}

function describeChange([name, [before, after]]) {
  return `${term(name)}: ${describeValue(before)} → ${describeValue(after)}`;
}

function describeValue(value) {
  if (Array.isArray(value)) return value.map((item) => item.name ?? term(item)).join(", ") || "–";
  return value === null ? "–" : term(String(value));
}
