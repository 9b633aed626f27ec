// Who decided what: of one station, or of the whole team. A station's last verdict can be undone.

import { post } from "../api.js";
import { element, focusHeading, show } from "../dom.js";
import { formatMoment, text } from "../language.js";
import { button, candidateName, heading, link, muted, stationName } from "../parts.js";
import { reload, toList, toStation } from "../state.js";
import { drawQueue, signOutButton } from "./queue.js";
import { isMine, read } from "./session.js";
import { decide, pauseVerdicts, refusal, verdictButton } from "./verdicts.js";
import { words } from "./words.js";

const PAGE_SIZE = 50;

export async function showTeamLog(signal) {
  const list = element("ol", { className: "log" });
  const more = button(text.more, append);
  const shown = [];
  async function append() {
    more.disabled = true;
    try {
      const { entries, next } = await read("log", { limit: PAGE_SIZE, after: more.value }, signal);
      const { stations } = await post("v1/stations/lookup", { keys: entries.map((e) => e.cnpj) });
      const names = new Map(stations.map((station) => [station.cnpj, stationName(station)]));
      shown.push(...entries);
      pauseVerdicts();
      for (const entry of entries) {
        const name = names.get(entry.cnpj);
        const isLast = entry === shown.find((each) => each.cnpj === entry.cnpj && stands(each));
        const station = name ? link(name, toStation(entry.cnpj)) : entry.cnpj;
        list.append(logItem(entry, name && isLast && (() => undoListed(entry)), station));
      }
      Object.assign(more, { value: next, hidden: !next });
    } finally {
      more.disabled = false;
    }
  }
  await append();
  signal.throwIfAborted();
  show(
    element("div", { className: "toolbar" }, link(words().to_queue, toList()), signOutButton()),
    heading(words().team_log),
    refusal,
    shown.length ? list : muted(words().empty_log),
    more,
  );
  focusHeading();
  await drawQueue(signal);
}

export function stationLog(seen) {
  const last = seen.log.findLast(stands);
  const items = seen.log.toReversed().map((entry) => {
    return logItem(entry, entry === last && (() => decide("undo", seen)));
  });
  return (
    items.length > 0 && [element("h3", {}, words().log), element("ol", { className: "log" }, items)]
  );
}

export function stands({ action, undone_by: undoneBy }) {
  return ["accept", "reject"].includes(action) && !undoneBy;
}

export function describeEntry({ reviewer, action, candidate }) {
  return words().logged[action](reviewer, candidateName(candidate));
}

async function undoListed(entry) {
  const seen = await read(`stations/${entry.cnpj}`);
  if (seen.log.findLast(stands)?.id === entry.id) await decide("undo", seen);
  else reload();
}

function logItem(entry, undo, station) {
  const label = isMine(entry) ? words().undo_mine : words().undo_theirs(entry.reviewer);
  return element(
    "li",
    {},
    station && element("b", {}, station),
    element(entry.undone_by ? "del" : "span", {}, describeEntry(entry)),
    muted(entry.evidence),
    element("time", {}, formatMoment(entry.recorded_at)),
    undo && verdictButton(label, undo, "quiet"),
  );
}
