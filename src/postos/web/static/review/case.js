// One station under review. The reviewer selects one point, and every verdict is about that point.

import { byId, element, fill, focusHeading, show } from "../dom.js";
import { formatDistance, formatMoment, term, text } from "../language.js";
import { showCredits } from "../map.js";
import {
  button,
  candidateDetails,
  candidateName,
  labelled,
  letter,
  link,
  locationLabel,
  muted,
  notice,
  stationHeading,
  stationName,
  whyUnpinned,
} from "../parts.js";
import { clearProblem } from "../problems.js";
import { positionOf, spotlight } from "../spotlight.js";
import { go, reload, state, toList, toStation } from "../state.js";
import { placePoint, typedPoint } from "./own-point.js";
import { nextInQueue, reasons } from "./queue.js";
import { read, reviewerName, send } from "./session.js";

const OWN_POINT = "own";

/** By CNPJ, what is chosen and typed but not yet sent. It outlives every redrawing. */
const drafts = new Map();

export async function showCase(signal) {
  const { station, log, attribution } = await readCase(state.key, signal);
  const draft = draftOf(station, log);
  const news = log.slice(draft.entriesSeen).map(describeEntry).join("; ") || text.points_changed;
  showCredits(attribution);
  spotlight(station, signal);
  show(
    stationHeading(station),
    element("p", { className: "note" }, locationLabel(station), reasons(station)),
    !positionOf(station) && muted(whyUnpinned(station)),
    station.conflict && notice(`${term("conflicting_evidence")}: ${station.conflict}`),
    draft.revision !== station.revision &&
      element("p", { className: "fault", role: "alert" }, text.stale(news)),
    verdictForm(station, draft, signal),
    element(
      "p",
      { className: "toolbar" },
      link(text.back_to_card, toStation(station.cnpj)),
      button(text.skip, () => moveOn(station), "quiet"),
    ),
    logOf(station, log),
  );
  Object.assign(draft, { revision: station.revision, entriesSeen: log.length });
  focusHeading();
}

function readCase(key, signal) {
  return read(`stations/${encodeURIComponent(key)}`, {}, signal);
}

function draftOf({ cnpj, revision }, log) {
  if (!drafts.has(cnpj)) {
    drafts.set(cnpj, {
      choice: "",
      evidence: "",
      typed: ["", ""],
      revision,
      entriesSeen: log.length,
    });
  }
  return drafts.get(cnpj);
}

function verdictForm(station, draft, signal) {
  // Once ANP has moved a reviewed point, two share its key, and a verdict means the later.
  const isNamed = (each) => each === station.candidates.findLast(({ key }) => key === each.key);
  const placed = station.candidates.filter(positionOf).filter(isNamed);
  if (draft.choice !== OWN_POINT && !placed.some(({ key }) => key === draft.choice)) {
    draft.choice = placed.find(({ outcome }) => outcome === "pin")?.key ?? "";
  }
  const [ownFields, actions] = [element("div"), element("div", { id: "actions" })];
  let placing;
  function select(choice) {
    draft.choice = choice;
    placing?.abort();
    placing = new AbortController();
    const until = AbortSignal.any([signal, placing.signal]);
    fill(ownFields, choice === OWN_POINT && placePoint(station, draft, until));
    offerVerdicts(station, draft, actions);
  }
  const option = (value, ...content) => {
    const radio = {
      type: "radio",
      name: "point",
      checked: value === draft.choice,
      onchange: () => select(value),
    };
    return element("label", { className: "candidate" }, element("input", radio), content);
  };
  const oninput = ({ target }) => (draft.evidence = target.value);
  select(draft.choice);
  return element(
    "form",
    { onsubmit: (event) => event.preventDefault() },
    element(
      "fieldset",
      {},
      element("legend", {}, element("h3", {}, text.candidates)),
      station.candidates.map((each, index) => {
        const details = candidateDetails(each, index);
        if (placed.includes(each)) return option(each.key, details);
        return element("div", { className: "candidate" }, details);
      }),
      option(OWN_POINT, element("h4", {}, positionOf(station) ? text.move : text.place)),
      ownFields,
      labelled(
        text.evidence,
        element("textarea", { rows: 2, maxLength: 2000, value: draft.evidence, oninput }),
      ),
      actions,
    ),
  );
}

