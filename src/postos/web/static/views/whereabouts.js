// Where a station's pin came from: one plain sentence, and folded under it all the evidence.

import { element } from "../dom.js";
import { capitalise, formatDay, formatDistance, formatList, term, text } from "../language.js";
import { positionOf, showCandidates } from "../layers/spotlight.js";
import {
  candidateName,
  coordinates,
  definitions,
  letterBadge,
  link,
  muted,
  ruleName,
  whyUnpinned,
} from "../parts.js";
import { toStation } from "../state.js";

export function whereabouts(station, signal) {
  let unfolded;
  function ontoggle({ target }) {
    unfolded?.abort();
    unfolded = new AbortController();
    if (target.open) showCandidates(station, AbortSignal.any([signal, unfolded.signal]));
  }
  return element(
    "div",
    { className: "whereabouts" },
    element("p", {}, positionOf(station) ? pinSentence(station) : noPinSentence(station)),
    element(
      "details",
      { ontoggle },
      element("summary", {}, text.evidence),
      positionOf(station)
        ? definitions({
            coordinates: coordinates(station),
            rule: `${station.tier} · ${ruleName(station.rule)}`,
            location_source: `${station.location_source} (${station.location_license})`,
          })
        : element("p", {}, whyUnpinned(station)),
      element("ul", {}, station.candidates.map(candidateItem)),
      element("p", {}, link(text.review_this, toStation(station.cnpj, "review"))),
    ),
  );
}

function pinSentence({
  location_quality,
  confirmed_by,
  location_doubt: doubt,
  error_p95_m: error,
}) {
  const witnesses = confirmed_by.length > 0 && text.confirmed(formatList(confirmed_by.map(term)));
  const origin = [text.origins[location_quality], witnesses].filter(Boolean).join(", ");
  if (doubt) return `${origin}, ${text.but_doubted(term(doubt))}.`;
  return `${origin}; ${error === null ? text.error_unknown : text.error(formatDistance(error))}.`;
}

function noPinSentence({ approx_method: method, approx_radius_m: radius, succeeded_by }) {
  if (succeeded_by) return text.has_successor;
  return method ? text.approximately(formatDistance(radius), text.methods[method]) : text.nowhere;
}

function candidateItem(candidate, index) {
  const { outcome, reason, label, key, distance_m, observed_at } = candidate;
  const gap = distance_m && text.from_pin(formatDistance(distance_m));
  const place = positionOf(candidate) && coordinates(candidate);
  const notes = [label, place, key !== "anp" && key, formatDay(observed_at)];
  return element(
    "li",
    { className: "candidate" },
    letterBadge(candidate, index),
    element(
      "div",
      {},
      element("h4", {}, candidateName(candidate), gap && element("small", {}, gap)),
      element("p", {}, term(outcome), reason && ` · ${capitalise(term(reason))}`),
      muted(notes.filter(Boolean).join(" · ")),
    ),
  );
}
