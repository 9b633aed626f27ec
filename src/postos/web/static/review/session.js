// Who is reviewing, and the calls that need the token.

import { get, post } from "../api.js";
import { element, show } from "../dom.js";
import { text } from "../language.js";
import { heading, labelled, link, muted } from "../parts.js";
import { reload, state, toStation } from "../state.js";

// In memory only: never in a URL, a cookie or the browser's storage.
const session = { reviewer: "", token: "" };

export function reviewerName() {
  return session.reviewer;
}

export function read(path, parameters, signal) {
  return get(`v1/review/${path}`, parameters, { signal, token: session.token });
}

export function send(path, body) {
  return post(`v1/review/${path}`, { reviewer: session.reviewer, ...body }, session.token);
}

/** The view, or the way in for someone whose token is missing or wrong. */
export function signedIn(showView) {
  return async (signal) => {
    if (!session.token) return showEntrance(signal);
    try {
      await showView(signal);
    } catch (error) {
      if (!["unauthorized", "review_disabled"].includes(error.code)) throw error;
      session.token = "";
      await showEntrance(signal, text.problems.unauthorized);
    }
  };
}

export function signOut() {
  session.token = "";
  reload();
}

async function showEntrance(signal, fault) {
  const { review: isOn } = await get("map/settings", {}, { signal });
  const elsewhere = state.key
    ? link(text.back_to_card, toStation(state.key))
    : link(text.see_doubts, { view: "stations", in_doubt: "true", at: "", row: "" });
  const form = isOn && signInForm(fault);
  show(
    heading(text.review),
    form || element("p", {}, text.review_off),
    element("h3", {}, text.no_token),
    muted(text.token_help),
    element("pre", {}, "POSTOS_REVIEW_TOKEN=… postos serve"),
    element("p", {}, elsewhere),
  );
  if (form) form.elements[session.reviewer ? "token" : "reviewer"].focus();
}

function signInForm(fault) {
  const field = (name, more) =>
    labelled(text[name], element("input", { name, required: true, ...more }));
  const onsubmit = (event) => {
    event.preventDefault();
    const { reviewer, token } = event.target.elements;
    session.reviewer = reviewer.value.trim().replace(/\s+/g, " ");
    session.token = token.value.trim();
    reload();
  };
  return element(
    "form",
    { onsubmit },
    muted(text.sign_in_note),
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
      element("button", { className: "primary" }, text.open_queue),
    ),
  );
}
