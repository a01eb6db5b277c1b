import { events, server } from "./api.js";
import { button, checkbox, download, duration, field, figures, h, newId, notices } from "./dom.js";
import { captions } from "./captions.js";
import { Player } from "./player.js";
import { snippetCard } from "./snippets.js";
import { waveform } from "./waveform.js";

export const name = "Speak";
export const heading = "Text to speech";
export const summary = "Type something, and hear it while the rest is still being made.";

const EXAMPLE = "Good morning! The market opens at nine, and the first boat leaves soon after.";
const SUGGESTED_LANGUAGES =
  "Arabic English French Hausa Igbo Pidgin Portuguese Spanish Swahili Yoruba";

export function voiceMenu() {
  const menu = h("select", {}, new Option("Default", ""));
  server.addEventListener("voices", ({ detail: { data } }) => {
    const chosen = menu.value;
    const group = (label, type) => {
      const options = data
        .filter((voice) => voice.type === type)
        .map(({ id, name }) => new Option(name, id, false, id === chosen));
      return options.length ? [h("optgroup", { label }, ...options)] : [];
    };
    const groups = [...group("Built in", "built_in"), ...group("Enrolled", "audio_sample")];
    menu.replaceChildren(new Option("Default", ""), ...groups);
  });
  return menu;
}

function scoreChip({ text, score, tries, passed }) {
  const takes = tries === 1 ? "1 take" : `${tries} takes`;
  const label = `${passed ? "Passed" : "Doubtful"}: ${Math.round(score * 100)}%, ${takes}`;
  return h("li", { title: text }, label);
}

export function build() {
  const text = h("textarea", { value: EXAMPLE, rows: 5, required: true, dir: "auto" });
  const voice = voiceMenu();
  const speed = h("input", { type: "range", min: 0.25, max: 4, step: 0.05, value: 1 });
  const speedLabel = h("span", {}, "1.00×");
  speed.oninput = () => (speedLabel.textContent = `${speed.valueAsNumber.toFixed(2)}×`);
  const language = h("input", { placeholder: "No translation" });
  const options = SUGGESTED_LANGUAGES.split(" ").map((name) => new Option(name));
  const suggestions = h("datalist", { id: newId() }, ...options);
  language.setAttribute("list", suggestions.id);

  const verify = h("input", { type: "checkbox" });
  const timed = h("input", { type: "checkbox" });

  const player = new Player(update);
  const words = captions(player);
  const scores = h("ul.chips", { "aria-label": "Each part's score" });
  const wave = waveform(player);
  const state = h("small", { role: "status" });
  const messages = notices();
  const stats = figures({ first: "First audio", factor: "Real-time factor", length: "Length" });
  const stop = button("Stop", interrupt);
  const replay = button("Replay", () => player.replay());
  const save = button("Download WAV", () => download(player.wav(), "speech.wav"));
  let running = null;
  let outcome = "Nothing yet";

  function request(format) {
    const json = { model: "tts-1", input: text.value };
    if (voice.value) json.voice = voice.value;
    if (speed.valueAsNumber !== 1) json.speed = speed.valueAsNumber;
    if (language.value.trim())
      Object.assign(json, { mode: "translate", language: language.value.trim() });
    if (verify.checked) json.verify = true;
    if (timed.checked) json.timestamps = "vtt";
    return { path: "v1/audio/speech", json: { ...json, ...format } };
  }

  function update() {
    stop.disabled = !running && !player.isPlaying;
    replay.disabled = save.disabled = Boolean(running) || !player.seconds;
    const label = running ? "Generating" : outcome;
    if (state.textContent !== label) state.textContent = label;
    wave.redraw();
    words.follow();
  }

  function interrupt() {
    running?.abort();
    player.stop();
  }

  async function speak(submission) {
    submission.preventDefault();
    interrupt();
    const own = (running = new AbortController());
    messages.clear();
    stats.clear();
    words.show({});
    scores.replaceChildren();
    player.reset();
    const start = performance.now();
    let ending = "Incomplete";
    try {
      const asked = request({ response_format: "pcm", stream_format: "sse" });
      for await (const event of events(asked, own.signal)) {
        const elapsed = (performance.now() - start) / 1000;
        if (event.type === "speech.audio.delta") {
          if (!player.seconds) stats.set("first", duration(elapsed));
          player.push(event.audio);
          stats.set("factor", (elapsed / player.seconds).toFixed(2));
          stats.set("length", duration(player.seconds));
        } else {
          messages.warn(event.warnings);
          words.show(event);
          scores.append(...(event.verification ?? []).map(scoreChip));
          if (event.finish_reason === "stop") ending = "Complete";
        }
      }
    } catch (error) {
      if (own.signal.aborted) ending = "Stopped early";
      else messages.fail(error);
    }
    if (running !== own) return; // A newer request has taken over.
    [running, outcome] = [null, ending];
    update();
  }

  const form = h(
    "form.card",
    { onsubmit: speak },
    field("Text", text, "Ctrl+Enter speaks"),
    h("div.pair", {}, field("Voice", voice), field("Translate to", language, "Optional")),
    field("Speed", speed, speedLabel),
    h("div.pair", {}, checkbox("Verify the speech", verify), checkbox("Captions", timed)),
    h("div.actions", {}, h("button.primary", {}, "Speak"), stop),
    suggestions,
  );
  text.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  const result = h(
    "div.card.stage",
    {},
    h("div.spread", {}, h("h3", {}, "Speech"), state),
    wave.element,
    words.element,
    scores,
    stats.element,
    messages.element,
    h("div.actions", {}, replay, save, words.save),
  );
  update();
  const toFile = () => ({
    ...request({ response_format: "mp3" }),
    output: timed.checked ? "speech.json" : "speech.mp3",
  });
  return [form, result, snippetCard(form, toFile)];
}
