// Calls to the server. Paths are relative, so that the page works under a proxy's prefix.

import { text } from "./language.js";

export function get(path, parameters = {}, { signal, token } = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  const url = given.length ? `${path}?${new URLSearchParams(given)}` : path;
  return call(url, { signal, headers: bearing(token) });
}

export function post(path, body, token) {
  const headers = { "Content-Type": "application/json", ...bearing(token) };
  return call(path, { method: "POST", headers, body: JSON.stringify(body) });
}

/** Each signal that the result hands out aborts the one before, so no late answer wins. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

function bearing(token) {
  return token ? { Authorization: `Bearer ${token}` } : {};
}

async function call(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(text.unreachable);
  });
  if (response.ok) return response.json();
  if (response.status === 401) throw new Error(text.wrong_token);
  const failure = await response.json().catch(() => null);
  throw new Error(failure?.error?.message ?? text.unreachable);
}
