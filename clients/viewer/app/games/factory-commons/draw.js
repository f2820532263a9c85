// Draws the Factory Commons board.

import { drawCog, drawGear, getCogPositions } from "../../graphics/cog.js";
import { drawBanana } from "../../graphics/fruit.js";
import {
  DARK_COLOR,
  drawArc,
  drawCircle,
  drawPolyline,
  drawRect,
  drawShadow,
  drawText,
  LIGHT_COLOR,
  paintPath,
  sampleNoise,
  TONE_COLORS,
  tracePath,
  withTransform,
} from "../../graphics/shapes.js";
import { drawPopup, drawTags } from "../../graphics/tags.js";
import { CUBES, getBand, getBands, isOnAnyCell } from "./scene.js";

/** @typedef {import("./scene.js").FactoryScene} FactoryScene */

const CUBE_COLORS = ["#ff7ac0", "#4fd4f5"];
const PALETTE = {
  wall: "#1b2130",
  floorTile: "#394459",
  tile: "#3d495f",
  caption: "#a9b6cf",
  dark: "#232a3a",
  light: "#8794ad",
};
/** The banner of each event that acts on the machine. @type {Record<string, {verb: string, tone: Tone}>} */
const MACHINE_ACTIONS = {
  press: { verb: "presses", tone: "warn" },
  strip: { verb: "STRIPS", tone: "bad" },
  fix: { verb: "repairs", tone: "good" },
};
const EVENT_TICKS = 11;
/** A banana shows a countdown once this fraction of its lifetime remains. */
const ROT_WARNING_RATIO = 0.3;

/** Pink cubes have a dot and blue cubes a triangle, so that color is not the only cue. @param {number} color @returns {(context: Context2D) => void} */
export const createCubeIcon = (color) => (context) => {
  drawRect(context, 0, 0, 0.84, 0.84, 0.16, CUBE_COLORS[color], DARK_COLOR, 0.08);
  drawRect(context, 0, -0.27, 0.62, 0.12, 0.06, "#fff7");
  if (color === 0) drawCircle(context, 0, 0.06, 0.17, DARK_COLOR);
  else {
    tracePath(context, [0, -0.13, 0.21, 0.23, -0.21, 0.23]);
    paintPath(context, DARK_COLOR);
  }
};

/** @param {Setup["board"]} board */
function getMachineBounds({ machine: [left, top, right, bottom] }) {
  return { x: (left + right) / 2, y: (top + bottom) / 2, size: right - left + 1 };
}

/** @type {Game<FactoryScene>["drawBackground"]} */
export function drawBackground(context, { board }, zoom) {
  drawFloor(context, board);
  drawBeltsAndHoppers(context, board, zoom);
  drawStations(context, board, zoom);
}

/** @param {Context2D} context @param {Setup["board"]} board */
function drawFloor(context, board) {
  const { cols, rows } = board;
  const [midX, midY] = [(cols - 1) / 2, (rows - 1) / 2];
  drawRect(context, midX, midY, cols, rows, 0, PALETTE.wall);
  for (let y = 0; y < rows; y++) {
    for (let x = 0; x < cols; x++) {
      if (x === 0 || y === 0 || x === cols - 1 || y === rows - 1) {
        drawRect(context, x, y, 0.92, 0.92, 0.1, "#222a3c");
        if ((x + y) % 2) drawCircle(context, x, y, 0.07, "#39435a");
      } else {
        drawRect(context, x, y, 0.97, 0.97, 0.05, (x + y) % 2 ? PALETTE.floorTile : PALETTE.tile);
        if (x % 4 === 2 && (y === 5 || y === rows - 6) && x < cols / 2)
          for (const dy of [-0.18, 0, 0.18]) drawRect(context, x, y + dy, 0.55, 0.07, 0.03, "#2e3749");
      }
    }
  }
  context.setLineDash([0.4, 0.3]);
  drawRect(context, midX, midY, cols - 2.3, rows - 2.3, 0.2, null, "#ffc85730", 0.07);
  context.setLineDash([]);
  withTransform(context, 5.5, midY, 5, () => {
    drawGear(context, 0.2, "#ffffff08", "#ffffff05");
    drawCircle(context, 0, 0, 0.17, "#00000014");
  });
}

