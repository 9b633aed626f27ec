// What decides a case: the registry's record, and beside it what each source says and who agrees.

import { element } from "../dom.js";
import {
  capitalise,
  formatCnpj,
  formatDay,
  formatDistance,
  formatNumber,
  term,
} from "../language.js";
import {
  candidateName,
  coordinates,
  letter,
  letterBadge,
  ruleName,
  stationSign,
} from "../parts.js";
import { isFaulty, positionOf } from "./drawing.js";
import { words } from "./words.js";

const COMPARED = ["name", "brand", "cnpj", "address", "complement", "district", "postal_code"];
// These say where a point came from, and match nothing.
const NOT_MATCHES = ["review", "suggestion", "pmqc_point", "neighbour"];

export function registryRecord(station) {
  const { cnpj, brand, complement } = inRegistry(station);
  const legalName = station.trade_name && station.legal_name;
  const street = station.street_distance_m > 0 && formatDistance(station.street_distance_m);
  const fields = Object.entries({ legal_name: legalName, cnpj, brand, complement, street });
  const rows = fields
    .filter(([, value]) => value)
    .map(([name, value]) => {
      return element("div", {}, element("dt", {}, words().fields[name]), element("dd", {}, value));
    });
  return element("dl", { className: "record" }, rows);
}

/** Once ANP has moved a reviewed point, two share its key, and a verdict means the later. */
export function isOpenToVerdict(candidate, candidates) {
  const isNamed = candidate === candidates.findLast(({ key }) => key === candidate.key);
  return isNamed && Boolean(positionOf(candidate));
}

/** The details show while `radio` is checked. */
export function candidateCard(seen, index, radio) {
  const candidate = seen.station.candidates[index];
  const { outcome, reason, label, distance_m: gap } = candidate;
  const { is_corroborated: isBacked, witnesses } = seen.support[index];
  const backing = isBacked ? words().backed_by(witnesses.map(letter).join(", ")) : words().unbacked;
  const summary = element(
    "span",
    { className: "summary" },
    element("b", {}, candidateName(candidate)),
    gap > 0 && element("small", {}, words().from_pin(formatDistance(gap))),
    radio &&
      !isFaulty(candidate) &&
      element("span", { className: isBacked ? "backed" : "unbacked" }, backing),
    element("span", {}, term(outcome), reason && ` · ${capitalise(term(reason))}`),
    label && element("span", { className: "source-label" }, label),
  );
  return element(
    "div",
    { className: "point" },
    element(radio ? "label" : "div", {}, radio, letterBadge(candidate, index), summary),
    radio && details(seen, index),
  );
}

function details({ station, rules, records }, index) {
  const candidate = station.candidates[index];
  const { key, rule, observed_at: day } = candidate;
  const here = positionOf(candidate);
  const gaps = station.candidates.map((other, otherIndex) => {
    const there = otherIndex !== index && positionOf(other);
    return there && `${letter(otherIndex)}: ${formatDistance(here.distanceTo(there))}`;
  });
  const lines = {
    distances: gaps.filter(Boolean).join(" · "),
    rule:
      !NOT_MATCHES.includes(rule) && `${capitalise(ruleName(rule))}. ${ruleRecord(rules[rule])}`,
    point: [coordinates(candidate), key !== "anp" && key, formatDay(day)]
      .filter(Boolean)
      .join(" · "),
  };
  const rows = Object.entries(lines)
    .filter(([, line]) => line)
    .map(([name, line]) => {
      return [element("dt", {}, words().fields[name]), element("dd", {}, line)];
    });
  return element(
    "div",
    { className: "details" },
    records[key] && comparison(inRegistry(station), records[key], candidateName(candidate)),
    element("dl", {}, rows),
    element("p", { className: "links" }, linksOut(here, key)),
  );
}

function ruleRecord(measured) {
  if (!measured?.n) return words().unmeasured;
  return words().measured(
    formatNumber(100 * measured.share_within_150_m),
    formatNumber(measured.n),
  );
}

function inRegistry(station) {
  const { trade_name: tradeName, legal_name: legalName, brand, sign } = station;
  return {
    ...station,
    name: [tradeName, legalName].filter(Boolean).join(" · "),
    brand: sign && sign.toUpperCase() !== brand ? `${sign} (${brand})` : stationSign(station),
    cnpj: formatCnpj(station.cnpj),
  };
}

function comparison(registry, record, source) {
  const theirs = { ...record, cnpj: record.cnpj && formatCnpj(record.cnpj) };
  const row = (name) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, words().fields[name]),
      [registry, theirs].map((side) => element("td", {}, side[name] || "–")),
    );
  const titles = [words().registry, source].map((title) => element("th", { scope: "col" }, title));
  // The rest of the registry's record stands above.
  const stated = COMPARED.filter((name) => theirs[name] || name === "name");
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, element("td"), titles)),
    element("tbody", {}, stated.map(row)),
  );
}

export function linksOut({ lat, lng }, key = "") {
  const [, osmElement] = key.split(/^osm:/);
  const google = "https://www.google.com/maps/@?api=1&map_action";
  const addresses = {
    OpenStreetMap: `https://www.openstreetmap.org/${osmElement ?? `?mlat=${lat}&mlon=${lng}`}#map=19/${lat}/${lng}`,
    [words().satellite]: `${google}=map&center=${lat},${lng}&zoom=19&basemap=satellite`,
    [words().street_view]: `${google}=pano&viewpoint=${lat},${lng}`,
  };
  return Object.entries(addresses).map(([label, href]) => {
    return element("a", { href, target: "_blank", rel: "noreferrer" }, label);
  });
}
