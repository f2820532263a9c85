// Connects the seat's state machine to its socket, its form and the viewer.

import { Match } from "../match.js";
import { showStatus } from "../panels/notices.js";
import { OrderPanel } from "../panels/order.js";
import { createSeatState, getPhase, transition } from "../seat-state.js";
import { getSocketUrl, getUrlParameter } from "../urls.js";
import { fetchMatchReplay, openSocket } from "./socket.js";
import { showFinalReplay } from "./spectator.js";

const SUBPROTOCOL = "cogmatch.v1";
const ACKNOWLEDGEMENT_TIMEOUT_MS = 4000;

/** @param {import("../viewer.js").Viewer} viewer */
export function playSeat(viewer) {
  const clientId = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const storageKey = `cogmatch.order:${location.pathname}:${getUrlParameter("slot")}`;
  const panel = new OrderPanel((order) => dispatch({ type: "submit", order }));
  let state = createSeatState(loadSubmission(storageKey));
  /** @type {Match | null} */
  let match = null;
  /** The latest message of each of these types. @type {{welcome?: any, turn?: any}} */
  const received = {};
  let acknowledgementTimer = 0;
  viewer.playback.speed = 2;
  viewer.source = { url: null, isLive: true };

  /** @param {SeatEvent} event */
  function dispatch(event) {
    const previous = state;
    const result = transition(state, event, performance.now());
    state = result.state;
    // Store the order before sending it. A replaced tab leaves the stored order to the tab that took over.
    if (JSON.stringify(state.submission) !== JSON.stringify(previous.submission) && event.type !== "replaced")
      storeSubmission(storageKey, state.submission);
    if (getPhase(state) !== "sending") clearTimeout(acknowledgementTimer);
    if (result.message) {
      socket.send(result.message);
      acknowledgementTimer = setTimeout(socket.reconnect, ACKNOWLEDGEMENT_TIMEOUT_MS);
    }
    panel.render(state, match);
  }

  function createMatch() {
    const { aliases, rules, board, game, variant, turns, opening, slot } = received.welcome;
    match = new Match(
      { aliases, rules, board, game, variant, turns },
      { names: aliases, opening, seat: slot },
    );
    viewer.requestedSeat = slot;
    viewer.show(match, { url: null, isLive: true });
    return match;
  }

  /**
   * Record `turn` from the `message` that followed it, and start its playback.
   * @param {Match} match @param {number} turn @param {any} message @param {PlayedOrder | null} played This seat's order.
   */
  function recordTurn(match, turn, { view, frames = [] }, played) {
    match.views[turn] = view;
    match.version++; // The seat cards show counters from the view.
    if (!frames.length || match.orders[turn]) return;
    const { events, orders } = match.game.inferTurn(match, view, turn, frames);
    if (played) orders[received.welcome.slot] = played;
    match.addTurn(turn, { frames, events, orders });
    Object.assign(viewer.playback, { time: match.getTurnStart(turn) - 1, playing: true });
  }

  /** @param {SeatStatus} status */
  function handleStatus(status) {
    const previous = state.status;
    const isOtherMatch = previous && (previous.match_id !== status.match_id || previous.turn > status.turn);
    const current = match && !isOtherMatch ? match : createMatch();
    if (received.turn?.turn === status.turn)
      recordTurn(current, status.turn - 1, received.turn, status.last_played);
    received.turn = null;
    showStatus(`You are ${received.welcome.alias}`, "good");
    dispatch(status);
  }

  /** @param {any} message */
  function handleEnd(message) {
    const current = match ?? createMatch();
    const { turns } = message.results;
    const { status } = state;
    recordTurn(
      current,
      turns,
      message,
      status?.turn === turns && !status?.is_open ? (status?.last_played ?? null) : null,
    );
    current.finish(message.results);
    viewer.show(current, { url: null });
    showStatus("Finished");
    dispatch({ type: "finished" });
    // The replay is public now. If the server has already stopped, the seat's own record stays.
    fetchMatchReplay().then((response) => {
      if (response?.status === 200 && viewer.match === current) showFinalReplay(viewer, response.text);
    });
  }

  const socket = openSocket(viewer, {
    getUrl(isAutomatic) {
      const url = new URL(getSocketUrl("player"));
      if (getUrlParameter("address")) return url.href; // That URL is complete, and may be signed.
      url.searchParams.set("client", clientId);
      if (isAutomatic) url.searchParams.set("resume", "1");
      return url.href;
    },
    protocols: [SUBPROTOCOL],
    subscription: { type: "subscribe" },
    rejectionHint: "The slot or token in this link is wrong, or a proxy blocks WebSockets.",
    lastType: "end",
    onDisconnect: (type) => dispatch({ type }),
    onReplay(json) {
      dispatch({ type: "finished" });
      showFinalReplay(viewer, json);
    },
    onMessage(message) {
      if (message.type === "welcome") Object.assign(received, { welcome: message, turn: null });
      else if (message.type === "turn") received.turn = message;
      else if (message.type === "status") handleStatus(message);
      else if (message.type === "error") dispatch(message);
      else if (message.type === "end") handleEnd(message);
    },
  });
}

/** @param {string} key @returns {Submission | null} */
function loadSubmission(key) {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/** Persist `submission`, so that it survives a reload during an outage. @param {string} key @param {Submission | null} submission */
function storeSubmission(key, submission) {
  try {
    if (submission) localStorage.setItem(key, JSON.stringify(submission));
    else localStorage.removeItem(key);
  } catch {
    // Storage is unavailable in a sandboxed iframe. The page then remembers the order only while it is open.
  }
}
