// What changed in a station, in words.

import { element } from "../dom.js";
import { formatDay, formatDistance, formatFuel, term, text } from "../language.js";
import { link } from "../parts.js";
import { toStation } from "../state.js";

/** Newest first. `signs` gives each distributor's sign. */
export function historyItems(station, signs) {
  const editions = station.registry_history.map(({ edition, fields }) => {
    const changes = Object.entries(fields).map((change) => {
      const successor = change[0] === "succeeded_by" && change[1][1];
      const words = describeChange(change, signs);
      return successor ? link(words, toStation(successor)) : words;
    });
    return { day: edition, isEdition: true, lines: changes.length ? changes : [text.first_listed] };
  });
  const states = station.transitions.map(({ effective_on, machine, state, reference }) => {
    return { day: effective_on, lines: [`${term(machine)}: ${term(state)} (${reference})`] };
  });
  return [...editions, ...states, ...station.history.flatMap(pinChange)]
    .sort((a, b) => (a.day ?? "").localeCompare(b.day ?? ""))
    .reverse()
    .map(({ day, isEdition, lines }) => {
      const date = isEdition ? editionName(day) : formatDay(day);
      return element(
        "li",
        {},
        element("time", {}, date),
        lines.map((line) => element("p", {}, line)),
      );
    });
}

function editionName(day) {
  return day ? text.edition(formatDay(day)) : text.undated_edition;
}

export function describeChange([name, [before, after]], signs) {
  if (name === "in_latest_snapshot") return after ? text.listed_again : text.no_longer_listed;
  if (name === "succeeded_by") return after ? text.taken_over : text.not_taken_over;
  if (name === "anp_point") return pointChange(before, after);
  if (name === "products") return fuelChange(before ?? [], after ?? []);
  const signed = [before, after].map((value) => (name === "brand" && signs[value]) || value || "–");
  // Two distributors can share a sign.
  const [old, now] = signed[0] === signed[1] ? [before, after] : signed;
  return `${term(name)}: ${old} → ${now}`;
}

function pointChange(before, after) {
  if (!before || !after) return after ? text.point_given : text.point_withdrawn;
  return text.point_moved(formatDistance(L.latLng(before).distanceTo(after)));
}

function fuelChange(before, after) {
  const onlyIn = (these, others) => {
    const lacking = these.filter(({ name }) => !others.some((other) => other.name === name));
    return lacking.map(({ name }) => formatFuel(name)).join(", ");
  };
  const [gained, lost] = [onlyIn(after, before), onlyIn(before, after)];
  const lines = [gained && text.fuels_gained(gained), lost && text.fuels_lost(lost)];
  return lines.filter(Boolean).join(". ") || text.equipment_changed;
}

/** A pin that ANP's own point gave or took is already told under that edition. */
function pinChange({ published_at, fields: { location_quality: qualities, reason } }) {
  if (!qualities) return [];
  const isAnpOnly = qualities.every((quality) => ["unknown", "anp-reported"].includes(quality));
  if (isAnpOnly && !reason?.includes("rejected_by_reviewer")) return [];
  const [old, now] = qualities.map((quality) => term(quality === "unknown" ? "no_pin" : quality));
  return { day: published_at, lines: [`${text.location}: ${old} → ${now}`] };
}
