// Draws the Fruit Market board.

import { drawCog, getCogPositions } from "../../graphics/cog.js";
import { drawApple, drawBanana } from "../../graphics/fruit.js";
import {
  DARK_COLOR,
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
import { drawPopup, drawTags, getFadeOpacity } from "../../graphics/tags.js";
import { getDistance } from "./scene.js";

/** @typedef {import("./scene.js").MarketScene} MarketScene */
/** @typedef {(Point | null)[]} Positions */

/** @type {Record<string, (context: Context2D) => void>} */
export const FRUIT_ICONS = { apple: drawApple, banana: drawBanana };
const OVERLAY_COLOR = "#0d1428";
const TRADE_TICKS = 18;
const MEAL_TICKS = 8;
/** Hunger or stamina below this value is shown as a warning. */
export const LOW_METER_LEVEL = 25;

/** @param {Setup["board"]} board @param {string} symbol @returns {Cell[]} */
function findCells({ terrain }, symbol) {
  return /** @type {string[]} */ (terrain).flatMap((row, y) =>
    [...row].flatMap((cell, x) => (cell === symbol ? [[x, y]] : [])),
  );
}

/** @type {Game<MarketScene>["drawBackground"]} */
export function drawBackground(context, { board }, zoom) {
  const { cols, rows, terrain } = board;
  const drawRing = (/** @type {number} */ inset, /** @type {number} */ corner, /** @type {string} */ fill) =>
    drawRect(context, (cols - 1) / 2, (rows - 1) / 2, cols - 2 * inset, rows - 2 * inset, corner, fill);
  drawRing(0, 0, "#24512f");
  drawRing(0.8, 0.4, "#74b354");
  drawRing(3.5, 0.6, "#e3c993");
  drawRing(6.5, 0.6, "#a9cf62");
  for (const [x, y] of findCells(board, ".")) {
    const depth = Math.min(x, cols - 1 - x, y, rows - 1 - y);
    const [dx, dy] = [x + 0.6 * sampleNoise(x, y) - 0.3, y + 0.6 * sampleNoise(y, x) - 0.3];
    if (depth >= 4 && depth <= 5)
      drawRect(context, x, y, 0.88, 0.88, 0.2, `rgb(150 110 50 / ${0.04 + 0.1 * sampleNoise(x, y)})`);
    else if (sampleNoise(x + 1, y) > 0.88) drawCircle(context, dx, dy, 0.05, "#ffe27a", "#ffffffcc", 0.05);
    else if (sampleNoise(x + 1, y) > 0.4)
      drawPolyline(context, [dx - 0.09, dy - 0.1, dx, dy + 0.05, dx + 0.09, dy - 0.12], "#2c6a2238", 0.05);
  }

  const water = findCells(board, "~");
  for (const [color, width] of /** @type {const} */ ([
    ["#f3e3b5", 1.14],
    ["#3e9fd6", 0.96],
    ["#55b6e6", 0.55],
  ])) {
    context.beginPath();
    for (const [x, y] of water) {
      for (const [dx, dy] of [
        [1, 0],
        [0, 1],
      ]) {
        context.moveTo(x, y);
        if (terrain[y + dy]?.[x + dx] === "~") context.lineTo(x + dx, y + dy);
      }
    }
    paintPath(context, null, color, width);
  }
  for (const [x, y] of findCells(board, "#")) {
    drawCircle(context, x, y, 0.52, sampleNoise(x, y) > 0.5 ? "#2b5f37" : "#285a34");
    drawCircle(context, x - 0.12 + 0.2 * sampleNoise(y, x), y - 0.14, 0.24, "#34703f");
  }
  for (const { fruit, cell } of board.trees)
    withTransform(context, cell[0], cell[1], 1, fruit === "apple" ? drawAppleTree : drawPalm);
  for (const [name, [x, y]] of Object.entries(board.stalls)) {
    withTransform(context, x, y, 1.15, drawStall);
    drawText(
      context,
      zoom > 1.3 ? name[0].toUpperCase() : name.toUpperCase(),
      x,
      y + 0.72,
      0.32 * zoom,
      "#5d3d17",
      {
        outline: "#f1dfb4",
      },
    );
  }
}

/** @param {Context2D} context */
function drawAppleTree(context) {
  drawShadow(context, 0.06, 0.42, 0.48);
  drawRect(context, 0, 0.3, 0.2, 0.36, 0.05, "#6b4423");
  const crown = [
    [-0.27, -0.02],
    [0.27, -0.02],
    [0, -0.27],
    [0, 0],
  ];
  for (const [x, y] of crown) drawCircle(context, x, y, 0.35, "#1d5530");
  for (const [x, y] of crown) drawCircle(context, x, y - 0.02, 0.3, "#2f8040");
  drawCircle(context, -0.1, -0.32, 0.15, "#46994f");
}

/** @param {Context2D} context */
function drawPalm(context) {
  drawShadow(context, 0.04, 0.44, 0.36);
  drawPolyline(context, [0.04, 0.42, 0.05, 0.1, 0, -0.2], "#8a5a2b", 0.15);
  for (const turn of [-3.5, -2.75, -1.95, -1.2, -0.4, 0.36]) {
    context.beginPath();
    context.ellipse(0.27 * Math.cos(turn), 0.25 * Math.sin(turn) - 0.18, 0.28, 0.11, turn, 0, 2 * Math.PI);
    paintPath(context, "#23935a", "#14603c", 0.04);
  }
}

/** @param {Context2D} context */
function drawStall(context) {
  drawShadow(context, 0, 0.38, 0.55);
  for (const x of [-0.38, 0.38]) drawPolyline(context, [x, -0.2, x, 0.3], "#6b4423", 0.07);
  drawRect(context, 0, 0.25, 0.9, 0.26, 0.04, "#b5793a", "#6b4423", 0.04);
  for (let stripe = -2; stripe <= 2; stripe++) {
    const color = stripe % 2 ? LIGHT_COLOR : "#8a4fd0";
    const x = stripe * 0.21;
    tracePath(context, [
      0.7 * (x - 0.105),
      -0.5,
      0.7 * (x + 0.105),
      -0.5,
      x + 0.105,
      -0.15,
      x - 0.105,
      -0.15,
    ]);
    paintPath(context, color);
    drawCircle(context, x, -0.15, 0.105, color);
  }
}

/** @type {Game<MarketScene>["drawScene"]} */
export function drawScene(context, state, zoom) {
  const { match, scene } = state;
  const positions = match.isStateHidden
    ? drawHiddenState(context, state, zoom)
    : drawVisibleState(context, state);
  positions.forEach((position, slot) => {
    if (!position) return;
    const status = scene.cogs[slot]?.status;
    const expression = status?.exhausted
      ? "exhausted"
      : status && status.hunger < LOW_METER_LEVEL
        ? "sad"
        : "happy";
    drawCog(context, position, match.game.colors[slot], {
      hasShadow: true,
      expression,
      size: match.isStateHidden ? 1.2 : 1.08,
    });
    if (status) drawMeters(context, position, status);
  });
  const tags = positions.flatMap((position, slot) => {
    if (!position) return [];
    const offer = scene.cogs[slot]?.offer;
    const parts = offer
      ? [String(offer.giveCount), FRUIT_ICONS[offer.give], `→${offer.wantCount}`, FRUIT_ICONS[offer.want]]
      : [];
    return [
      {
        ...position,
        slot,
        color: match.game.colors[slot],
        name: match.setup.aliases[slot],
        parts,
        faded: offer?.unfunded,
      },
    ];
  });
  drawMeals(context, state, positions, zoom);
  drawTrades(context, state, positions, zoom);
  drawTags(context, state, tags, zoom ** 0.8);
}

/** Draw the water, the ripe fruit, and an overlay outside the observer's view radius. @param {Context2D} context @param {RenderState<MarketScene>} state @returns {Positions} */
function drawVisibleState(context, state) {
  const { match, scene, time } = state;
  const { board, rules } = match.setup;
  const positions = getCogPositions(state, rules.move_cooldown);
  for (const [x, y] of findCells(board, "~").filter(([x, y]) => sampleNoise(x, y) > 0.55)) {
    const wave = Math.sin(time / 5 + 9 * sampleNoise(y, x));
    const [left, top] = [x - 0.2 + 0.08 * wave, y + 0.4 * sampleNoise(y, x) - 0.2];
    drawPolyline(
      context,
      [left, top, left + 0.13, top - 0.06, left + 0.26, top, left + 0.39, top - 0.06],
      `rgb(255 255 255 / ${0.4 + 0.25 * wave})`,
      0.045,
    );
  }
  const observer = scene.observer === null ? null : scene.cogs[scene.observer];
  scene.ripe.forEach((ripe, tree) => {
    const { fruit, cell } = board.trees[tree];
    const [x, y] = cell;
    if (!ripe || (observer && getDistance(observer, { x, y }) > rules.view_radius)) return;
    if (fruit === "apple")
      for (const [dx, dy] of [
        [-0.27, 0.02],
        [0.27, 0],
        [0, -0.3],
      ])
        withTransform(context, x + dx, y + dy, 0.36, drawApple);
    else for (const dx of [-0.13, 0.06]) withTransform(context, x + dx, y + 0.02 + dx / 2, 0.5, drawBanana);
  });
  const center = scene.observer === null ? null : positions[scene.observer];
  if (center) {
    const drawRadius = (/** @type {number} */ radius, /** @type {string} */ line) =>
      drawRect(context, center.x, center.y, 2 * radius + 1, 2 * radius + 1, 0.4, null, line, 0.06);
    context.beginPath();
    context.rect(-1, -1, board.cols + 1, board.rows + 1);
    const viewRadius = rules.view_radius + 0.5;
    context.roundRect(center.x - viewRadius, center.y - viewRadius, 2 * viewRadius, 2 * viewRadius, 0.4);
    context.fillStyle = `${OVERLAY_COLOR}a8`;
    context.fill("evenodd");
    context.setLineDash([0.2, 0.22]);
    drawRadius(rules.trade_radius, "#ffffffd0");
    context.setLineDash([]);
  }
  return positions;
}

/** Positions are hidden, so arrange the cogs in a circle on a dark overlay. @param {Context2D} context @param {RenderState<MarketScene>} state @param {number} zoom @returns {Positions} */
function drawHiddenState(context, { match, tick }, zoom) {
  const { board, aliases } = match.setup;
  const [x, y] = [(board.cols - 1) / 2, (board.rows - 1) / 2];
  drawRect(context, x, y, board.cols, board.rows, 0, `${OVERLAY_COLOR}dc`);
  const positions = aliases.map((_, slot) => {
    const angle = (2 * Math.PI * (slot + 0.5)) / aliases.length - Math.PI / 2;
    return {
      x: x + 0.4 * board.cols * Math.cos(angle),
      y: y + (0.4 - 0.05 * zoom) * board.rows * Math.sin(angle),
    };
  });
  // Translucent lines accumulate, so pairs that trade often have brighter ones.
  for (const { a, b } of match.getEventsUntil("trade", tick)) {
    drawPolyline(
      context,
      [positions[a].x, positions[a].y, positions[b].x, positions[b].y],
      "#ffc85738",
      0.09,
    );
  }
  drawText(
    context,
    "The floor is hidden until the match ends",
    x,
    y - 0.5 * zoom,
    0.8 * zoom ** 0.6,
    LIGHT_COLOR,
    {
      outline: OVERLAY_COLOR,
    },
  );
  drawText(context, "Only the trades are public", x, y + 0.5 * zoom, 0.55 * zoom ** 0.8, "#b6c0d4", {
    outline: OVERLAY_COLOR,
    weight: 400,
  });
  return positions;
}

/** Draw the hunger bar above the stamina bar. @param {Context2D} context @param {Point} position @param {import("./scene.js").CogStatus} status */
function drawMeters(context, { x, y }, { hunger, stamina }) {
  drawRect(context, x, y + 0.72, 1.02, 0.32, 0.08, DARK_COLOR);
  [hunger, stamina].forEach((value, row) => {
    const width = 0.0092 * value;
    const color = value < LOW_METER_LEVEL ? TONE_COLORS.bad : [TONE_COLORS.warn, TONE_COLORS.good][row];
    if (value > 0) drawRect(context, x - 0.46 + width / 2, y + 0.655 + 0.13 * row, width, 0.09, 0.03, color);
  });
}

/** @param {Context2D} context @param {RenderState<MarketScene>} state @param {Positions} positions @param {number} zoom */
function drawMeals(context, { match, time, seat }, positions, zoom) {
  for (const { event, age } of match.getRecentEvents(time, MEAL_TICKS)) {
    const position = positions[event.seat];
    if (!position || !match.canSee(seat, event.seat)) continue;
    context.globalAlpha = getFadeOpacity(age);
    if (event.k === "harvest") {
      const [x, y] = [event.x + (position.x - event.x) * age, event.y + (position.y - event.y) * age];
      withTransform(context, x, y - Math.sin(Math.PI * age) * 0.6, 0.55, FRUIT_ICONS[event.fr]);
    } else if (event.k === "eat") {
      const [size, color] = event.craved ? [0.55, TONE_COLORS.good] : [0.4, LIGHT_COLOR];
      drawText(
        context,
        `+${event.points}`,
        position.x + 0.9,
        position.y + 0.15 - 0.4 * age,
        size * zoom ** 0.6,
        color,
        {
          outline: DARK_COLOR,
        },
      );
    }
  }
  context.globalAlpha = 1;
}

/** Draw a banner for each recent trade, and animate its fruit between the two cogs. @param {Context2D} context @param {RenderState<MarketScene>} state @param {Positions} positions @param {number} zoom */
function drawTrades(context, { match, time }, positions, zoom) {
  const { aliases, board } = match.setup;
  const trades = match.getEventsUntil("trade", time);
  for (const { event, age } of match.getRecentEvents(time, TRADE_TICKS)) {
    if (event.k !== "trade") continue;
    // Banners rotate through the corners, where they cover neither each other nor the traders.
    const corner = trades.indexOf(event) % 4;
    const position = { x: board.cols * (corner % 2 ? 0.73 : 0.24), y: corner < 2 ? 0 : board.rows };
    const [left, right] = [`${aliases[event.a]} ${event.aGiveN}`, ` ⇄ ${aliases[event.b]} ${event.bGiveN}`];
    const parts = ["Trade: ", left, FRUIT_ICONS[event.aGive], right, FRUIT_ICONS[event.bGive]];
    drawPopup(context, match.setup, position, parts, TONE_COLORS.warn, age, 1.3 * zoom ** 0.6);

    const [a, b] = [positions[event.a], positions[event.b]];
    if (!a || !b) continue;
    context.globalAlpha = getFadeOpacity(age);
    drawPolyline(context, [a.x, a.y, b.x, b.y], "#ffe27acc", 0.14, [0.05, 0.25]);
    const progress = Math.min(1, 0.15 + age * 1.2);
    for (const [from, to, fruit, arcDirection] of /** @type {const} */ ([
      [a, b, event.aGive, -1],
      [b, a, event.bGive, 1],
    ])) {
      drawCircle(context, from.x, from.y, 0.75 + 0.4 * age, null, "#ffe27a", 0.1);
      const lift = arcDirection * 0.6 * Math.sin(Math.PI * progress);
      withTransform(
        context,
        from.x + (to.x - from.x) * progress,
        from.y + (to.y - from.y) * progress + lift,
        0.8,
        FRUIT_ICONS[fruit],
      );
    }
  }
  context.globalAlpha = 1;
}
