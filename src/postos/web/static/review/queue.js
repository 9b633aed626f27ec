// The stations that wait for a reviewer, the worst doubts first.

import { element } from "../dom.js";
import { capitalise, formatNumber, term, text } from "../language.js";
import { showList } from "../list.js";
import {
  button,
  heading,
  labelled,
  locationLabel,
  stateMenu,
  stationName,
  stationPlace,
} from "../parts.js";
import { filters, state } from "../state.js";
import { read, reviewerName, signOut } from "./session.js";

export function showQueue(signal) {
  const load = (paging) => readQueue(paging, signal);
  return showList({ load, above, describe, view: "review" }, signal);
}

/** The next under the same filters; after the last, the first that was skipped. */
export async function nextInQueue(cnpj) {
  const first = async (paging) => (await readQueue({ limit: 1, ...paging })).stations[0]?.cnpj;
  const next = (await first({ after: cnpj })) ?? (await first());
  return next === cnpj ? undefined : next;
}

export function reasons({ review_reasons: codes }) {
  return codes.length > 0 && element("span", {}, capitalise(codes.map(term).join("; ")));
}

function readQueue(paging, signal) {
  return read("queue", { ...filters(), reason: state.reason, ...paging }, signal);
}

function above({ total, by_reason: counts }) {
  const chosen = state.reason && { [state.reason]: 0 };
  const choices = Object.entries({ ...chosen, ...counts }).map(([reason, count]) => {
    return [reason, `${capitalise(term(reason))} (${formatNumber(count)})`];
  });
  return [
    element(
      "div",
      { className: "toolbar" },
      heading(text.waiting(formatNumber(total))),
      button(text.sign_out(reviewerName()), signOut, "quiet"),
    ),
    labelled(text.reason, stateMenu("reason", [["", text.any], ...choices])),
  ];
}

function describe(station) {
  return [
    element("b", {}, stationName(station)),
    element("span", { className: "muted" }, stationPlace(station)),
    element("span", { className: "note" }, locationLabel(station), reasons(station)),
  ];
}
