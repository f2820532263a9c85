// Fruit icons, in coordinates from -0.5 to 0.5.

import { drawCircle, drawPolyline, paintPath } from "./shapes.js";

const APPLE = new Path2D(
  "M0-.24C.2-.42.47-.28.44.03C.41.32.2.5 0 .41C-.2.5-.41.32-.44.03C-.47-.28-.2-.42 0-.24Z",
);
const LEAF = new Path2D("M.02-.3C.04-.48.2-.52.32-.47C.28-.33.14-.27.02-.3Z");
const BANANA = new Path2D("M.24-.45L.38-.43L.37-.29C.6.18.1.6-.4.33L-.45.2C-.05.22.24.04.24-.29Z");

/** @param {Context2D} context @param {Path2D} path @param {string} fill @param {string} line */
function fillAndStroke(context, path, fill, line) {
  Object.assign(context, { fillStyle: fill, strokeStyle: line, lineWidth: 0.07, lineJoin: "round" });
  context.fill(path);
  context.stroke(path);
}

/** @param {Context2D} context */
export function drawApple(context) {
  fillAndStroke(context, APPLE, "#f0443a", "#6e1512");
  fillAndStroke(context, LEAF, "#7ed957", "#2c6a22");
  drawPolyline(context, [0, -0.22, -0.05, -0.42], "#4a2a14", 0.07);
  drawCircle(context, -0.2, -0.06, 0.07, "#ffffffb0");
}

/** @param {Context2D} context */
export function drawBanana(context, color = "#ffdd3c") {
  fillAndStroke(context, BANANA, color, "#6b4a08");
  context.beginPath();
  context.moveTo(0.32, -0.12);
  context.quadraticCurveTo(0.26, 0.3, -0.22, 0.3);
  paintPath(context, null, "#6b4a0855", 0.04);
}
