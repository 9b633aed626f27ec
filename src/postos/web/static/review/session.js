// Who is reviewing, what they have in hand, and the calls that need the token.

import { get, post } from "../api.js";
import { element, fill, show } from "../dom.js";
import { text } from "../language.js";
import { heading, labelled, link, muted } from "../parts.js";
import { reload, state, toStation } from "../state.js";
import { words } from "./words.js";

/** What became of the last verdict. */
export const banner = element("p", { id: "verdict", role: "status" });

/** In memory only: never in a URL, a cookie or the browser's storage. */
export let session;
startSession("");

/** `drafts` has, by CNPJ, what is chosen and typed; `sent` is a verdict not yet seen in the log. */
function startSession(reviewer) {
  session = { reviewer, token: "", drafts: new Map(), sent: null };
  fill(banner);
}

export function signOut() {
  startSession("");
  reload();
}

export function isMine({ reviewer }) {
  return reviewer.toLowerCase() === session.reviewer.toLowerCase();
}

export function read(path, parameters, signal) {
  return get(`v1/review/${path}`, parameters, { signal, token: session.token });
}

export function send(path, body) {
  return post(`v1/review/${path}`, { reviewer: session.reviewer, ...body }, session.token);
}

export async function showEntrance(signal, fault) {
  const { review: isOn } = await get("map/settings", {}, { signal });
  const elsewhere = state.key
    ? link(words().see_card, toStation(state.key, "station"))
    : link(words().see_doubts, { view: "stations", in_doubt: "true", at: "", row: "" });
  const form = isOn && signInForm(fault);
  show(
    heading(text.review),
    form || element("p", {}, words().review_off),
    element("h3", {}, words().no_token),
    muted(words().token_help),
    element("pre", {}, "POSTOS_REVIEW_TOKEN=… postos serve"),
    element("p", {}, elsewhere),
  );
  if (form) form.elements[session.reviewer ? "token" : "reviewer"].focus();
}

function signInForm(fault) {
  const field = (name, more) =>
    labelled(words()[name], element("input", { name, required: true, ...more }));
  const onsubmit = (event) => {
    event.preventDefault();
    const { reviewer, token } = event.target.elements;
    const name = reviewer.value.trim().replace(/\s+/g, " ");
    if (name !== session.reviewer) startSession(name);
    session.token = token.value.trim();
    reload();
  };
  return element(
    "form",
    { onsubmit },
    muted(words().sign_in_note),
    field("reviewer", {
      value: session.reviewer,
      maxLength: 120,
      pattern: ".*\\S.*",
      autocomplete: "username",
    }),
    field("token", { type: "password", autocomplete: "current-password" }),
    fault && element("p", { className: "fault", role: "alert" }, fault),
    element(
      "div",
      { className: "actions" },
      element("button", { className: "primary" }, words().open_queue),
    ),
  );
}
