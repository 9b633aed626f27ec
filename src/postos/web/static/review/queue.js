// The stations that wait for a reviewer, the worst doubts first, as a list and on the map.

import { element } from "../dom.js";
import { capitalise, formatNumber, term, text } from "../language.js";
import { showList } from "../list.js";
import { frameAtFirst, showCredits, showLegend } from "../map.js";
import {
  QUALITIES,
  button,
  heading,
  keyEntry,
  labelled,
  link,
  locationLabel,
  stateMenu,
  stationName,
  stationPlace,
} from "../parts.js";
import { boundsOf, drawPins, makePin } from "../pins.js";
import { state, toStation } from "../state.js";
import { read, session, signOut } from "./session.js";
import { TEAM_LOG, queueFilters, refusal } from "./verdicts.js";
import { words } from "./words.js";

const CLOSEST_ZOOM = 16;

export function showQueue(signal) {
  const load = (paging) => read("queue", { ...queueFilters(), ...paging }, signal);
  return Promise.all([showList({ load, above, describe }, signal), drawQueue(signal)]);
}

export async function drawQueue(signal) {
  const answer = await read("page/pins", queueFilters(), signal);
  const pins = answer.pins.map((pin) => {
    const { cnpj, latitude, longitude, location_quality: kind, municipality, uf } = pin;
    const name = stationName(pin);
    return makePin(cnpj, name, latitude, longitude, kind, municipality, uf, pin.location_doubt);
  });
  frameAtFirst(boundsOf(pins), CLOSEST_ZOOM);
  drawPins(pins, QUALITIES);
  showLegend([...QUALITIES, "in-doubt"].map(keyEntry));
  showCredits(answer.attribution);
}

export function reasons({ review_reasons: codes }) {
  return codes.length > 0 && capitalise(codes.map(term).join("; "));
}

export function signOutButton() {
  return button(words().sign_out(session.reviewer), signOut, "quiet");
}

function above({ total, by_reason: counts, stations: [first] }) {
  const chosen = state.reason && { [state.reason]: 0 };
  const choices = Object.entries({ ...chosen, ...counts }).map(([reason, count]) => {
    return [reason, `${capitalise(term(reason))} (${formatNumber(count)})`];
  });
  const start = first && link(words().start, toStation(first.cnpj));
  return [
    refusal,
    element(
      "div",
      { className: "toolbar" },
      heading(words().waiting(formatNumber(total))),
      start && Object.assign(start, { className: "start" }),
    ),
    element(
      "div",
      { className: "toolbar" },
      link(words().team_log, { key: TEAM_LOG, row: "" }),
      signOutButton(),
    ),
    labelled(words().reason, stateMenu("reason", [["", text.any], ...choices])),
  ];
}

function describe(station) {
  return [
    element("b", {}, stationName(station)),
    element("span", { className: "muted" }, stationPlace(station)),
    element(
      "span",
      { className: "note" },
      locationLabel(station),
      element("span", {}, reasons(station)),
    ),
  ];
}
