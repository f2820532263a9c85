import { getElement } from "./dom.js";
import { getErrorMessage } from "./format.js";
import { createBoardRenderer } from "./panels/board.js";
import { renderCharts } from "./panels/charts.js";
import { createControlsRenderer } from "./panels/controls.js";
import { renderFileButtons } from "./panels/files.js";
import { showFailure } from "./panels/notices.js";
import { renderResults } from "./panels/results.js";
import { renderSeats } from "./panels/seats.js";
import { renderSummary } from "./panels/summary.js";
import { renderTranscript } from "./panels/transcript.js";
import { Playback } from "./playback.js";

const MAX_FRAME_SECONDS = 0.25;

/** Computes a RenderState from the playback time, and passes it to each panel. */
export class Viewer {
  /** @type {Match | null} */
  match = null;
  playback = new Playback();
  /** @type {MatchSource} */
  source = { url: null };
  /** The perspective that the user or a link selected. `seat` is the one in effect. @type {number | null} */
  requestedSeat = null;
  /** Called after the panels are rendered. @type {(state: RenderState) => void} */
  onRender = () => {};
  #renderBoard = createBoardRenderer();
  #renderControls = createControlsRenderer(this);
  #renderKeys = { board: "", panels: "" };

  constructor() {
    const resizeObserver = new ResizeObserver(() => this.redraw());
    for (const canvas of document.querySelectorAll("canvas")) resizeObserver.observe(canvas);
    let previousTime = performance.now();
    const animate = (/** @type {number} */ now) => {
      const seconds = Math.max(0, Math.min((now - previousTime) / 1000, MAX_FRAME_SECONDS));
      previousTime = now;
      if (this.match) this.playback.advance(this.match, seconds);
      this.draw();
      requestAnimationFrame(animate);
    };
    requestAnimationFrame(animate);
  }

  /** The slot whose perspective is rendered, or null for the full or public state. */
  get seat() {
    const { match, requestedSeat } = this;
    if (!match || match.isStateHidden) return null;
    return (
      match.seat ?? (requestedSeat !== null && requestedSeat < match.names.length ? requestedSeat : null)
    );
  }

  /** Render `match` from the current playback position. @param {Match} match @param {MatchSource} source */
  show(match, source) {
    this.match = match;
    this.source = source;
    renderFileButtons(match, source);
    document.body.dataset.view = "match";
    getElement("board-frame").style.setProperty(
      "--aspect-ratio",
      String(match.setup.board.cols / match.setup.board.rows),
    );
    this.redraw();
  }

  /** @param {string} title @param {string} cause */
  fail(title, cause) {
    this.match = null;
    this.source = { ...this.source, isLive: false };
    showFailure(title, cause);
  }

  /** @param {number | null} seat */
  setPerspective(seat) {
    const { match } = this;
    if (!match || match.seat !== null || match.isStateHidden || (seat ?? 0) >= match.names.length) return;
    this.requestedSeat = seat;
  }

  redraw() {
    this.#renderKeys = { board: "", panels: "" };
    this.draw();
  }

  /** Render the panels whose inputs have changed. */
  draw() {
    if (!this.match) return;
    const state = this.#getRenderState(this.match);
    const { playing, speed, loops } = this.playback;
    const settings = [this.match.version, this.seat, playing, speed, loops];
    const expected = { board: [state.time, ...settings].join(), panels: [state.tick, ...settings].join() };
    try {
      if (expected.panels !== this.#renderKeys.panels) {
        renderSummary(state);
        renderSeats(state, (seat) => this.setPerspective(seat));
        renderResults(state);
        renderTranscript(state, this.source);
        this.#renderControls(state);
        renderCharts(state);
        this.onRender(state);
      }
      if (expected.board !== this.#renderKeys.board) this.#renderBoard(state);
      this.#renderKeys = expected;
    } catch (error) {
      this.fail(
        "This match cannot be drawn",
        `Rendering failed at tick ${state.tick}: ${getErrorMessage(error)}.`,
      );
    }
  }

  /** @param {Match} match @returns {RenderState} */
  #getRenderState(match) {
    const { seat } = this;
    const time = match.clampTick(this.playback.time);
    const tick = Math.floor(time);
    const isFiltered = seat !== null && match.seat === null && !match.isStateHidden;
    const getScene = (/** @type {number} */ at) =>
      isFiltered ? match.game.filterScene(match.getScene(at), seat, match.setup.rules) : match.getScene(at);
    const isAnimating = this.playback.playing && time < match.lastTick;
    return { match, tick, time, isAnimating, seat, scene: getScene(tick), getScene };
  }
}
