// Draws a player's audio as bars, dimming what is yet to be heard.

import { h } from "./dom.js";
import { PEAKS_PER_SECOND } from "./player.js";

const PITCH = 4;
const BAR = 2.5;
const SHORTEST_SPAN_SECONDS = 3;

export function waveform(player) {
  const canvas = h("canvas", { role: "img", "aria-label": "Waveform" });
  let frame;

  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, {
      strokeStyle: getComputedStyle(canvas).color,
      lineWidth: BAR,
      lineCap: "round",
    });

    const { peaks } = player;
    const bars = Math.floor(width / PITCH);
    const perBar = Math.max(peaks.length, SHORTEST_SPAN_SECONDS * PEAKS_PER_SECOND) / bars;
    const heard = player.isPlaying ? player.position * PEAKS_PER_SECOND : peaks.length;
    const levels = Array.from({ length: bars }, (_, bar) =>
      Math.max(0, ...peaks.slice(Math.floor(bar * perBar), Math.ceil((bar + 1) * perBar))),
    );
    const scale = (height / 2 - BAR) / Math.max(0.2, ...levels);
    levels.forEach((level, bar) => {
      const [x, reach] = [(bar + 0.5) * PITCH, Math.max(0.1, level * scale)];
      pen.globalAlpha = bar * perBar < heard ? 1 : 0.3;
      pen.beginPath();
      pen.moveTo(x, height / 2 - reach);
      pen.lineTo(x, height / 2 + reach);
      pen.stroke();
    });
    if (player.isPlaying) redraw();
  }

  function redraw() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  new ResizeObserver(redraw).observe(canvas);
  return { element: canvas, redraw };
}