/** @param {Context2D} context @param {Setup["board"]} board @param {number} zoom */
function drawBeltsAndHoppers(context, board, zoom) {
  CUBES.forEach((name, color) => {
    const { mouth, tail, row } = board.belts[name];
    const inward = row < (board.rows - 1) / 2 ? 1 : -1;
    drawRect(
      context,
      (mouth[0] + tail[0]) / 2,
      row,
      tail[0] - mouth[0] + 1.15,
      1.04,
      0.3,
      "#141821",
      PALETTE.light,
      0.08,
    );
    drawRect(context, mouth[0] - 1.3, row, 1.7, 1.4, 0.2, PALETTE.dark, CUBE_COLORS[color], 0.09);
    withTransform(context, mouth[0] - 1.3, row, 0.75, createCubeIcon(color));
    drawCaption(context, zoom, `${name.toUpperCase()} BELT`, mouth[0] - 0.2, row + inward * 1.05, "left");

    const [x, y] = board.hoppers[name];
    tracePath(context, [
      x - 0.52,
      y - 0.46 * inward,
      x + 0.52,
      y - 0.46 * inward,
      x + 0.27,
      y + 0.6 * inward,
      x - 0.27,
      y + 0.6 * inward,
    ]);
    context.closePath();
    paintPath(context, PALETTE.dark, CUBE_COLORS[color], 0.09);
    withTransform(context, x, y - 0.06 * inward, 0.45, createCubeIcon(color));
    if (zoom < 1.3) drawCaption(context, zoom, "HOPPER", x - 0.75, y, "right");
  });
}

/** @param {Context2D} context @param {Setup["board"]} board @param {number} zoom */
function drawStations(context, board, zoom) {
  const machine = getMachineBounds(board);
  for (const [x, y] of board.console) {
    drawRect(context, x, y, 0.94, 0.94, 0.12, "#1f4a4f", "#56d6c9", 0.06);
    drawCircle(context, x, y, 0.2, "#56d6c955", "#56d6c9", 0.04);
  }
  for (const [x, y] of board.bay) {
    drawRect(context, x, y, 0.94, 0.94, 0.12, "#234a38", TONE_COLORS.good, 0.06);
    for (const [w, h] of [
      [0.5, 0.15],
      [0.15, 0.5],
    ])
      drawRect(context, x, y, w, h, 0.03, "#4ba577");
  }
  for (const [x, y] of board.chute)
    drawRect(context, x, y, 0.94, 0.94, 0.12, "#54461d", TONE_COLORS.warn, 0.06);
  context.setLineDash([0.12, 0.14]);
  for (const [x, y] of board.ring) drawRect(context, x, y, 0.84, 0.84, 0.12, "#0002", "#ffc85766", 0.04);
  context.setLineDash([]);
  const east = machine.x + machine.size / 2;
  drawCaption(context, zoom, "CONSOLE", east + 0.2, board.console[0][1], "left");
  drawCaption(context, zoom, "CHUTE", east + 1.15, board.chute[0][1], "left");
  drawCaption(context, zoom, "REPAIR", board.bay[0][0] - 0.7, machine.y, "right");
  if (zoom < 1.3)
    drawCaption(context, zoom, "OVERFLOW: OUT OF REACH", board.chute[0][0] + 1, board.chute[0][1] + 1.9);
  for (const dy of [-1.2, 1.2]) {
    drawPolyline(context, [east, machine.y + dy, board.cols - 1.4, machine.y + dy], "#00000022", 0.5);
    drawPolyline(context, [east, machine.y + dy, board.cols - 1.4, machine.y + dy], "#ffffff10", 0.2);
  }
}

