// One station under review. The reviewer selects one point, and every verdict is about that point.

import { byId, element, fill, focusHeading, show } from "../dom.js";
import { formatDistance, formatNumber } from "../language.js";
import { showCredits } from "../map.js";
import {
  button,
  candidateName,
  heading,
  labelled,
  letter,
  link,
  muted,
  notice,
  stationName,
  stationPlace,
  whyUnpinned,
} from "../parts.js";
import { state, toList, toStation } from "../state.js";
import { candidateCard, isOpenToVerdict, registryRecord } from "./candidates.js";
import { drawCase, isFaulty, positionOf } from "./drawing.js";
import { describeEntry, stands, stationLog } from "./log.js";
import { placePoint } from "./own-point.js";
import { reasons } from "./queue.js";
import { isMine, send, session } from "./session.js";
import { decide, pauseVerdicts, readCase, refusal, verdictButton } from "./verdicts.js";
import { words } from "./words.js";

const OWN_POINT = "own";
// Later letters are the keys of commands.
const LAST_KEYED_LETTER = "L";

let usesKeys = true;

export async function showCase(signal) {
  const seen = await readCase(state.key, signal);
  const { station, log } = seen;
  const draft = draftOf(seen);
  const news = log.slice(draft.entriesSeen).map(describeEntry).join("; ") || words().points_changed;
  const isStale = draft.revision !== station.revision;
  const theirs = colleaguesVerdict(log);
  const drawing = drawCase(seen, (index) => choose(byId(`point-${index}`)), signal);
  pauseVerdicts();
  showCredits(seen.attribution);
  show(
    steps(seen.place),
    heading(stationName(station)),
    muted(stationPlace(station)),
    isStale && element("p", { className: "fault", role: "alert" }, words().stale(news)),
    notice(reasons(station) || (!positionOf(station) && whyUnpinned(station))),
    station.conflict && notice(station.conflict),
    theirs && !isStale && notice(words().stands(describeEntry(theirs))),
    registryRecord(station),
    verdictForm(seen, draft, drawing, signal),
    element(
      "p",
      { className: "links" },
      drawing.views,
      link(words().see_card, toStation(station.cnpj, "station")),
    ),
    stationLog(seen),
    keyHelp(),
  );
  Object.assign(draft, { revision: station.revision, entriesSeen: log.length });
  addEventListener("keydown", pressKey, { signal });
  focusHeading();
}

function draftOf({ station: { cnpj, revision }, log }) {
  const fresh = { choice: "", evidence: "", typed: "", revision, entriesSeen: log.length };
  if (!session.drafts.has(cnpj)) session.drafts.set(cnpj, fresh);
  return session.drafts.get(cnpj);
}

function colleaguesVerdict(log) {
  return log.findLast((entry) => stands(entry) && !isMine(entry));
}

function steps({ number, total, previous, next }) {
  const step = (label, cnpj, key) =>
    cnpj && Object.assign(link(label, toStation(cnpj)), { ariaKeyShortcuts: key });
  const count = number
    ? words().place(formatNumber(number), formatNumber(total))
    : words().unqueued;
  return element(
    "div",
    { className: "steps" },
    link(words().to_queue, toList()),
    element("b", { id: "place" }, count),
    step(words().previous, previous, "P"),
    step(words().next, next, "N"),
  );
}

function verdictForm(seen, draft, drawing, signal) {
  const { candidates } = seen.station;
  const open = candidates.filter((each) => isOpenToVerdict(each, candidates));
  if (draft.choice !== OWN_POINT && !open.some(({ key }) => key === draft.choice)) {
    draft.choice = obviousChoice(open)?.key ?? "";
  }
  const [ownFields, actions] = [element("div"), element("div", { id: "actions" })];
  let selecting;
  function select(choice) {
    draft.choice = choice;
    selecting?.abort();
    selecting = new AbortController();
    const until = AbortSignal.any([signal, selecting.signal]);
    const index = candidates.findLastIndex(({ key }) => key === choice);
    drawing.select(index, until);
    fill(ownFields, choice === OWN_POINT && placePoint(seen, draft, until));
    fill(refusal);
    offerVerdicts(seen, draft, index, actions);
  }
  const radio = (value, id, key) =>
    element("input", {
      id: `point-${id}`,
      type: "radio",
      name: "point",
      checked: value === draft.choice,
      ariaKeyShortcuts: key,
      onchange: () => select(value),
    });
  const cards = candidates.map((each, index) => {
    const key = letter(index) <= LAST_KEYED_LETTER ? letter(index) : null;
    return candidateCard(seen, index, open.includes(each) && radio(each.key, index, key));
  });
  const own = element("b", {}, positionOf(seen.station) ? words().move : words().place_pin);
  const oninput = ({ target }) => (draft.evidence = target.value);
  const evidence = { id: "evidence", rows: 2, maxLength: 2000, value: draft.evidence, oninput };
  select(draft.choice);
  return [
    element(
      "fieldset",
      {},
      element("legend", {}, element("h3", {}, words().points)),
      cards,
      element(
        "div",
        { className: "point" },
        element("label", {}, radio(OWN_POINT, OWN_POINT, "M"), own),
        ownFields,
      ),
    ),
    labelled(words().evidence, element("textarea", evidence)),
    element("div", { className: "verdict-bar" }, refusal, actions),
  ];
}

