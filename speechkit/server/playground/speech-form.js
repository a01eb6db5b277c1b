// The Speak tab's form, and the request that it stands for.

import { checkbox, explain, field, h, newId, remarkOn, restrict, segments } from "./dom.js";
import { modelAndVoice, modelOfVoice, voiceOptions } from "./menus.js";
import { scriptEditor } from "./script.js";
import { spokenWords } from "./spoken.js";
import { languageName, onState } from "./state.js";

const EXAMPLE = "Good morning, Dr. Obi! The market opens at 9:00, and the boat costs ₦2,500.";
const FORMATS = ["mp3", "wav", "opus", "flac", "aac", "m4a"];

export function speechForm(onsubmit) {
  const text = h("textarea", { value: EXAMPLE, rows: 4, required: true, dir: "auto" });
  const plain = h("fieldset", {}, field("Text", text, "Ctrl+Enter speaks"));
  const script = scriptEditor();
  const modes = segments(["One voice", "Script"], (mode) => {
    isScript = mode === "Script";
    form.dispatchEvent(new Event("input"));
  });
  const [, scriptMode] = modes.children;
  const menus = modelAndVoice();
  const language = h("input", { placeholder: "The voice's, or detect it" });
  const target = h("input", { placeholder: "No translation" });
  const targets = h("datalist", { id: newId() });
  target.setAttribute("list", targets.id);
  const speed = h("input", { type: "range", min: 0.25, max: 4, step: 0.05, value: 1 });
  const speedLabel = h("span");
  const format = h("select", {}, ...FORMATS.map((name) => new Option(name.toUpperCase(), name)));
  const verify = h("input", { type: "checkbox" });
  const timed = h("input", { type: "checkbox" });
  const submit = h("button.primary", {}, "Speak");
  const spoken = spokenWords(wording);
  let isScript = false;

  /** The fields that decide which words are said. */
  function wording() {
    const json = isScript
      ? { model: "tts-1", input: script.ssml() }
      : { model: menus.model.value || "tts-1", input: text.value };
    if (!isScript && menus.voice.value) json.voice = menus.voice.value;
    if (language.value.trim()) json.language = language.value.trim();
    if (!target.disabled && target.value.trim()) json.translate_to = target.value.trim();
    return json;
  }

  function request(fields) {
    const json = wording();
    if (speed.valueAsNumber !== 1) json.speed = speed.valueAsNumber;
    if (verify.checked) json.verify = true;
    if (timed.checked) json.timestamps = "vtt";
    return { path: "v1/audio/speech", json: { ...json, ...fields } };
  }

  function update() {
    speedLabel.textContent = `${speed.valueAsNumber.toFixed(2)}×`;
    // A hidden field must be disabled too, or it could be required.
    for (const part of [plain, menus.element]) part.hidden = part.disabled = isScript;
    script.element.hidden = script.element.disabled = !isScript;
    const models = isScript ? script.voices().map(modelOfVoice) : [menus.chosen()];
    const unable = models.find((model) => model?.translates_to?.length === 0);
    restrict(target, unable && `${unable.name} cannot translate. Hypa's Orpheus can.`);
    spoken.update();
  }

  const form = h(
    "form.card",
    { onsubmit, oninput: update },
    h("div.field", {}, modes, remarkOn(scriptMode)),
    plain,
    script.element,
    h("div.actions", {}, submit, remarkOn(submit)),
    spoken.element,
    menus.element,
    h("div.pair", {}, field("Language", language), field("Translate to", target)),
    h("div.pair", {}, field("Speed", speed, speedLabel), field("Format", format)),
    h("div.pair", {}, checkbox("Verify the speech", verify), checkbox("Captions", timed)),
    targets,
  );
  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit.click();
  };
  onState(({ speech_models, recognizers }) => {
    const codes = speech_models[0]?.translates_to ?? [];
    targets.replaceChildren(...codes.map((code) => new Option(languageName(code))));
    const isAlone = voiceOptions().flatMap((group) => [...group.children]).length < 2;
    restrict(scriptMode, isAlone && "A script needs a second voice: add one to SPEECHKIT_MODELS.");
    restrict(submit, !speech_models.length && "This server has no speech model.");
    const isDeaf = !recognizers.length;
    explain(verify, isDeaf && "With no recognizer, only the sound is checked.");
    explain(timed, isDeaf && "With no recognizer, only sentences are timed.");
    update();
  });
  update();
  return { element: form, request, format };
}
