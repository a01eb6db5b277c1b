// The spoken text, with the word or sentence that is playing picked out.

import { button, download, h } from "./dom.js";

export function captions(player) {
  const element = h("p.captions", { dir: "auto" });
  const save = button("Download VTT", () => download(file, "speech.vtt"), { hidden: true });
  let pieces = [];
  let file = null;
  let frame = 0;

  /** Takes the event that ends the speech. */
  function show({ timestamps, subtitles }) {
    const timed = timestamps?.[timestamps.granularity === "word" ? "words" : "sentences"] ?? [];
    pieces = timed.map((piece) => ({ ...piece, span: h("span", {}, piece.word ?? piece.text) }));
    element.replaceChildren(...pieces.flatMap(({ span }) => [span, " "]));
    file = subtitles && new Blob([subtitles], { type: "text/vtt" });
    save.hidden = !file;
  }

  function follow() {
    cancelAnimationFrame(frame);
    const now = player.isPlaying ? player.position : -1;
    for (const { span, start, end } of pieces)
      span.ariaCurrent = start <= now && now < end ? "true" : null;
    if (player.isPlaying && pieces.length) frame = requestAnimationFrame(follow);
  }

  return { element, save, show, follow };
}
