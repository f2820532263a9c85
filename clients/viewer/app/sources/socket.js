// A WebSocket that reconnects, and shows why it is disconnected.

import { getErrorMessage } from "../format.js";
import { showNotice, showStatus } from "../panels/notices.js";
import { getMatchReplayUrl } from "../urls.js";

const RETRY_DELAYS_SECONDS = [0.25, 0.5, 1, ...Array(150).fill(2)];
/** A connection is dead after this much silence: for a handshake, plus 1 s per failure, up to the maximum. */
const MIN_SILENCE_SECONDS = 4;
const MAX_SILENCE_SECONDS = 15;

// Close codes are those of protocol/wire.py.
const REPLACED = 4000;
const VOID = 4001;
const RESTARTING = 1012;
/** Close codes after which the page reconnects only on request. @type {Record<number, string>} */
const TERMINAL_CLOSE_MESSAGES = {
  1000: "The server closed the connection before the match ended.",
  1008: "The server closed the connection, which exceeded a limit.",
  1009: "The server closed the connection: a message was too big.",
  [REPLACED]: "This seat is now played from another tab or program.",
};

/**
 * @typedef {object} SocketOptions
 * @property {(isAutomatic: boolean) => string} getUrl `isAutomatic` is true when resuming a lost connection.
 * @property {string[]} [protocols]
 * @property {object} [subscription] Sent on connecting. The server must then send a heartbeat.
 * @property {string} rejectionHint Shown if the match is running but the handshake fails.
 * @property {string} lastType The type of the message that ends the match.
 * @property {(message: any, text: string) => void} onMessage
 * @property {(state: "connecting" | "replaced" | "void") => void} [onDisconnect]
 * @property {(json: string) => void} onReplay Called if the match turns out to have finished.
 */

/** @param {import("../viewer.js").Viewer} viewer @param {SocketOptions} options */
export function openSocket(viewer, options) {
  /** @type {WebSocket | null} */
  let socket = null;
  let failureCount = 0;
  let hasReceived = false;
  let isResuming = false;
  let hasEnded = false;
  let timer = 0;

  function connect() {
    try {
      socket = new WebSocket(options.getUrl(isResuming), options.protocols);
    } catch {
      return viewer.fail("This page cannot connect", "The address in its link is not a WebSocket URL.");
    }
    socket.onopen = () => options.subscription && send(options.subscription);
    socket.onmessage = ({ data }) => {
      if (failureCount) showNotice(null);
      [failureCount, hasReceived, isResuming] = [0, true, true];
      expectMessage();
      runOrFail(() => {
        const message = JSON.parse(data);
        if (message.type === options.lastType) end();
        options.onMessage(message, data);
      });
    };
    socket.onclose = ({ code, reason }) => handleClose(code, reason);
    expectMessage();
  }

  /** A browser does not notice a connection whose packets are discarded, so time it out here. */
  function expectMessage() {
    clearTimeout(timer);
    const seconds = Math.min(MIN_SILENCE_SECONDS + failureCount, MAX_SILENCE_SECONDS);
    if (options.subscription) timer = setTimeout(handleClose, seconds * 1000);
  }

  /** @param {object} message */
  function send(message) {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  }

  function disconnect() {
    clearTimeout(timer);
    if (socket) Object.assign(socket, { onopen: null, onmessage: null, onclose: null }).close();
    socket = null;
  }

  function end() {
    hasEnded = true;
    disconnect();
    showNotice(null);
    viewer.source = { ...viewer.source, isLive: false };
  }

  /** @param {() => void} action */
  function runOrFail(action) {
    try {
      action();
    } catch (error) {
      end();
      viewer.fail("This match cannot be shown", `The server sent invalid data: ${getErrorMessage(error)}.`);
    }
  }

  /** @param {string} detail */
  function showVoid(detail) {
    end();
    options.onDisconnect?.("void");
    if (viewer.match) showNotice(`This match is void, and has no result.${detail}`);
    else viewer.fail("This match is void", `It was stopped before its end, and has no result.${detail}`);
    showStatus("Void", "bad");
  }

  function handleClose(code = 0, reason = "") {
    disconnect();
    const detail = reason && code !== REPLACED ? ` Reason: ${reason}.` : "";
    if (code === VOID) return showVoid(detail);
    const delaySeconds = code in TERMINAL_CLOSE_MESSAGES ? undefined : RETRY_DELAYS_SECONDS[failureCount];
    failureCount++;
    options.onDisconnect?.(code === REPLACED ? "replaced" : "connecting");
    showStatus(delaySeconds ? "Reconnecting" : "Disconnected", "bad");
    const lost = code === RESTARTING ? "The server is restarting." : "The connection to the server was lost.";
    const cause = hasReceived ? lost : "Cannot connect to the server.";
    if (delaySeconds) {
      if (failureCount === 1) showNotice(`${cause} Trying again…`);
      timer = setTimeout(connect, delaySeconds * 1000);
      diagnoseFailure();
    } else {
      const label = code === REPLACED ? "Play here instead" : "Try again";
      showNotice((TERMINAL_CLOSE_MESSAGES[code] ?? cause) + detail, { label, onClick: reconnectOnRequest });
    }
  }

  /** A browser hides why a handshake failed, so ask for the match's replay, whose status code tells. */
  async function diagnoseFailure() {
    const response = await fetchMatchReplay();
    if (!response || hasEnded || !failureCount) return;
    if (response.status === 200) {
      end();
      runOrFail(() => options.onReplay(response.text));
    } else if (response.status === 410) showVoid("");
    else if (hasReceived || failureCount >= RETRY_DELAYS_SECONDS.length) return;
    else if (response.status === 409) showNotice(`Cannot connect. ${options.rejectionHint} Trying again…`);
    else if (response.isPlainText) showNotice(`Cannot connect: ${response.text.trim()}. Trying again…`);
  }

  function reconnectOnRequest() {
    [failureCount, isResuming] = [1, false];
    options.onDisconnect?.("connecting");
    showNotice("Connecting…");
    connect();
  }

  connect();
  return { send, reconnect: () => socket && handleClose() };
}

/** Request the replay of this page's match. Returns null if there is no response. */
export async function fetchMatchReplay() {
  const url = getMatchReplayUrl();
  if (!url) return null;
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(MAX_SILENCE_SECONDS * 1000) });
    const isPlainText = response.headers.get("Content-Type")?.startsWith("text/plain");
    return { status: response.status, text: await response.text(), isPlainText };
  } catch {
    return null;
  }
}
