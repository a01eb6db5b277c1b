// A recording, from the microphone or from a dropped or chosen file.

import { button, download, h } from "./dom.js";

const EXTENSIONS = { "audio/webm": "webm", "audio/ogg": "ogg", "audio/mp4": "m4a" };

/** Stands in for the recording in a snippet, until there is one. */
export const EXAMPLE_FILE = new File([], "recording.wav");

/** Its element fires "input" when `file` changes. Failures go to `messages`. */
export function recordingPicker(messages) {
  const chooser = h("input", { type: "file", accept: "audio/*,video/*", hidden: true });
  const caption = h("p", { role: "status" });
  const clock = h("small");
  const preview = h("audio", { controls: true, "aria-label": "The recording" });
  const record = button("Record", toggle, { className: "record" });
  const choose = button("Choose a file", () => chooser.click());
  const save = button("Save", () => download(file, file.name));
  const element = h(
    "div.drop",
    { role: "group", "aria-label": "Recording" },
    caption,
    clock,
    preview,
    h("div.actions", {}, record, choose, save),
    chooser,
  );
  let file = null;
  let recorder = null;
  let recorded = Promise.resolve();

  function set(chosen, isFromMicrophone = false) {
    file = chosen;
    URL.revokeObjectURL(preview.src);
    preview.pause();
    if (file) preview.src = URL.createObjectURL(file);
    preview.hidden = !file;
    save.hidden = !isFromMicrophone;
    caption.textContent = file?.name ?? "Drop an audio file here";
    element.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function showRecording(isOn) {
    record.textContent = isOn ? "Stop recording" : "Record";
    element.classList.toggle("live", isOn);
    choose.disabled = isOn;
    clock.hidden = !isOn;
  }

  async function start() {
    if (!navigator.mediaDevices) throw new Error("browsers allow it only on HTTPS or localhost.");
    // These filters are made for calls, and change the voice that a clone should keep.
    const audio = { echoCancellation: false, noiseSuppression: false };
    const stream = await navigator.mediaDevices.getUserMedia({ audio });
    recorder = new MediaRecorder(stream);
    const began = performance.now();
    const tick = () => (clock.textContent = `${Math.floor((performance.now() - began) / 1000)} s`);
    const timer = setInterval(tick, 200);
    recorded = new Promise((resolve) => {
      recorder.ondataavailable = ({ data }) => {
        clearInterval(timer);
        stream.getTracks().forEach((track) => track.stop());
        recorder = null;
        showRecording(false);
        const extension = EXTENSIONS[data.type.split(";")[0]] ?? "audio";
        set(new File([data], `recording.${extension}`, { type: data.type }), true);
        resolve();
      };
    });
    recorder.start();
    set(null);
    tick();
    showRecording(true);
    caption.textContent = "Listening";
  }

  async function toggle() {
    if (recorder) return recorder.stop();
    messages.clear();
    record.onclick = null; // A second click during the permission prompt would open it twice.
    await start().catch(({ message }) =>
      messages.fail(new Error(`The microphone cannot be used: ${message}`)),
    );
    record.onclick = toggle;
  }

  chooser.onchange = () => {
    if (chooser.files.length) set(chooser.files[0]);
    chooser.value = ""; // So that the same file can be chosen again.
  };
  element.ondragover = (event) => {
    event.preventDefault();
    element.classList.add("over");
  };
  element.ondragleave = () => element.classList.remove("over");
  element.ondrop = (event) => {
    event.preventDefault();
    element.classList.remove("over");
    const { files } = event.dataTransfer;
    messages.clear();
    if (recorder) messages.fail(new Error("Stop recording first."));
    else if (files.length === 1) set(files[0]);
    else messages.fail(new Error("Drop one audio file."));
  };
  set(null);
  showRecording(false);

  return {
    element,
    clear: () => set(null),
    get file() {
      return file;
    },
    /** The file, after ending any recording in progress. */
    async finish() {
      recorder?.stop();
      await recorded;
      if (!file) throw new Error("Record something or choose a file first.");
      return file;
    },
  };
}