function offerVerdicts(station, draft, actions) {
  const row = (...buttons) => element("div", { className: "actions" }, buttons);
  if (!draft.choice) return fill(actions, muted(text.choose_point));
  if (draft.choice === OWN_POINT) {
    const withPoint = (verdict) => async () =>
      decide(verdict, station, { point: await typedPoint(draft) });
    return fill(
      actions,
      row(
        button(text.accept_point, withPoint("accept"), "primary"),
        button(text.suggest_point, withPoint("suggest")),
      ),
    );
  }
  const chosen = { candidate: draft.choice };
  const name = letter(station.candidates.findLastIndex(({ key }) => key === draft.choice));
  function cancel() {
    offerVerdicts(station, draft, actions);
    actions.querySelector("button").focus();
  }
  async function foresee() {
    const outcome = await submit("reject/preview", station, chosen);
    if (!outcome) return;
    const confirm = button(
      text.confirm_rejection,
      () => decide("reject", station, chosen),
      "danger",
    );
    fill(
      actions,
      element("p", { className: "notice", role: "status" }, consequences(outcome)),
      row(confirm, button(text.cancel, cancel)),
    );
    confirm.focus();
  }
  return fill(
    actions,
    row(
      button(`${text.accept} ${name}`, () => decide("accept", station, chosen), "primary"),
      button(`${text.reject} ${name}`, foresee),
    ),
  );
}

function consequences({ rejected, pin, moved_m: gap, others }) {
  const successor = () => text.then_pinned(candidateName(pin), formatDistance(gap ?? 0));
  const own = !pin
    ? text.then_unpinned
    : rejected.outcome === "pin" || gap !== 0
      ? successor()
      : text.then_same;
  return [own, ...others.map((other) => text.then_also(stationName(other)))].join(" ");
}

/** Gives nothing if the station has changed meanwhile, which the redrawn case then tells. */
async function submit(path, { cnpj, revision }, details) {
  const focused = document.activeElement;
  clearProblem();
  lockForm(true);
  try {
    const evidence = path === "undo" ? "" : drafts.get(cnpj).evidence;
    return await send(path, { station: cnpj, revision, evidence, ...details });
  } catch (error) {
    if (error.code === "unauthorized") reload();
    else if (error.code === "stale_revision") revisit(cnpj);
    else throw error;
    return null;
  } finally {
    lockForm(false);
    focused.focus();
  }
}

function lockForm(isLocked) {
  byId("view").querySelector("fieldset")?.toggleAttribute("disabled", isLocked);
}

async function decide(verdict, station, details) {
  if (!(await submit(verdict, station, details))) return;
  // Until the next station shows, another click would decide this one again.
  lockForm(true);
  drafts.delete(station.cnpj);
  const { station: decided, log } = await readCase(station.cnpj);
  // Someone else may have decided again in the same instant, and that is not ours to undo.
  const canUndo = verdict !== "suggest" && log.at(-1).reviewer === reviewerName();
  const takeBack = () => {
    draftOf(decided, log);
    return undo(decided);
  };
  announce(verdict, station, canUndo && button(text.undo, takeBack, "quiet"));
  await moveOn(station);
  reload();
}

async function undo(station) {
  if (!(await submit("undo", station))) return;
  drafts.delete(station.cnpj);
  announce("undo", station);
  revisit(station.cnpj);
}

function revisit(cnpj) {
  if (state.key !== cnpj) go(toStation(cnpj, "review"));
  reload();
}

async function moveOn({ cnpj }) {
  const opened = state.key;
  const next = await nextInQueue(cnpj);
  if (opened && state.key === opened && state.view === "review")
    go(next ? toStation(next, "review") : toList());
}

function announce(verdict, station, action) {
  fill(
    byId("verdict"),
    element("span", {}, `${text.verdicts[verdict]}: ${stationName(station)}`),
    action,
  );
}

function describeEntry({ reviewer, action, candidate }) {
  return text.logged[action](reviewer, candidateName(candidate));
}

function logOf(station, log) {
  const stands = ({ action, undone_by }) => ["accept", "reject"].includes(action) && !undone_by;
  const items = log.toReversed().map((entry) => {
    return element(
      "li",
      {},
      element("time", {}, formatMoment(entry.recorded_at)),
      element(entry.undone_by ? "del" : "p", {}, describeEntry(entry)),
      muted(entry.evidence),
    );
  });
  return (
    items.length > 0 && [
      element("h3", {}, text.log),
      element("ol", { className: "history" }, items),
      log.some(stands) && button(text.undo_last, () => undo(station)),
    ]
  );
}
