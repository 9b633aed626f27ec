// The review screen: the queue, one station, or the team's log. The page imports only this file.

import { byId } from "../dom.js";
import { drawPins } from "../pins.js";
import { state } from "../state.js";
import { showCase } from "./case.js";
import { showTeamLog } from "./log.js";
import { showQueue } from "./queue.js";
import { banner, session, showEntrance } from "./session.js";
import { TEAM_LOG, pauseVerdicts, settleVerdict } from "./verdicts.js";
import { words } from "./words.js";

export async function showReview(signal) {
  drawPins([], []);
  document.body.classList.add("reviewing");
  byId("view").before(banner);
  signal.addEventListener("abort", () => {
    document.body.classList.toggle("reviewing", state.view === "review");
  });
  if (!session.token) return showEntrance(signal);
  try {
    const movesOn = await settleVerdict(signal);
    pauseVerdicts();
    const showView = state.key === TEAM_LOG ? showTeamLog : state.key ? showCase : showQueue;
    if (!movesOn) await showView(signal);
  } catch (error) {
    if (!["unauthorized", "review_disabled"].includes(error.code)) throw error;
    session.token = "";
    await showEntrance(signal, words().wrong_token);
  }
}
