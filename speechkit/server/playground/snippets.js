// A request as curl or Python. With `output`, the reply goes to that file.

import { filled, methodOf, needsKey, server, urlOf } from "./api.js";
import { button, h } from "./dom.js";

const KEY_VARIABLE = "SPEECHKIT_API_KEY";

const shell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const literal = (value) => JSON.stringify(value); // JSON's strings and numbers are Python's too.
const isFile = (value) => value instanceof File;

function curl(request) {
  const lines = [`curl --fail-with-body ${shell(urlOf(request.path))}`];
  if (needsKey()) lines.push(`-H "Authorization: Bearer $${KEY_VARIABLE}"`);
  if (request.json) {
    const body = JSON.stringify(request.json, null, 2).replaceAll("\n", "\n  ");
    lines.push("-H 'Content-Type: application/json'", `-d ${shell(body)}`);
  }
  for (const [name, value] of filled(request.form ?? {})) {
    // -F gives a meaning to "@", "<", ";" and ",", so it only takes quoted file names.
    if (!isFile(value)) lines.push(`--form-string ${shell(`${name}=${value}`)}`);
    else lines.push(`-F ${shell(`${name}=@"${value.name.replace(/["\\]/g, "\\$&")}"`)}`);
  }
  if (request.output) lines.push(`-o ${shell(request.output)}`);
  return lines.join(" \\\n  ");
}

function python(request) {
  const dict = (name, entries, write) => [
    `    ${name}={`,
    ...entries.map(([key, value]) => `        ${literal(key)}: ${write(value)},`),
    "    },",
  ];
  const lines = [...(needsKey() ? ["import os"] : []), "import requests", ""];
  lines.push(`response = requests.${methodOf(request).toLowerCase()}(`);
  lines.push(`    ${literal(urlOf(request.path))},`);
  if (needsKey()) {
    lines.push(`    headers={"Authorization": "Bearer " + os.environ["${KEY_VARIABLE}"]},`);
  }
  if (request.json) lines.push(...dict("json", Object.entries(request.json), literal));
  if (request.form) {
    const fields = filled(request.form);
    const files = fields.filter(([, value]) => isFile(value));
    const texts = fields.filter(([, value]) => !isFile(value));
    lines.push(...dict("files", files, (file) => `open(${literal(file.name)}, "rb")`));
    lines.push(...dict("data", texts, literal));
  }
  lines.push(")", "response.raise_for_status()");
  if (!request.output) lines.push("print(response.json())");
  else
    lines.push(
      `with open(${literal(request.output)}, "wb") as file:`,
      "    file.write(response.content)",
    );
  return lines.join("\n");
}

/** A card that shows `describe()` as code, and follows the form as it is filled in. */
export function snippetCard(form, describe) {
  const code = h("pre", { tabIndex: 0 });
  const outcome = h("small", { role: "status" });
  const choices = Object.entries({ curl, Python: python }).map(([name, write]) => ({
    write,
    element: button(name, () => render(write)),
  }));
  let current = curl;

  function render(write = current) {
    current = write;
    code.textContent = write(describe());
    outcome.textContent = "";
    for (const choice of choices)
      choice.element.setAttribute("aria-pressed", choice.write === write);
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(code.textContent);
      outcome.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages served over plain HTTP.
      getSelection().selectAllChildren(code);
      outcome.textContent = "Selected: press Ctrl+C or ⌘C";
    }
  }

  form.addEventListener("input", () => render());
  for (const name of ["voices", "refused"]) server.addEventListener(name, () => render());
  render();
  const languages = h("div.segments", {}, ...choices.map(({ element }) => element));
  const tools = h("div.actions", {}, outcome, languages, button("Copy", copy));
  return h("div.card.snippet", {}, h("div.spread", {}, h("h3", {}, "From your code"), tools), code);
}