/** @param {Context2D} context @param {number} zoom @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
function drawCaption(context, zoom, text, x, y, align = "center") {
  drawText(context, text, x, y, 0.36 * zoom, PALETTE.caption, { align });
}

/** @type {Game<FactoryScene>["drawScene"]} */
export function drawScene(context, state, zoom) {
  const { match, scene } = state;
  const recentEvents = match.getRecentEvents(state.time, EVENT_TICKS);
  const positions = /** @type {Point[]} */ (getCogPositions(state, match.setup.rules.move_cooldown));
  drawBelts(context, state);
  drawMachine(context, state, recentEvents, zoom);
  drawBananas(context, state, zoom);
  const scrap = getBand(scene, match.setup.rules).name === "SCRAP";
  scene.cogs.forEach(({ hand }, slot) => {
    drawCog(context, positions[slot], match.game.colors[slot], {
      hasShadow: true,
      expression: scrap ? "sad" : "happy",
    });
    if (hand >= 0)
      withTransform(context, positions[slot].x + 0.42, positions[slot].y + 0.3, 0.62, createCubeIcon(hand));
  });
  const orders = state.tick < 0 ? [] : match.orders[match.getTurnAt(state.tick)];
  const tags = positions.map((position, slot) => ({
    ...position,
    slot,
    color: match.game.colors[slot],
    name: match.setup.aliases[slot],
    parts: orders[slot] ? [String(orders[slot].order.job)] : [],
  }));
  const machine = getMachineBounds(match.setup.board);
  const withStations = { ...machine, size: machine.size + 1.6 };
  drawTags(context, state, tags, zoom * 0.85, [machine, withStations]);
  drawEvents(context, state, recentEvents, zoom);
}

/** @param {Context2D} context @param {RenderState<FactoryScene>} state */
function drawBelts(context, { match, scene, getScene, tick, time }) {
  const { board, rules } = match.setup;
  const travel = (Math.max(time, 0) / rules.belt_period) % 0.5;
  for (const { mouth, tail, row } of CUBES.map((name) => board.belts[name])) {
    for (let x = Math.max(mouth[0], 0) - 0.4 + travel; x < Math.min(tail[0], board.cols) + 0.35; x += 0.5) {
      drawPolyline(context, [x - 0.08, row - 0.3, x + 0.08, row, x - 0.08, row + 0.3], "#333c50", 0.07);
    }
  }
  const next = getScene(tick + 1).cubes;
  const hasCubeAt = (/** @type {Point[]} */ cubes, /** @type {number} */ x, /** @type {number} */ y) =>
    cubes.some((other) => isOnAnyCell(other, [[x, y]]));
  for (const { x, y, color } of scene.cubes) {
    // A cube is moving if its contiguous run of cubes extends one cell further east at the next tick.
    let ahead = x + 1;
    while (hasCubeAt(scene.cubes, ahead, y)) ahead++;
    const slide = hasCubeAt(next, ahead, y) && y === board.belts[CUBES[color]].row ? time - tick : 0;
    withTransform(context, x + slide, y, 0.74, createCubeIcon(color));
  }
}

