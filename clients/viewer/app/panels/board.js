import { getContext, getElement, resizeCanvas } from "../dom.js";

/** Labels are enlarged when a cell is narrower than this many CSS pixels. */
const MIN_READABLE_CELL_PIXELS = 24;

/** Return the board's render function. The background canvas is redrawn only on a resize. */
export function createBoardRenderer() {
  const canvas = /** @type {HTMLCanvasElement} */ (getElement("board"));
  const background = /** @type {HTMLCanvasElement} */ (getElement("background"));
  /** @type {Setup | undefined} */
  let backgroundSetup;

  return (/** @type {RenderState} */ state) => {
    const { game, setup } = state.match;
    const zoom = Math.max(
      1,
      (MIN_READABLE_CELL_PIXELS * setup.board.cols) / Math.max(canvas.clientWidth, 300),
    );
    resizeCanvas(canvas);
    if (resizeCanvas(background) || backgroundSetup !== setup)
      game.drawBackground(clearCanvas(background, setup), setup, zoom);
    backgroundSetup = setup;
    game.drawScene(clearCanvas(canvas, setup), state, zoom);
  };
}

/** Clear `canvas`, and return a context in which a cell is one unit and integers are cell centers. @param {HTMLCanvasElement} canvas @param {Setup} setup */
function clearCanvas(canvas, { board }) {
  const context = getContext(canvas);
  const [width, height] = [canvas.width / board.cols, canvas.height / board.rows];
  context.setTransform(width, 0, 0, height, width / 2, height / 2);
  context.clearRect(-0.5, -0.5, board.cols, board.rows);
  context.globalAlpha = 1;
  return context;
}
