// Shows whether the server is ready, waits until it is, and asks for the key when it wants one.

import { refreshVoices, server, setKey } from "./api.js";

const RETRY_MS = 2000;

const state = document.querySelector("#server-state");
const problem = document.querySelector("#server-problem");
const keyForm = document.querySelector("#key-form");
const keyInput = document.querySelector("#key");
let retry;

function show(name, label, message = "") {
  clearTimeout(retry);
  state.dataset.state = name;
  // Writing the same text again would have a screen reader repeat it at every retry.
  if (state.textContent !== label) state.textContent = label;
  if (problem.textContent !== message) problem.textContent = message;
  problem.hidden = !message;
  keyForm.hidden = name !== "locked";
}

function showError({ status, message }) {
  if (status === 401) {
    show("locked", "Key needed", message);
    keyInput.focus();
    return;
  }
  if (status === 503) show("waiting", "Warming up", `The server is warming up. ${message}`);
  else show("down", "Unavailable", message);
  retry = setTimeout(check, RETRY_MS);
}

const check = () => refreshVoices().catch(showError);

export function connect() {
  server.addEventListener("voices", () => show("ready", "Ready"));
  server.addEventListener("refused", ({ detail }) => showError(detail));
  keyForm.addEventListener("submit", (event) => {
    event.preventDefault();
    setKey(keyInput.value.trim());
    keyForm.reset();
    check();
  });
  check();
}
