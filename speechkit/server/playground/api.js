// Talks to the server. A request is `{path, method?, json?, form?}`.

const KEY_ITEM = "speechkit-api-key";

/** Fires "refused" with a ServerError after a 401 or a 503, and "voices" with each new list. */
export const server = new EventTarget();
const announce = (name, detail) => server.dispatchEvent(new CustomEvent(name, { detail }));

export class ServerError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

let key = null;
let wasAskedForKey = false;
try {
  key = sessionStorage.getItem(KEY_ITEM);
} catch {
  // Storage is blocked, so a key lasts until the page is reloaded.
}

export function setKey(value) {
  key = value;
  try {
    sessionStorage.setItem(KEY_ITEM, value);
  } catch {
    // As above.
  }
}

export const needsKey = () => wasAskedForKey || key !== null;
export const urlOf = (path) => new URL(path, document.baseURI).href;
export const methodOf = ({ method, json, form }) => method ?? (json || form ? "POST" : "GET");

/** A request's fields, without those left blank. */
export const filled = (fields) => Object.entries(fields).filter(([, value]) => value !== "");

export async function send(request, signal) {
  // A header holds bytes, and fetch refuses characters that do not fit in one.
  const bytes = String.fromCharCode(...new TextEncoder().encode(key ?? ""));
  const headers = key ? { authorization: `Bearer ${bytes}` } : {};
  let body;
  if (request.json) {
    headers["content-type"] = "application/json";
    body = JSON.stringify(request.json);
  } else if (request.form) {
    body = new FormData();
    for (const [name, value] of filled(request.form)) body.append(name, value);
  }
  const options = { method: methodOf(request), headers, body, signal };
  const response = await fetch(urlOf(request.path), options).catch((error) => {
    throw signal?.aborted ? error : new ServerError("The server cannot be reached.");
  });
  if (response.ok) return response;

  const { status } = response;
  const reply = await response.json().catch(() => null); // A proxy's errors are not ours.
  const error = new ServerError(reply?.error?.message ?? `The server answered ${status}.`, status);
  wasAskedForKey ||= status === 401;
  if (status === 401 || status === 503) announce("refused", error);
  throw error;
}

/** A WebSocket can send no header, so the key goes as a subprotocol, in the characters allowed. */
export function socketTo(path) {
  const escaped = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
  const protocols = ["realtime", ...(key ? [`openai-insecure-api-key.${escaped}`] : [])];
  return new WebSocket(urlOf(path).replace(/^http/, "ws"), protocols);
}

/** A reply's server-sent events. Throws unless they reach one whose type ends in ".done". */
export async function* events(request, signal) {
  const response = await send(request, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const brokenOff = new ServerError("The connection closed before the reply was complete.");
  let rest = "";
  let isComplete = false;
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    signal?.throwIfAborted();
    if (done) break;
    const lines = (rest + value).split(/\r?\n/);
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: {"))) {
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new ServerError(event.error.message);
      isComplete ||= event.type.endsWith(".done");
      yield event;
    }
  }
  if (!isComplete) throw brokenOff;
}

export async function refreshVoices() {
  announce("voices", await (await send({ path: "v1/audio/voices" })).json());
}
