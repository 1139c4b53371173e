import { t } from "./i18n.js";
import { reword, rewordError } from "./server_messages.js";
import { createStore } from "./store.js";

/** Where the session's secret is kept. A cookie would also go to every other port of the host. */
export const SESSION_KEY = "byheart.session";

const { timeZone } = Intl.DateTimeFormat().resolvedOptions();

/** Counts the requests that were refused because the session had ended. */
export const endedSessions = createStore(0);

export class ApiError extends Error {
  constructor(message, code, status, conflicts) {
    super(message);
    Object.assign(this, { code, status, conflicts });
  }
}

/** `fetch`, with the session and the time zone. A refusal or an outage is thrown as an ApiError. */
export async function send(path, { headers, ...options } = {}) {
  const secret = localStorage.getItem(SESSION_KEY);
  const standing = {
    // A browser that cannot tell the system's zone gives none, or this name.
    ...(timeZone && timeZone !== "Etc/Unknown" && { "X-Time-Zone": timeZone }),
    ...(secret && { Authorization: `Bearer ${secret}` }),
  };
  let response;
  try {
    response = await fetch(path, { ...options, headers: { ...standing, ...headers } });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new ApiError(t("The server does not answer. Check that it is running."), "unreachable");
  }
  if (response.ok) return response;
  const { status } = response;
  if (status === 401 && secret && !path.startsWith("auth/login"))
    endedSessions.set(endedSessions.get() + 1);
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const { code, message, conflicts } = (isJson && (await response.json()).error) || {};
  if (conflicts) {
    const refusal = t("This was changed after you opened it, so nothing was saved.");
    throw new ApiError(refusal, code, status, conflicts);
  }
  const text = message
    ? rewordError(message, status)
    : t("The server answered {status}.", { status });
  throw new ApiError(text, code, status);
}

/** The JSON of a response, with its notices worded for people. */
export async function readResult(response) {
  const result = await response.json();
  return result.notices ? { ...result, notices: [...new Set(result.notices.map(reword))] } : result;
}

export async function post(path, body = {}, signal = undefined) {
  const headers = { "Content-Type": "application/json" };
  const response = await send(path, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
    signal,
  });
  return response.status === 204 ? {} : readResult(response);
}
