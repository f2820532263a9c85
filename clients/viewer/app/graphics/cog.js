// Draws cogs, and interpolates their positions.

import {
  DARK_COLOR,
  drawCircle,
  drawPolyline,
  drawShadow,
  paintPath,
  tracePath,
  withTransform,
} from "./shapes.js";

const TOOTH_COUNT = 8;
const TOOTH_OUTLINE = [
  [-0.3, 0.39],
  [-0.18, 0.5],
  [0.18, 0.5],
  [0.3, 0.39],
];

/** Draw a gear of diameter 1. @param {Context2D} context @param {number} angle @param {string} fill @param {string} strokeColor */
export function drawGear(context, angle, fill, strokeColor) {
  const points = [];
  for (let tooth = 0; tooth < TOOTH_COUNT; tooth++) {
    for (const [offset, radius] of TOOTH_OUTLINE) {
      const direction = angle + ((tooth + offset) * 2 * Math.PI) / TOOTH_COUNT;
      points.push(radius * Math.cos(direction), radius * Math.sin(direction));
    }
  }
  tracePath(context, points);
  context.closePath();
  paintPath(context, fill, strokeColor, 0.06);
}

/**
 * Draw a cog. Its rotation follows its position, and its eyes follow (dx, dy).
 * @param {Context2D} context @param {Point & {dx?: number, dy?: number}} position @param {string} color
 * @param {{size?: number, expression?: "happy" | "sad" | "exhausted", hasShadow?: boolean}} look
 */
export function drawCog(
  context,
  { x, y, dx = 0, dy = 0 },
  color,
  { size = 1.12, expression = "happy", hasShadow = false },
) {
  withTransform(context, x, y, size, () => {
    if (hasShadow) drawShadow(context, 0, 0.44, 0.44);
    drawGear(context, (x + y) * 1.1, color, DARK_COLOR);
    drawCircle(context, 0, 0, 0.31, "#ffffff45");
    for (const side of [-0.135, 0.135]) {
      if (expression === "exhausted")
        drawPolyline(context, [side - 0.07, -0.04, side + 0.07, -0.04], DARK_COLOR, 0.055);
      else {
        drawCircle(context, side, -0.06, 0.115, "#fff", DARK_COLOR, 0.03);
        drawCircle(context, side + 0.045 * Math.sign(dx), -0.05 + 0.045 * Math.sign(dy), 0.058, DARK_COLOR);
      }
    }
    context.beginPath();
    context.moveTo(-0.1, expression === "happy" ? 0.14 : 0.2);
    context.quadraticCurveTo(
      0,
      expression === "happy" ? 0.25 : 0.1,
      0.1,
      expression === "happy" ? 0.14 : 0.2,
    );
    paintPath(context, null, DARK_COLOR, 0.045);
  });
}

/**
 * Return each visible cog's position. During playback a step is interpolated over `ticksPerStep`
 * ticks. When paused, positions are exact cells.
 * @param {RenderState} state @param {number} ticksPerStep
 */
export function getCogPositions({ tick, time, isAnimating, scene, getScene }, ticksPerStep) {
  const width = isAnimating ? Math.max(1, Math.min(ticksPerStep, 8)) : 1;
  /** @type {Scene[]} */
  const scenes = Array.from({ length: width + 1 }, (_, index) =>
    getScene(tick + index - Math.floor(width / 2)),
  );
  return /** @type {Scene} */ (scene).cogs.map((cog, slot) => {
    if (!cog) return null;
    const cells = scenes.map(({ cogs }) => cogs[slot] ?? cog);
    const [dx, dy] = [cells[width].x - cells[0].x, cells[width].y - cells[0].y];
    const getMean = (/** @type {"x" | "y"} */ axis) =>
      cells.slice(0, width).reduce((sum, cell) => sum + cell[axis], 0) / width;
    return {
      x: getMean("x") + (dx * (time - tick)) / width,
      y: getMean("y") + (dy * (time - tick)) / width,
      dx,
      dy,
    };
  });
}
