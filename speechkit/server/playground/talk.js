import { Call } from "./call.js";
import { button, duration, field, figures, h, notices } from "./dom.js";
import { voiceMenu } from "./speak.js";

export const name = "Talk";
export const heading = "Conversation";
export const summary = "Speak, and be answered. Interrupt whenever you like.";

const NO_CHAT_MODEL = "Your words are only written down: set SPEECHKIT_CHAT_URL for answers.";

export function build() {
  const instructions = h("textarea", { rows: 4, dir: "auto", placeholder: "The server's own" });
  const voice = voiceMenu();
  const start = h("button.primary", {}, "Start talking");
  const hangUp = button("Hang up", () => call.end());
  const state = h("small", { role: "status" });
  const log = h("ol.transcript.dialogue", { tabIndex: 0, "aria-label": "What was said" });
  const stats = figures({ words: "Wait for your words", answer: "Wait for the answer" });
  const messages = notices();
  const lines = new Map();
  let call = null;
  let doing = "Not connected";
  let turnEndedAt = null;

  function update(label = doing) {
    doing = label;
    const shown = call?.player.isPlaying ? "Speaking" : doing;
    if (state.textContent !== shown) state.textContent = shown;
    start.disabled = instructions.disabled = voice.disabled = Boolean(call);
    hangUp.disabled = !call;
  }

  function line(id, who) {
    if (!lines.has(id)) lines.set(id, log.appendChild(h(`li.${who}`, { dir: "auto" })));
    requestAnimationFrame(() => (log.scrollTop = log.scrollHeight));
    return lines.get(id);
  }

  const time = (key) =>
    turnEndedAt && stats.set(key, duration((performance.now() - turnEndedAt) / 1000));

  const handlers = {
    "session.updated": ({ session, warnings }) => {
      messages.warn(session.capabilities.responses ? warnings : [NO_CHAT_MODEL, ...warnings]);
      update("Listening");
    },
    "input_audio_buffer.speech_started": ({ item_id }) => {
      line(item_id, "user");
      update("Hearing you");
    },
    "input_audio_buffer.speech_stopped": () => {
      turnEndedAt = performance.now();
      update("Listening");
    },
    "conversation.item.input_audio_transcription.delta": ({ item_id, delta }) =>
      line(item_id, "user").append(delta),
    "conversation.item.input_audio_transcription.completed": ({ item_id, transcript }) => {
      line(item_id, "user").textContent = transcript;
      time("words");
    },
    "conversation.item.input_audio_transcription.failed": ({ error }) => messages.fail(error),
    "conversation.item.retrieved": ({ item }) => {
      line(item.id, "assistant").textContent = `${item.content[0]?.transcript ?? ""}…`;
    },
    "response.created": () => update("Thinking"),
    "response.output_audio_transcript.delta": ({ item_id, delta }) =>
      line(item_id, "assistant").append(delta),
    "response.output_audio.delta": () => {
      time("answer");
      turnEndedAt = null;
    },
    "response.done": ({ response, warnings }) => {
      messages.warn(warnings);
      if (response.status === "failed") messages.fail(response.status_details.error);
      if (doing === "Thinking") update("Listening");
    },
    error: ({ error }) => messages.fail(error),
  };

  function begin(submission) {
    submission.preventDefault();
    messages.clear();
    stats.clear();
    lines.clear();
    log.replaceChildren();
    const own = (call = new Call({
      onEvent: (event) => handlers[event.type]?.(event),
      onChange: () => update(),
      onEnd: (error) => {
        if (error) messages.fail(error);
        call = null;
        update("Ended");
      },
    }));
    update("Connecting");
    const asked = { instructions: instructions.value.trim() || null, voice: voice.value || null };
    own.start(asked).catch((error) => own.end(error));
  }

  const form = h(
    "form.card",
    { onsubmit: begin },
    field("Instructions", instructions, "Optional"),
    field("Voice", voice),
    h("div.actions", {}, start, hangUp),
  );
  const result = h(
    "div.card.stage",
    {},
    h("div.spread", {}, h("h3", {}, "Conversation"), state),
    log,
    stats.element,
    messages.element,
  );
  update();
  return [form, result];
}
