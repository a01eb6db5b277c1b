// Builds the page. Strings become text nodes, so nothing is ever parsed as HTML.

/** An element. `role` and names with a hyphen are attributes; the rest are properties. */
export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key === "role" || key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...children.filter(Boolean));
  return element;
}

let lastId = 0;
export const newId = () => `id-${++lastId}`;

export const button = (text, onclick, properties = {}) =>
  h("button", { type: "button", onclick, ...properties }, text);

/** A control under its label, with an optional aside at the label's right. */
export function field(label, control, aside) {
  control.id = newId();
  const note = aside && h("small", { id: newId() }, aside);
  if (note) control.setAttribute("aria-describedby", note.id);
  const top = h("div.spread", {}, h("label", { htmlFor: control.id }, label), note);
  return h("div.field", {}, top, control);
}

export const checkbox = (label, input) => h("label.check", {}, input, label);

/** Warnings and errors, which a screen reader announces. */
export function notices() {
  const element = h("div.notices", { "aria-live": "polite" });
  const add = (kind, text) => element.append(h(`p.notice.${kind}`, {}, text));
  return {
    element,
    clear: () => element.replaceChildren(),
    warn: (warnings = []) => warnings.forEach((text) => add("warning", text)),
    fail: (error) => add("error", error.message),
  };
}

/** Labelled figures. `set` takes a label's key and its text. */
export function figures(labels) {
  const element = h("dl.figures");
  const values = {};
  for (const [key, label] of Object.entries(labels)) {
    values[key] = h("dd", {}, "–");
    element.append(h("div", {}, h("dt", {}, label), values[key]));
  }
  return {
    element,
    set: (key, text) => (values[key].textContent = text),
    clear: () => Object.values(values).forEach((value) => (value.textContent = "–")),
  };
}

export const duration = (seconds) =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // Safari reads it after the click returns.
}
