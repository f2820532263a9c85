// Text on the board: name tags beside cogs, and popups that rise and fade.

import {
  DARK_COLOR,
  drawPolyline,
  drawRect,
  drawText,
  LIGHT_COLOR,
  measureText,
  withTransform,
} from "./shapes.js";

/** @typedef {string | ((context: Context2D) => void)} LabelPart Text, or an icon in a unit square. */
/** @typedef {Point & {slot: number, color: string, name: string, parts: LabelPart[], faded?: boolean}} Tag */

const FONT_SIZE = 0.44;
const HEIGHT = 0.66;
const ICON_SIZE = 0.5;
const PADDING = 0.15;
/** Candidate tag positions in order of preference, as [side of the cog, rows up or down]. */
const TAG_ANCHORS = [0, 1, 2, 3].flatMap((n) => [
  [0, -n - 1],
  [0, n + 1],
  [1, -n],
  [-1, -n],
  [1, n + 1],
  [-1, n + 1],
]);

/** Each slot's tag offset in the previous animation frame, for easing to a new anchor. @type {Point[]} */
const offsets = [];

/** @param {Context2D} context @param {LabelPart} part */
function measurePart(context, part) {
  return typeof part === "string" ? measureText(context, part, FONT_SIZE) : ICON_SIZE + 0.06;
}

/** @param {Context2D} context @param {LabelPart[]} parts */
function measureRow(context, parts) {
  return parts.length ? parts.reduce((sum, part) => sum + measurePart(context, part), 2 * PADDING) : 0;
}

/** @param {Context2D} context @param {LabelPart[]} parts @param {number} left @param {string} color */
function drawRow(context, parts, left, color) {
  let x = left + PADDING;
  for (const part of parts) {
    const width = measurePart(context, part);
    if (typeof part === "string") drawText(context, part, x + width / 2, 0, FONT_SIZE, color);
    else withTransform(context, x + width / 2, 0, ICON_SIZE, part);
    x += width;
  }
}

/** Return the opacity at `age`, which runs from 0 to 1. @param {number} age */
export function getFadeOpacity(age) {
  return Math.min(1, 3 * (1 - age));
}

/** Clamp `center` so that an object of `size` fits on an axis of `cells`. @param {number} center @param {number} size @param {number} cells */
function clampToBoard(center, size, cells) {
  return Math.max(size / 2 - 0.45, Math.min(center, cells - 0.55 - size / 2));
}

/**
 * Draw `tags`, each at the anchor that least overlaps other tags, cogs and `landmarks`.
 * @param {Context2D} context @param {RenderState} state @param {Tag[]} tags @param {number} zoom
 * @param {(Point & {size: number})[]} landmarks Other areas to keep uncovered.
 */
export function drawTags(context, { match, isAnimating, seat }, tags, zoom, landmarks = []) {
  const { cols, rows } = match.setup.board;
  const height = HEIGHT * zoom;
  /** Overlapping a tag costs more than overlapping a cog. */
  const obstacles = tags.map(({ x, y }) => ({ x, y: y + 0.1, width: 0.8, height: 0.9, cost: 9 }));
  for (const { x, y, size } of landmarks) obstacles.push({ x, y, width: size, height: size, cost: 9 });
  const placed = tags.map((tag) => {
    const name = [tag.slot === match.seat ? "You" : zoom > 1.3 ? tag.name.slice(0, 1) : tag.name];
    const width = (measureRow(context, name) + measureRow(context, tag.parts)) * zoom;
    const previousOffset = isAnimating ? offsets[tag.slot] : undefined;
    const candidates = TAG_ANCHORS.map(([side, level], rank) => {
      const clearance = side || !level ? 0 : level > 0 ? 0.95 - height / 2 : height / 2 - 0.58;
      const x = clampToBoard(tag.x + side * (width / 2 + 0.7), width, cols);
      const y = clampToBoard(tag.y + level * (height + 0.04) + clearance, height, rows);
      const overlapped = obstacles.filter(
        (other) =>
          2 * Math.abs(other.x - x) < other.width + width &&
          2 * Math.abs(other.y - y) < other.height + height,
      );
      const isUnmoved =
        previousOffset && Math.hypot(x - tag.x - previousOffset.x, y - tag.y - previousOffset.y) < height / 2;
      return { x, y, cost: overlapped.reduce((sum, { cost }) => sum + cost, isUnmoved ? rank / 8 : rank) };
    });
    const best = candidates.reduce((a, b) => (b.cost < a.cost ? b : a));
    obstacles.push({ ...best, width, height, cost: 30 });
    const easeOffset = (/** @type {"x" | "y"} */ axis) =>
      previousOffset ? 0.75 * previousOffset[axis] + 0.25 * (best[axis] - tag[axis]) : best[axis] - tag[axis];
    const offset = { x: easeOffset("x"), y: easeOffset("y") };
    offsets[tag.slot] = offset;
    return { tag, name, x: tag.x + offset.x, y: tag.y + offset.y, width: width / zoom };
  });

  for (const { tag, x, y, width } of placed) {
    const halfLength = (width * zoom) / 2 - 0.2;
    const end = Math.max(x - halfLength, Math.min(tag.x, x + halfLength));
    const edgeRatio = 0.5 / Math.max(0.5, Math.hypot(end - tag.x, y - tag.y));
    const leader = [tag.x + (end - tag.x) * edgeRatio, tag.y + (y - tag.y) * edgeRatio, end, y];
    drawPolyline(context, leader, DARK_COLOR, 0.13);
    drawPolyline(context, leader, tag.color, 0.06);
  }
  for (const { tag, name, x, y, width } of placed) {
    withTransform(context, x, y, zoom, () => {
      const nameWidth = measureRow(context, name);
      if (tag.slot === seat) drawRect(context, 0, 0, width + 0.16, HEIGHT + 0.16, 0.28, "#fff");
      drawRect(context, 0, 0, width, HEIGHT, 0.2, tag.faded ? "#b9bec9" : LIGHT_COLOR, DARK_COLOR);
      drawRect(context, (nameWidth - width) / 2, 0, nameWidth, HEIGHT, 0.2, tag.color, DARK_COLOR);
      drawRow(context, name, -width / 2, DARK_COLOR);
      drawRow(context, tag.parts, nameWidth - width / 2, DARK_COLOR);
      if (tag.faded)
        drawPolyline(
          context,
          [nameWidth - width / 2 + 0.12, 0.14, width / 2 - 0.12, -0.14],
          "#151923b0",
          0.05,
        );
    });
  }
}

/**
 * @param {Context2D} context @param {Setup} setup @param {Point} from @param {LabelPart[]} parts @param {string} color
 * @param {number} age From 0 to 1. @param {number} size
 */
export function drawPopup(context, { board }, from, parts, color, age, size) {
  const width = measureRow(context, parts);
  const x = clampToBoard(from.x, width * size, board.cols);
  withTransform(context, x, clampToBoard(from.y - 0.6 * age, HEIGHT * size, board.rows), size, () => {
    context.globalAlpha = getFadeOpacity(age);
    drawRect(context, 0, 0, width, HEIGHT, HEIGHT / 2, DARK_COLOR, color, 0.045);
    drawRow(context, parts, -width / 2, color);
  });
}
