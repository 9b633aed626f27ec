// Calls to the server. Paths are relative, so that the page works under a proxy's prefix.

/** A call that failed, with the API's code, its finer reason and its message in English. */
export class Failure extends Error {
  constructor(code, message = "", reason = code) {
    super(message);
    Object.assign(this, { code, reason });
  }
}

export function url(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export function get(path, parameters, { signal, token } = {}) {
  return call(url(path, parameters), { signal, headers: bearing(token) });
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

async function call(address, options) {
  let response, body;
  try {
    response = await fetch(address, options);
    body = await response.json();
  } catch (error) {
    throw error.name === "AbortError" ? error : new Failure("unreachable");
  }
  if (response.ok) return body;
  throw new Failure(body.error?.code ?? "unreachable", body.error?.message, body.error?.reason);
}