/** @param {Context2D} context @param {RenderState<FactoryScene>} state @param {{event: GameEvent, age: number}[]} recentEvents @param {number} zoom */
function drawMachine(context, { match, scene, time }, recentEvents, zoom) {
  const { board, rules } = match.setup;
  const { x, y, size } = getMachineBounds(board);
  const band = getBand(scene, rules);
  const scrap = band.name === "SCRAP";
  const lastAction = recentEvents.findLast(({ event }) => Object.hasOwn(MACHINE_ACTIONS, event.k));
  const intensity = lastAction ? 1 - lastAction.age : 0;
  const shake = lastAction?.event.k === "strip" ? Math.sin(time * 9) * 0.07 * intensity : 0;

  withTransform(context, x + shake, y, size / 5, () => {
    drawRect(context, 0.08, 0.12, 5, 5, 0.4, "#0005");
    drawRect(context, 0, 0, 4.9, 4.9, 0.4, scrap ? "#5b4640" : "#6d7c9a", DARK_COLOR, 0.08);
    drawRect(context, 0, 0, 4.45, 4.45, 0.28, "#1a202e", scrap ? "#7a5a4c" : "#a3b1cc", 0.05);
    for (const [dx, dy] of [
      [-1, -1],
      [1, -1],
      [-1, 1],
      [1, 1],
    ])
      drawCircle(context, 2.28 * dx, 2.28 * dy, 0.07, DARK_COLOR);
    for (const side of [-1, 1]) {
      withTransform(context, 1.8 * side, -1.8, 0.66, () => {
        drawGear(
          context,
          scene.cooldown ? side * time * 0.3 : 0,
          scene.cooldown ? TONE_COLORS.warn : "#46526b",
          DARK_COLOR,
        );
        drawCircle(context, 0, 0, 0.14, DARK_COLOR);
      });
    }
    withTransform(context, 0, -0.35, 1, () => drawDial(context, scene, rules, zoom));
    drawRect(context, 0, 0.95, 2.5, 0.62, 0.14, TONE_COLORS[band.tone]);
    drawText(context, band.name, 0, 0.95, 0.45, DARK_COLOR);
    scene.stocks.forEach((stock, color) => {
      const center = color ? 1.08 : -1.08;
      drawRect(context, center, 1.74, 1.95, 0.6, 0.14, "#2b3447");
      const full = 1.95 * Math.min(1, stock / rules.hopper_cap);
      if (full > 0)
        drawRect(context, center - (1.95 - full) / 2, 1.74, full, 0.6, 0.14, `${CUBE_COLORS[color]}55`);
      withTransform(context, center - 0.62, 1.74, 0.48, createCubeIcon(color));
      drawText(context, `${stock} / ${rules.hopper_cap}`, center + 0.27, 1.74, 0.38, LIGHT_COLOR);
    });
    // Draw one crack for each sixth of the cap that is lost.
    for (let crack = 0; crack < Math.min(6, (100 - scene.cap) / 17); crack++) {
      const [side, top] = [crack % 2 ? -1 : 1, -1.3 + crack * 0.45];
      drawPolyline(
        context,
        [2.45, 2.15, 2.05, 1.8].flatMap((dx, step) => [side * dx, top + 0.5 * sampleNoise(crack, step)]),
        "#05070b",
        0.09,
      );
    }
    if (lastAction) {
      context.globalAlpha = intensity;
      drawRect(
        context,
        0,
        0,
        4.9,
        4.9,
        0.4,
        null,
        TONE_COLORS[MACHINE_ACTIONS[lastAction.event.k].tone],
        0.2,
      );
    }
  });

  for (let puff = 0; band.tone === "bad" && puff < 6; puff++) {
    const rise = (Math.max(time, 0) / 30 + puff / 6) % 1;
    context.globalAlpha = 0.5 * (1 - rise);
    drawCircle(
      context,
      x + size / 2 + rise * (0.6 + sampleNoise(puff, 1)),
      y - 0.8 - 3 * rise,
      0.25 + 0.55 * rise,
      "#aab0bd",
    );
  }
  context.globalAlpha = 1;
}

/** Integrity fills the arc; the part above the cap is struck out. @param {Context2D} context @param {FactoryScene} scene @param {Rules} rules @param {number} zoom */
function drawDial(context, scene, rules, zoom) {
  const toAngle = (/** @type {number} */ value) =>
    Math.PI * (0.86 + (1.28 * Math.max(0, Math.min(value, 100))) / 100);
  const drawNotch = (
    /** @type {number} */ value,
    /** @type {number} */ halfLength,
    /** @type {string} */ color,
    /** @type {number} */ width,
  ) =>
    drawPolyline(
      context,
      [1.45 - halfLength, 1.45 + halfLength].flatMap((r) => [
        r * Math.cos(toAngle(value)),
        r * Math.sin(toAngle(value)),
      ]),
      color,
      width,
    );
  drawArc(context, 0, 0, 1.45, toAngle(0), toAngle(scene.cap), "#39435a", 0.4);
  drawArc(
    context,
    0,
    0,
    1.45,
    toAngle(0),
    toAngle(scene.integrity),
    TONE_COLORS[getBand(scene, rules).tone],
    0.4,
  );
  for (let lost = 100; lost > Math.max(scene.cap, 0); lost -= 3) drawNotch(lost, 0.15, "#a8423e", 0.05);
  for (const { from } of getBands(rules)) drawNotch(from, 0.2, "#1a202e", 0.05);
  drawNotch(scene.cap, 0.27, LIGHT_COLOR, 0.09);
  if (zoom < 1.3) drawText(context, "INTEGRITY", 0, -0.68, 0.22, PALETTE.caption);
  drawText(context, String(scene.integrity), 0, -0.05, 1.1, LIGHT_COLOR);
  drawText(
    context,
    `cap ${scene.cap}`,
    0,
    0.68,
    zoom < 1.3 ? 0.34 : 0.5,
    scene.cap < 100 ? TONE_COLORS.bad : PALETTE.caption,
  );
}

