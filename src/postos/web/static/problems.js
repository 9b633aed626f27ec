// Failures in the reader's language, and the wait for a server that has gone.

import { Failure, get } from "./api.js";
import { byId } from "./dom.js";
import { text } from "./language.js";
import { reload } from "./state.js";

const RETRY_MS = 1500;
const PASSING_CODES = ["unreachable", "unavailable"];

// The server's messages are English and speak of commands. These phrases tell them apart.
const PHRASES = {
  no_town: "no municipality in",
  not_a_point: "is not a point",
  nothing_published: "nothing is published yet",
  needs_name: "needs a named reviewer",
  needs_evidence: "needs written evidence",
  needs_witness: "give written evidence",
  unprintable: "must be printable text",
  swapped: "look swapped",
  outside_brazil: "is outside Brazil",
  not_a_place: "is not a place",
  outside_town: "km outside",
  set_aside: "point is set aside",
  site_taken: "already pins station",
  shared_point: "other stations are pinned at this point",
  rolled_back: "readers are rolled back",
};

let retry = null;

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

export function clearProblem() {
  if (!retry) byId("problem").textContent = "";
}

function inWords({ code, message }) {
  const known = Object.keys(PHRASES).find((name) => message.includes(PHRASES[name]));
  return text.problems[known ?? code] ?? text.problems.internal_error;
}

async function recover() {
  try {
    await get("v1/health");
  } catch {
    retry = setTimeout(recover, RETRY_MS);
    return;
  }
  retry = null;
  reload();
}
