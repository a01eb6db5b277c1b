import { events, send } from "./api.js";
import { button, checkbox, download, duration, field, figures, h, notices } from "./dom.js";
import { EXAMPLE_FILE, recordingPicker } from "./recording.js";
import { snippetCard } from "./snippets.js";

export const name = "Transcribe";
export const heading = "Speech to text";
export const summary = "Record yourself or bring a file, and read it as it is written down.";

const withFields = (request, fields) => ({ ...request, form: { ...request.form, ...fields } });

function languageName(code) {
  try {
    return new Intl.DisplayNames("en", { type: "language" }).of(code);
  } catch {
    return code ?? "Unknown";
  }
}

export function build() {
  const messages = notices();
  const recording = recordingPicker(messages);
  const language = h("input", { placeholder: "Detect it" });
  const translate = h("input", { type: "checkbox" });
  const diarize = h("input", { type: "checkbox" });
  const submit = h("button.primary", {}, "Transcribe");
  const stop = button("Stop", () => running.abort());
  const state = h("small", { role: "status" });
  const transcript = h("p.transcript", { dir: "auto", tabIndex: 0 });
  const stats = figures({ language: "Language", first: "First words", total: "Time taken" });
  const subtitles = ["srt", "vtt"].map((format) =>
    button(`Download ${format.toUpperCase()}`, () => saveSubtitles(format)),
  );
  let running = null;
  let shown = null; // The request behind the transcript, whatever the form has become since.

  const request = (file) => ({
    path: "v1/audio/transcriptions",
    form: {
      file,
      model: "whisper-1",
      language: language.value.trim(),
      to_language: translate.checked ? "en" : "",
      response_format: diarize.checked ? "diarized_json" : "",
    },
  });

  function update(label) {
    state.textContent = label;
    submit.disabled = Boolean(running);
    stop.disabled = !running;
    for (const each of subtitles) each.disabled = Boolean(running) || !shown;
  }

  /** Runs one job at a time. The job returns the label that it ends on. */
  async function run(label, job) {
    running = new AbortController();
    update(label);
    const ending = await job(running.signal).catch((error) => {
      if (running.signal.aborted) return "Stopped early";
      messages.fail(error);
      return "Failed";
    });
    running = null;
    update(ending);
  }

  function transcribe(submission) {
    submission.preventDefault();
    messages.clear();
    run("Transcribing", async (signal) => {
      const asked = request(await recording.finish());
      const start = performance.now();
      let ending = "Incomplete";
      let speaker = null;
      shown = null;
      stats.clear();
      transcript.replaceChildren();
      for await (const event of events(withFields(asked, { stream: "true" }), signal)) {
        const elapsed = duration((performance.now() - start) / 1000);
        if (event.type === "transcript.text.delta") {
          if (!transcript.hasChildNodes()) stats.set("first", elapsed);
          if (event.segment_id) continue; // Its segment follows, with the speaker.
          transcript.append(transcript.hasChildNodes() ? event.delta : event.delta.trimStart());
          transcript.scrollTop = transcript.scrollHeight;
        } else if (event.type === "transcript.text.segment") {
          if (event.speaker !== speaker)
            transcript.append(speaker ? "\n" : "", h("b.speaker", {}, `${event.speaker}:`));
          speaker = event.speaker;
          transcript.append(` ${event.text}`);
          transcript.scrollTop = transcript.scrollHeight;
        } else {
          if (!speaker) transcript.textContent = event.text;
          stats.set("language", languageName(event.language));
          stats.set("total", elapsed);
          messages.warn(event.warnings);
          if (event.choices[0].finish_reason === "stop") ending = "Complete";
        }
      }
      if (!transcript.textContent) return "No speech found";
      shown = asked;
      return ending;
    });
  }

  function saveSubtitles(format) {
    const label = state.textContent;
    run("Timing the words", async (signal) => {
      const fields = { response_format: format, diarize: shown.form.response_format && "true" };
      const response = await send(withFields(shown, fields), signal);
      download(await response.blob(), `${shown.form.file.name.replace(/\.\w+$/, "")}.${format}`);
      return label;
    });
  }

  const form = h(
    "form.card",
    { onsubmit: transcribe },
    recording.element,
    field("Spoken language", language, "A name or a code"),
    h("div.pair", {}, checkbox("Translate to English", translate), checkbox("Who spoke", diarize)),
    h("div.actions", {}, submit, stop),
  );
  const result = h(
    "div.card.stage",
    {},
    h("div.spread", {}, h("h3", {}, "Transcript"), state),
    transcript,
    stats.element,
    messages.element,
    h("div.actions", {}, ...subtitles),
  );
  update("Nothing yet");
  return [form, result, snippetCard(form, () => request(recording.file ?? EXAMPLE_FILE))];
}
