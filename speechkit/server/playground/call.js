// One conversation: the microphone, the WebSocket, and the answers' sound.

import { socketTo, urlOf } from "./api.js";
import { Player } from "./player.js";

const HIGHEST_RATE = 48000;

async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error("browsers allow it only on HTTPS or localhost.");
  // Without echo cancellation, an answer from a loudspeaker would interrupt itself.
  const audio = { echoCancellation: true, noiseSuppression: true, channelCount: 1 };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  // Firefox takes a microphone only at the device's own rate.
  let context = new AudioContext();
  if (context.sampleRate > HIGHEST_RATE) {
    context.close();
    context = new AudioContext({ sampleRate: HIGHEST_RATE });
  }
  function close() {
    stream.getTracks().forEach((track) => track.stop());
    context.close();
  }
  try {
    await context.audioWorklet.addModule(urlOf("playground/microphone.js"));
    const node = new AudioWorkletNode(context, "microphone", { numberOfOutputs: 0 });
    context.createMediaStreamSource(stream).connect(node);
    return { port: node.port, rate: context.sampleRate, close };
  } catch (error) {
    close();
    throw error;
  }
}

export class Call {
  #socket = null;
  #microphone = null;
  #playingItem = null;
  #hasEnded = false;

  /** Make it in a click: browsers allow sound only after one. */
  constructor({ onEvent, onChange, onEnd }) {
    Object.assign(this, { onEvent, onEnd });
    this.player = new Player(onChange);
  }

  async start({ instructions, voice }) {
    this.player.reset();
    this.#microphone = await openMicrophone().catch(({ message }) => {
      throw new Error(`The microphone cannot be used: ${message}`);
    });
    if (this.#hasEnded) return this.#microphone.close();
    this.#socket = socketTo("v1/realtime");
    this.#socket.onclose = () => this.end(new Error("The connection has closed."));
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onopen = () => {
      const input = { format: { type: "audio/pcm", rate: this.#microphone.rate } };
      const session = { instructions, audio: { input, output: { voice } } };
      this.#send("session.update", { session });
    };
  }

  end(error) {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#socket?.close();
    this.#microphone?.close();
    this.player.close();
    this.onEnd(error);
  }

  #send(type, fields) {
    if (this.#socket.readyState === WebSocket.OPEN)
      this.#socket.send(JSON.stringify({ type, ...fields }));
  }

  #receive(event) {
    if (this.#hasEnded) return;
    const isListening = Boolean(this.#microphone.port.onmessage);
    // Had the update been refused, the server would misread the microphone's rate.
    if (event.type === "error" && !isListening) return this.end(new Error(event.error.message));
    if (event.type === "session.updated") {
      this.#microphone.port.onmessage = ({ data }) => {
        const audio = btoa(String.fromCharCode(...new Uint8Array(data.buffer)));
        this.#send("input_audio_buffer.append", { audio });
      };
    } else if (event.type === "input_audio_buffer.speech_started") {
      this.#interrupt();
    } else if (event.type === "response.output_audio.delta") {
      if (event.item_id !== this.#playingItem && !this.player.isPlaying) this.player.reset();
      this.#playingItem = event.item_id;
      this.player.push(event.delta);
    }
    this.onEvent(event);
  }

  /** Stops the sound, and tells the server how much of it was heard. */
  #interrupt() {
    if (!this.player.isPlaying) return;
    const item_id = this.#playingItem;
    const audio_end_ms = Math.max(0, Math.floor(this.player.position * 1000));
    this.player.reset();
    this.#send("conversation.item.truncate", { item_id, content_index: 0, audio_end_ms });
    this.#send("conversation.item.retrieve", { item_id });
  }
}
