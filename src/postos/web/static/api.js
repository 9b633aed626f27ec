// Calls to the server. Paths are relative, so that the page works under a proxy's prefix.

import { byId } from "./dom.js";

// A late call is not given up, since the whole country's download may take longer.
const PATIENCE_MS = 5000;

const late = new Set();

/** A call that failed, with the API's code, its finer reason and its message in English. */
export class Failure extends Error {
  constructor(code, message = "", reason = code) {
    super(message);
    Object.assign(this, { code, reason });
  }
}

function url(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export function get(path, parameters, { signal, token } = {}) {
  return call(url(path, parameters), { signal, headers: bearing(token) });
}

export function getFile(path, parameters) {
  return call(url(path, parameters), {}, (response) => response.blob());
}

export function post(path, body, token) {
  const headers = { "Content-Type": "application/json", ...bearing(token) };
  return call(path, { method: "POST", headers, body: JSON.stringify(body) });
}

/** A header holds bytes, so the token goes as UTF-8. */
function bearing(token) {
  if (!token) return {};
  return { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
}

async function call(address, options, read = (response) => response.json()) {
  let response, body;
  const timer = setTimeout(() => {
    late.add(timer);
    byId("slow").hidden = false;
  }, PATIENCE_MS);
  try {
    response = await fetch(address, options);
    body = await (response.ok ? read(response) : response.json());
  } catch (error) {
    throw error.name === "AbortError" ? error : new Failure("unreachable");
  } finally {
    clearTimeout(timer);
    late.delete(timer);
    if (!late.size) byId("slow").hidden = true;
  }
  if (response.ok) return body;
  throw new Failure(body.error?.code ?? "unreachable", body.error?.message, body.error?.reason);
}

/** Stops waiting for the calls that are late. */
export function forgetLateCalls() {
  late.clear();
  byId("slow").hidden = true;
}