/** Draw one stack per cell, with a countdown if its oldest banana is about to rot. @param {Context2D} context @param {RenderState<FactoryScene>} state @param {number} zoom */
function drawBananas(context, { match, scene }, zoom) {
  const { board, rules } = match.setup;
  const warningTicks = ROT_WARNING_RATIO * rules.banana_lifetime;
  for (const [x, y] of [...board.chute, ...board.ring]) {
    const stack = scene.bananas.filter((fruit) => isOnAnyCell(fruit, [[x, y]]));
    if (!stack.length) continue;
    drawShadow(context, x, y + 0.3, 0.35);
    stack.slice(0, 3).forEach(({ ticksLeft }, index, shown) => {
      const offset = index - (shown.length - 1) / 2;
      withTransform(context, x + 0.16 * offset, y + 0.13 * offset, 0.68, () =>
        drawBanana(context, ticksLeft < warningTicks ? "#b07d32" : undefined),
      );
    });
    if (stack.length > 3)
      drawText(context, `×${stack.length}`, x - 0.2, y - 0.25, 0.34 * zoom, LIGHT_COLOR, {
        outline: DARK_COLOR,
      });
    const { ticksLeft } = stack[0];
    if (ticksLeft >= warningTicks) continue;
    drawCircle(context, x + 0.24, y + 0.3, 0.33, DARK_COLOR);
    drawArc(
      context,
      x + 0.24,
      y + 0.3,
      0.31,
      -Math.PI / 2,
      Math.PI * ((2 * ticksLeft) / warningTicks - 0.5),
      TONE_COLORS.bad,
      0.07,
    );
    drawText(context, String(ticksLeft), x + 0.24, y + 0.3, 0.35, LIGHT_COLOR);
  }
}

/** @param {Context2D} context @param {RenderState<FactoryScene>} state @param {{event: GameEvent, age: number}[]} recentEvents @param {number} zoom */
function drawEvents(context, { match }, recentEvents, zoom) {
  const { setup } = match;
  const machine = getMachineBounds(setup.board);
  const banner = { x: machine.x, y: 0 };
  const lastAction = recentEvents.findLast(({ event }) => Object.hasOwn(MACHINE_ACTIONS, event.k));
  for (const { event, age } of recentEvents) {
    const showPopup = (
      /** @type {import("../../graphics/tags.js").LabelPart[]} */ parts,
      /** @type {Tone} */ tone,
    ) =>
      drawPopup(context, setup, { x: event.x, y: event.y + 1.3 }, parts, TONE_COLORS[tone], age, 0.85 * zoom);
    if (event.k === "eat") showPopup([`+${event.n}`, drawBanana], "good");
    else if (event.k === "rot") showPopup(["rotted"], "bad");
    else if (event.k === "misfeed") showPopup(["hopper full"], "warn");
  }
  if (!lastAction) return;
  const { event, age } = lastAction;
  const { verb, tone } = MACHINE_ACTIONS[event.k];
  const gain = event.yield ? [` +${event.yield}`, drawBanana] : [];
  drawPopup(
    context,
    setup,
    banner,
    [`${setup.aliases[event.seat]} ${verb}`, ...gain],
    TONE_COLORS[tone],
    age,
    1.35 * zoom ** 0.6,
  );
}
