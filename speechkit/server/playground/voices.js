import { send } from "./api.js";
import { check } from "./connection.js";
import { button, checkbox, field, h } from "./dom.js";
import { voiceLabel } from "./menus.js";
import { notices } from "./notices.js";
import { EXAMPLE_FILE, recordingPicker } from "./recording.js";
import { snippetCard } from "./snippets.js";
import { onState } from "./state.js";

export const name = "Voices";
export const heading = "Your own voices";
export const summary = "Enroll a short, clear recording, then speak with it by name.";

const PATH = "v1/audio/voices";
const CONSENT = "This is my voice, or its owner has agreed to it being cloned.";
const CHECK = "Check the transcript";
const CANNOT_CLONE =
  "This server's speech model cannot clone voices. Serve Hypa's or Canopy's Orpheus to enroll one.";
const CANNOT_STORE =
  "This server's disk does not last, so it cannot keep voices. Set SPEECHKIT_VOICE_STORE.";

function voiceList() {
  const messages = notices();
  const enrolled = h("ul.voices", { "aria-label": "Enrolled voices" });
  const fault = h("p.notice.error", { hidden: true });
  const builtIn = h("ul.chips", { "aria-label": "Built-in voices" });

  async function remove(voice) {
    if (!confirm(`Delete “${voice.name}” and its recording?`)) return;
    messages.clear();
    const path = `${PATH}/${encodeURIComponent(voice.id)}`;
    await send({ method: "DELETE", path }).catch(messages.fail);
    await check();
  }

  function row(voice) {
    const date = new Date(voice.created_at * 1000).toLocaleDateString([], { dateStyle: "medium" });
    const about = h(
      "div",
      {},
      h("strong", { dir: "auto" }, voice.name),
      h("q", { dir: "auto" }, voice.transcript),
      h("small", {}, date),
      voice.consent && h("small", { dir: "auto" }, `Consent: ${voice.consent}`),
    );
    const label = { "aria-label": `Delete ${voice.name}` };
    return h(
      "li",
      {},
      about,
      button("Delete", () => remove(voice), label),
    );
  }

  onState(({ stored_voices, store_fault, speech_models }) => {
    Object.assign(fault, { textContent: store_fault, hidden: !store_fault });
    enrolled.hidden = Boolean(store_fault);
    enrolled.replaceChildren(...stored_voices.map(row));
    const names = speech_models.flatMap((model) => model.voices.map((v) => voiceLabel(model, v)));
    builtIn.replaceChildren(...names.map((name) => h("li", {}, name)));
  });
  const [first, second] = ["Enrolled", "Built in"].map((title) => h("h3", {}, title));
  return h("div.card", {}, first, fault, enrolled, messages.element, second, builtIn);
}

export function build() {
  const messages = notices({ check_transcript: `“${CHECK}”` });
  const recording = recordingPicker(messages.clear);
  const voiceName = h("input", { required: true, autocomplete: "off", dir: "auto" });
  const transcript = h("textarea", { rows: 2, dir: "auto", placeholder: "Exactly what is said" });
  const language = h("input", { autocomplete: "off", placeholder: "Detect it, or name it" });
  const transcriptHint = h("span");
  const consent = h("input", { type: "checkbox", required: true });
  const checksTranscript = h("input", { type: "checkbox", defaultChecked: true });
  // It is offered only once the server has doubted a transcript.
  const checkField = Object.assign(checkbox(CHECK, checksTranscript), { hidden: true });
  const submit = h("button.primary", {}, "Enroll");
  const state = h("small", { role: "status" });
  const obstacle = h("p.notice", { hidden: true });
  let isEnrolling = false;

  function update() {
    submit.disabled = isEnrolling || !obstacle.hidden;
  }

  onState(({ speech_models: [model], stores_voices, has_default_recognizer }) => {
    transcript.required = !has_default_recognizer;
    transcriptHint.textContent = transcript.required ? "Required" : "Left blank, it is transcribed";
    obstacle.textContent = model?.clones ? CANNOT_STORE : CANNOT_CLONE;
    obstacle.hidden = Boolean(model?.clones && stores_voices);
    update();
  });

  const request = (file, name) => ({
    path: PATH,
    form: {
      name,
      audio_sample: file,
      transcript: transcript.value.trim(),
      language: language.value.trim(),
      consent: consent.checked ? CONSENT : "",
      check_transcript: checksTranscript.checked ? "" : "false",
    },
  });

  async function enroll(submission) {
    submission.preventDefault();
    messages.clear();
    isEnrolling = true;
    update();
    state.textContent = "Enrolling";
    try {
      const voice = await (await send(request(await recording.finish(), voiceName.value))).json();
      state.textContent = `Enrolled ${voice.name}`;
      messages.warn(voice.warnings);
      form.reset();
      checkField.hidden = true;
      recording.clear();
    } catch (error) {
      state.textContent = "";
      if (error.param === "transcript" && transcript.value.trim()) checkField.hidden = false;
      return messages.fail(error);
    } finally {
      isEnrolling = false;
      update();
    }
    await check();
  }

  const form = h(
    "form.card",
    { onsubmit: enroll },
    obstacle,
    field("Name", voiceName),
    recording.element,
    field("Transcript", transcript, transcriptHint),
    field("Spoken language", language),
    checkField,
    checkbox(CONSENT, consent),
    messages.element,
    h("div.actions", {}, submit, state),
  );
  const example = () => request(recording.file ?? EXAMPLE_FILE, voiceName.value || "My voice");
  return [form, voiceList(), snippetCard(form, example)];
}
