import { getContext, getElement, resizeCanvas, setText } from "../dom.js";
import { drawCircle, drawPolyline, drawText } from "../graphics/shapes.js";
import { getScores } from "./seats.js";

const MAX_SAMPLES = 240;
const MARGIN = { left: 30, right: 74, top: 10, bottom: 18 };
const LABEL_HEIGHT = 12;
const NUMBER_WIDTH = 20;
const MUTED_COLOR = "#98a3b8";
const DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3]];

/** Render the score chart and the game's own chart up to the current tick. @param {RenderState} state */
export function renderCharts(state) {
  const { game, setup } = state.match;
  const lines = setup.aliases.map((alias, slot) => ({
    label: alias,
    color: game.colors[slot],
    dash: DASHES[slot % DASHES.length],
  }));
  const getValues = (/** @type {number} */ tick) => (state.match.isStateHidden ? [] : getScores(state, tick));
  drawChart("scores", state, {
    title: "Scores",
    lines,
    getValues,
    minAxisTop: 10,
    emptyText: "Revealed when the match ends",
  });
  drawChart("trend", state, game.getChart(state));
}

/** @param {string} id @param {RenderState} state @param {Chart} chart */
function drawChart(id, { match, tick }, chart) {
  const canvas = /** @type {HTMLCanvasElement} */ (getElement(id));
  setText(getElement(`${id}-title`), chart.title);
  canvas.ariaLabel = `${chart.title}, by ${match.game.turnName}`;
  if (!canvas.clientWidth) return;
  resizeCanvas(canvas);
  // Charts scale with the root font size, which is larger on large screens.
  const scale = Number.parseFloat(getComputedStyle(canvas).fontSize) / 14;
  const [width, height] = [canvas.clientWidth / scale, canvas.clientHeight / scale];
  const context = getContext(canvas);
  context.setTransform(scale * devicePixelRatio, 0, 0, scale * devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);

  const tickCount = Math.max(match.finalTick, 0) + 1;
  /** @type {number[]} */
  const ticks = [];
  for (let at = match.firstTick; at < tick; at += Math.ceil(tickCount / MAX_SAMPLES)) ticks.push(at);
  ticks.push(tick);
  const samples = ticks.map(chart.getValues);
  const definedValues = samples.flat().filter((value) => value !== undefined);
  if (!definedValues.length)
    return drawText(context, chart.emptyText, width / 2, height / 2, 13, MUTED_COLOR, { weight: 400 });

  const top = Math.ceil(Math.max(chart.minAxisTop, ...definedValues) / chart.minAxisTop) * chart.minAxisTop;
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = (/** @type {number} */ at) => MARGIN.left + ((at + 1) / tickCount) * (right - MARGIN.left);
  const y = (/** @type {number} */ value) => bottom - (value / top) * (bottom - MARGIN.top);

  for (const value of [0, top / 2, top]) {
    drawPolyline(context, [MARGIN.left, y(value), right, y(value)], "#2b3344", 1);
    drawText(context, String(value), MARGIN.left - 6, y(value), 10, MUTED_COLOR, {
      align: "right",
      weight: 400,
    });
  }
  const turns = Math.ceil(tickCount / match.ticksPerTurn);
  const labelCount = Math.max(1, Math.min(8, Math.floor((right - MARGIN.left) / NUMBER_WIDTH)));
  for (let turn = 1; turn <= turns; turn += Math.ceil(turns / labelCount)) {
    drawText(context, String(turn), x(match.getTurnStart(turn + 0.5)), height - 7, 10, MUTED_COLOR, {
      weight: 400,
    });
  }
  drawText(context, match.game.turnName, right + 8, height - 7, 10, MUTED_COLOR, {
    align: "left",
    weight: 400,
  });

  const endLabels = chart.lines.flatMap((line, index) => {
    const points = samples.flatMap(({ [index]: value }, at) =>
      value === undefined ? [] : [x(ticks[at]), y(value)],
    );
    const latest = samples[samples.length - 1][index];
    if (latest === undefined) return [];
    drawPolyline(context, points, line.color, 2, line.dash);
    drawCircle(context, x(tick), y(latest), 3, line.color);
    return [{ ...line, y: y(latest) }];
  });
  for (const endLabel of separateLabels(endLabels, bottom - 4)) {
    drawText(context, endLabel.label, x(tick) + 8, endLabel.y, 11, endLabel.color, {
      align: "left",
      outline: "#1a202c",
    });
  }
}

/** Adjust the `y` of `endLabels` so that none overlap. @template {{y: number}} T @param {T[]} endLabels @param {number} bottom */
function separateLabels(endLabels, bottom) {
  endLabels.sort((a, b) => a.y - b.y);
  endLabels.forEach((endLabel, index) => {
    const lowest = bottom - (endLabels.length - 1 - index) * LABEL_HEIGHT;
    endLabel.y = Math.max(Math.min(endLabel.y, lowest), index ? endLabels[index - 1].y + LABEL_HEIGHT : 6);
  });
  return endLabels;
}