/** The pin, else the only match, else the only point. It never chooses between equals. */
function obviousChoice(candidates) {
  const left = candidates.filter((each) => each.outcome !== "rejected" && !isFaulty(each));
  const having = (wanted) => left.filter(({ outcome }) => outcome === wanted);
  return [having("pin"), having("withheld"), left].find(({ length }) => length === 1)?.[0];
}

/** `index` is the selected candidate's, or -1. */
function offerVerdicts(seen, draft, index, actions) {
  const row = (...buttons) => element("div", { className: "actions" }, buttons);
  const chosen = seen.station.candidates[index];
  const details = () => ({
    evidence: draft.evidence,
    ...(chosen ? { candidate: chosen.key } : { point: draft.typed }),
  });
  const verdict = (action) => () => decide(action, seen, details());
  function confirm(question, label, action) {
    pauseVerdicts();
    const yes = verdictButton(label, verdict(action), "danger", "Enter");
    const no = button(words().cancel, () => {
      offerVerdicts(seen, draft, index, actions);
      focusHeading();
    });
    fill(actions, element("p", { className: "notice", role: "status" }, question), row(yes, no));
    yes.focus();
  }
  function accept() {
    const theirs = chosen?.outcome !== "pin" && colleaguesVerdict(seen.log);
    if (!theirs) return verdict("accept")();
    return confirm(words().overrules(describeEntry(theirs)), words().accept_anyway, "accept");
  }
  async function reject() {
    const { cnpj, revision } = seen.station;
    const outcome = await send("reject/preview", { station: cnpj, revision, ...details() });
    if (draft.choice === chosen.key) confirm(consequences(outcome), words().confirm, "reject");
  }
  if (!draft.choice) return fill(actions, muted(words().choose_point));
  const name = chosen ? letter(index) : words().this_point;
  const other = chosen
    ? verdictButton(`${words().reject} ${name}`, reject, "", "X")
    : verdictButton(words().suggest, verdict("suggest"));
  return fill(
    actions,
    row(verdictButton(`${words().accept} ${name}`, accept, "primary", "Enter"), other),
  );
}

function consequences({ rejected, pin, moved_m: gap, others }) {
  const isMoved = rejected.outcome === "pin" || gap !== 0;
  const own = !pin
    ? words().then_unpinned
    : isMoved
      ? words().then_pinned(candidateName(pin), formatDistance(gap ?? 0))
      : words().then_same;
  return [own, ...others.map((other) => words().then_also(stationName(other)))].join(" ");
}

/** A key works the control that declares it. */
function pressKey(event) {
  const { key, target } = event;
  const isCommand = event.ctrlKey || event.metaKey;
  const ownsKey = key === "Enter" ? "a, button, summary, textarea" : "textarea, [type=text]";
  if (key === "Enter" && event.repeat) event.preventDefault();
  if (!usesKeys || event.repeat || event.altKey) return;
  if (isCommand ? key !== "Enter" : target.closest(`${ownsKey}, select, #own-point`)) return;
  const name = key.length === 1 ? key.toUpperCase() : key;
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(name)}"]`);
  if (!control) return;
  event.preventDefault();
  choose(control);
}

function choose(control) {
  control?.focus();
  control?.click();
}

function keyHelp() {
  const onchange = ({ target }) => (usesKeys = target.checked);
  return element(
    "label",
    { className: "key-help" },
    element("input", { type: "checkbox", checked: usesKeys, onchange }),
    element("span", {}, words().keys),
  );
}
