import { events, send } from "./api.js";
import { captions } from "./captions.js";
import { button, download, duration, figures, h } from "./dom.js";
import { Player } from "./player.js";
import { Result } from "./result.js";
import { snippetCard } from "./snippets.js";
import { speechForm } from "./speech-form.js";
import { checkUploadSize } from "./state.js";
import { waveform } from "./waveform.js";

export const name = "Speak";
export const heading = "Text to speech";
export const summary = "Type something, and hear it while the rest is still being made.";

const SIZED_FORMATS = ["wav", "flac"]; // Their headers are exact only in a whole file.

function scoreChip({ text, score, tries, passed }) {
  const takes = tries === 1 ? "1 take" : `${tries} takes`;
  const ofSound = passed === false ? "Doubtful: the sound is faulty" : "Words not checked";
  const ofWords = `${passed ? "Passed" : "Doubtful"}: ${Math.round(score * 100)}%`;
  return h("li", { title: text }, `${score === null ? ofSound : ofWords}, ${takes}`);
}

export function build() {
  const form = speechForm(speak);
  const result = new Result("Speech", update);
  const player = new Player(update);
  const words = captions(player);
  const scores = h("ul.chips", { "aria-label": "Each part's score" });
  const wave = waveform(player);
  const stats = figures({ first: "First audio", factor: "Real-time factor", length: "Length" });
  const stop = button("Stop", () => (result.stop(), player.stop()));
  const replay = button("Replay", () => player.replay());
  const save = button("", () => saveSpeech().catch(result.messages.fail));

  function update() {
    stop.disabled = !result.isRunning && !player.isPlaying;
    replay.disabled = save.disabled = result.isRunning || !player.seconds;
    save.textContent = `Download ${form.format.value.toUpperCase()}`;
    wave.redraw();
    words.follow();
  }

  async function saveSpeech() {
    const format = form.format.value;
    if (format === "wav") return download(player.wav(), "speech.wav");
    const body = player.pcm();
    checkUploadSize(body, "Download it as WAV: converting this speech");
    const response = await send({ path: `v1/playground/encode?format=${format}`, body });
    download(await response.blob(), `speech.${format}`);
  }

  async function generate(signal) {
    const asked = form.request({ response_format: "pcm", stream_format: "sse" });
    // A part is timed after it is made, and its captions must be there when it starts.
    if (asked.json.timestamps) player.playUntil(0);
    const start = performance.now();
    let ending = "Incomplete";
    for await (const event of events(asked, signal)) {
      const elapsed = (performance.now() - start) / 1000;
      if (event.type === "speech.audio.delta") {
        if (!player.seconds) stats.set("first", duration(elapsed));
        if (event.timestamps) {
          words.add(event.timestamps);
          player.playUntil(event.timestamps.sentences.at(-1).end);
        }
        player.push(event.audio);
        stats.set("factor", (elapsed / player.seconds).toFixed(2));
        stats.set("length", duration(player.seconds));
      } else {
        result.messages.warn(event.warnings);
        words.finish(event);
        player.playUntil(Infinity);
        scores.append(...(event.verification ?? []).map(scoreChip));
        if (event.finish_reason === "stop") ending = "Complete";
      }
    }
    return ending;
  }

  function speak(submission) {
    submission.preventDefault();
    stats.clear();
    words.clear();
    scores.replaceChildren();
    player.reset();
    result.run("Generating", generate, () => (player.seconds ? "Incomplete" : "Failed"));
    result.reveal();
  }

  function toFile() {
    const format = form.format.value;
    const whole = SIZED_FORMATS.includes(format) && { stream: false };
    const request = form.request({ response_format: format, ...whole });
    const subtitles = request.json.timestamps && "speech.vtt";
    return { ...request, output: `speech.${format}`, subtitles };
  }

  const actions = h("div.actions", {}, stop, replay, save, words.save);
  result.element.append(wave.element, words.element, scores, stats.element, actions);
  form.format.oninput = update;
  update();
  return [form.element, result.element, snippetCard(form.element, toFile)];
}
