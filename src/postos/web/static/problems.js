// Failures in the reader's language, and the wait for a server that has gone.

import { Failure, forgetLateCalls, get } from "./api.js";
import { byId } from "./dom.js";
import { text } from "./language.js";
import { reload } from "./state.js";

const RETRY_MS = 1500;
const PASSING_CODES = ["unreachable", "unavailable"];
const HEALTH_TIMEOUT_MS = 4000;

let retry = null;

byId("try-again").onclick = () => {
  forgetLateCalls();
  reload();
};

/** The action, with its failure shown to the user. */
export function reporting(action) {
  return async (...parameters) => {
    try {
      await action(...parameters);
    } catch (error) {
      if (error.name === "AbortError") return;
      if (!(error instanceof Failure)) throw error;
      byId("problem").textContent = inWords(error);
      if (PASSING_CODES.includes(error.code)) retry ??= setTimeout(recover, RETRY_MS);
    }
  };
}

export function clearNotices() {
  if (!retry) byId("problem").textContent = "";
  byId("shared").textContent = "";
}

function inWords({ code, reason }) {
  return text.problems[reason] ?? text.problems[code] ?? text.problems.internal_error;
}

async function recover() {
  try {
    await get("v1/health", {}, { signal: AbortSignal.timeout(HEALTH_TIMEOUT_MS) });
  } catch {
    retry = setTimeout(recover, RETRY_MS);
    return;
  }
  retry = null;
  reload();
}
