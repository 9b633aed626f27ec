// Sending a verdict. Its answer may be lost, so only the station's log says whether it was saved.

import { byId, element, fill } from "../dom.js";
import { button, stationName } from "../parts.js";
import { filters, go, reload, state, toList, toStation } from "../state.js";
import { banner, isMine, read, send, session } from "./session.js";
import { words } from "./words.js";

// The second click of a double click lands on whatever has taken the button's place.
const PAUSE_MS = 500;
const ASKS_FOR_EVIDENCE = ["needs_evidence", "needs_witness"];

/** In the address, it stands where a station's key would. */
export const TEAM_LOG = "log";

/** Why the gate said no. A view puts it beside its buttons. */
export const refusal = element("p", { className: "fault", role: "alert" });

let readyAt = 0;

export function queueFilters() {
  return { ...filters(), reason: state.reason };
}

export function readCase(key, signal) {
  return read(`page/stations/${encodeURIComponent(key)}`, queueFilters(), signal);
}

/** Call it before drawing buttons where others were. */
export function pauseVerdicts() {
  readyAt = performance.now() + PAUSE_MS;
  fill(refusal);
}

/** A button that does nothing during a pause, or while a verdict is on its way. */
export function verdictButton(label, action, className, key) {
  const isPaused = () => performance.now() < readyAt;
  const control = button(label, () => isPaused() || refusing(action), className);
  function wake() {
    control.ariaDisabled = isPaused();
    if (isPaused()) setTimeout(wake, PAUSE_MS / 10);
  }
  wake();
  return Object.assign(control, { ariaKeyShortcuts: key });
}

/** Runs the action, and says why if the gate refuses it. */
export async function refusing(action) {
  fill(refusal);
  try {
    await action();
  } catch (error) {
    if (["stale_revision", "unauthorized"].includes(error.code)) return reload();
    if (!isRefusal(error)) throw error;
    fill(refusal, words().refusals[error.reason] ?? words().refusals.refused);
    if (ASKS_FOR_EVIDENCE.includes(error.reason)) byId("evidence")?.focus();
  }
}

function isRefusal({ code }) {
  return code === "refused" || code === "invalid_request";
}

/** `station` and `log` are as the reviewer saw them. */
export async function decide(action, { station, log }, details = {}) {
  const [{ cnpj, revision }, sender, from] = [station, session, state.key];
  readyAt = Infinity;
  try {
    await send(action, { station: cnpj, revision, ...details });
  } catch (error) {
    readyAt = 0;
    if (isRefusal(error)) throw error;
  }
  if (sender !== session) return;
  session.sent = { action, cnpj, key: details.candidate, entriesSeen: log.length, from };
  fill(banner, words().checking);
  reload();
}

/** Tells what became of the verdict last sent, and gives whether that leads to another view. */
export async function settleVerdict(signal) {
  if (!session.sent) return false;
  const { action, cnpj, key, entriesSeen, from } = session.sent;
  const now = await readCase(cnpj, signal);
  const { station, log, place } = now;
  const saved = log.slice(entriesSeen).find((entry) => {
    return isMine(entry) && entry.action === action && (!key || entry.candidate.key === key);
  });
  session.sent = null;
  banner.className = saved ? "" : "unsaved";
  if (!saved) {
    fill(banner, words().not_saved(stationName(station)));
    return false;
  }
  session.drafts.delete(cnpj);
  // If a colleague has decided again since, an undo would take back their verdict.
  const canUndo = ["accept", "reject"].includes(action) && saved === log.at(-1);
  fill(
    banner,
    element("span", {}, words().saved(words().verdicts[action], stationName(station))),
    canUndo && verdictButton(words().undo, () => decide("undo", now), "quiet", "U"),
  );
  if (state.key !== from || from === TEAM_LOG) return false;
  const isUnfinished = action === "undo" || (action === "reject" && station.review_reasons.length);
  const next = isUnfinished ? cnpj : place.next;
  if (next === state.key) return false;
  go(next ? toStation(next) : toList());
  return true;
}
