// The review screen: the queue, one station's candidates side by side, and the verdicts.

import { get, post } from "./api.js";
import { button, byId, clearProblem, element, fill, reporting } from "./dom.js";
import { term, text } from "./language.js";
import { showCredits } from "./map.js";
import { ownPointForm } from "./own-point.js";
import { candidateCard, qualityLabel, stationHeading, stationList, stationName } from "./parts.js";
import { refreshPins } from "./search.js";
import { positionOf, spotlight } from "./spotlight.js";

const PAGE_SIZE = 30;

const signIn = byId("sign-in");
const desk = byId("desk");
// In memory only: never in a URL, a cookie or the browser's storage.
let credentials = null;

export async function showReview(cnpj, signal) {
  fill(desk);
  signIn.onsubmit = reporting((event) => {
    event.preventDefault();
    clearProblem();
    credentials = Object.fromEntries(new FormData(signIn));
    return showReview(cnpj, signal);
  });
  if (!credentials) return;
  await (cnpj ? showCase(cnpj, signal) : showQueue(signal));
  signIn.hidden = true;
  desk.querySelector("h2").focus({ preventScroll: true });
}

function readQueue(parameters, signal) {
  return get("v1/review/queue", parameters, { signal, token: credentials.token });
}

function reasons(station) {
  return station.review_reasons.map(term).join("; ");
}

async function showQueue(signal) {
  const load = (after) => readQueue({ limit: PAGE_SIZE, after }, signal);
  const list = stationList(await load(), "review", reasons, load);
  fill(desk, element("h2", { tabIndex: -1 }, text.queue), list);
}

/** From the queue, which alone has the suggestions; any other station may be reviewed too. */
async function readCase(cnpj, signal) {
  const { stations, attribution } = await readQueue({ search: cnpj, all: true }, signal);
  const queued = stations.find((station) => station.cnpj === cnpj);
  if (queued) return { ...queued, attribution };
  return get(`v1/stations/${encodeURIComponent(cnpj)}`, {}, { signal });
}

async function showCase(cnpj, signal) {
  const station = await readCase(cnpj, signal);
  const evidence = element("textarea", { rows: 2, maxLength: 2000 });
  const controls = element("fieldset");
  const decide = (verdict, choice) => {
    return record(verdict, station, { ...choice, evidence: evidence.value }, controls);
  };
  const cards = station.candidates.map((candidate, index) => {
    return candidateCard(candidate, index, ...verdictButtons(candidate, decide));
  });
  showCredits(station.attribution);
  spotlight(station);
  controls.append(
    element("ul", { className: "candidates" }, cards),
    element("label", {}, element("span", {}, text.evidence), evidence),
    ownPointForm(station, decide, signal),
  );
  fill(
    desk,
    element("a", { href: "#review" }, text.back),
    stationHeading(station),
    element("p", { className: "note" }, qualityLabel(station.location_quality), reasons(station)),
    station.conflict && element("p", { className: "notice" }, station.conflict),
    controls,
  );
  byId("verdict").textContent = "";
}

function verdictButtons(candidate, decide) {
  if (!positionOf(candidate)) return [];
  const choice = { candidate: candidate.key };
  return [
    button(text.accept, () => decide("accept", choice), "primary"),
    button(text.reject, () => decide("reject", choice)),
  ];
}

async function record(verdict, station, details, controls) {
  const body = { station: station.cnpj, reviewer: credentials.reviewer, ...details };
  clearProblem();
  controls.disabled = true;
  byId("verdict").textContent = text.saving;
  try {
    await post(`v1/review/${verdict}`, body, credentials.token);
  } finally {
    controls.disabled = false;
    byId("verdict").textContent = "";
  }
  byId("verdict").textContent = `${text.verdicts[verdict]}: ${stationName(station)}`;
  if (controls.checkVisibility()) location.hash = "review";
  await refreshPins({ reframe: false });
}
