// The menus of speech models and voices, which follow the server's.

import { explain, field, h } from "./dom.js";
import { languageName, onState, state } from "./state.js";

/** Replaces a menu's options, and says so if the chosen one is no longer among them. */
export function refill(menu, options, loss = "is no longer on the server") {
  const [chosen] = menu.selectedOptions;
  const fresh = h("select", {}, ...options);
  if (fresh.innerHTML === menu.innerHTML) return; // Refilling would close it while it is open.
  menu.replaceChildren(...fresh.children);
  menu.value = chosen?.value;
  if (menu.selectedIndex >= 0) return;
  menu.selectedIndex = 0;
  if (!chosen?.value) return;
  explain(menu, `“${chosen.text}” ${loss}.`);
  menu.addEventListener("input", () => explain(menu, ""), { once: true });
}

/** A built-in voice's name, with its languages. */
export function voiceLabel(model, voice) {
  const languages = model.voice_languages[voice].map(languageName).join(", ");
  return languages ? `${voice} · ${languages}` : voice;
}

/** With a language, only the voices that may speak it. */
export function voiceOptions(language) {
  const suits = (codes) => !language || !codes.length || codes.includes(language);
  const models = state.speech_models;
  const group = (label, options) => (options.length ? [h("optgroup", { label }, ...options)] : []);
  const voicesOf = (model) =>
    model.voices
      .filter((voice) => suits(model.voice_languages[voice]))
      .map((voice) => new Option(voiceLabel(model, voice), voice));
  const voicesWhere = (isWanted) => models.filter(isWanted).flatMap(voicesOf);
  const clones = (model) => model.clones && suits(Object.values(model.voice_languages).flat());
  const enrolled = models.some(clones) ? state.stored_voices : [];
  return [
    ...group(
      "Built in",
      voicesWhere((model) => !model.is_hidden),
    ),
    ...group(
      "Downloaded when first used",
      voicesWhere((model) => model.is_hidden),
    ),
    ...group(
      "Enrolled",
      enrolled.map(({ id, name }) => new Option(name, id)),
    ),
  ];
}

/** An enrolled voice is the default model's. */
export const modelOfVoice = (voice) =>
  state?.speech_models.find(({ voices }) => voices.includes(voice)) ?? state?.speech_models[0];

/** Two menus that agree with each other, since a voice belongs to a model. */
export function modelAndVoice() {
  const model = h("select");
  const voice = h("select", {}, new Option("Default", ""));
  const chosen = () => state?.speech_models[model.selectedIndex];
  const suits = () =>
    chosen().voices.includes(voice.value) ||
    (chosen().clones && state.stored_voices.some(({ id }) => id === voice.value));
  model.oninput = () => {
    if (!suits()) voice.value = "";
  };
  voice.oninput = () => {
    if (voice.value && !suits()) {
      model.selectedIndex = state.speech_models.indexOf(modelOfVoice(voice.value));
    }
  };
  const element = h("fieldset.pair", {}, field("Model", model), field("Voice", voice));
  onState(({ speech_models }) => {
    const names = speech_models.map(({ name }) => new Option(name));
    refill(model, names);
    refill(voice, [new Option("Default", ""), ...voiceOptions()]);
  });
  return { element, model, voice, chosen };
}
