// The seat page's state machine. It has no I/O and no clock: events come in, and messages to send come out.
//
// The server's `status` message is the only source for what the server holds. The page adds one fact:
// the order that it wants played, which it sends on each connection until a `status` confirms it.

/** After a submission, input is ignored for this long, so that a double tap cannot order the next turn. */
const REPEAT_GUARD_MS = 500;
/** The same after a turn closes under the user, whose next keystroke was meant for that turn. */
const MISS_GUARD_MS = 1000;

/** @param {Submission | null} submission The one that an earlier page load stored. @returns {SeatState} */
export function createSeatState(submission) {
  return {
    connection: "connecting",
    status: null,
    submission,
    isSent: false,
    lastSubmittedTurn: null,
    rejection: null,
    guardUntil: 0,
  };
}

/** @param {SeatState} state @returns {SeatPhase} */
export function getPhase({ connection, status, submission }) {
  if (connection !== "open") return connection;
  if (!status) return "connecting";
  if (status.order) return "accepted";
  if (!status.is_open) return "waiting";
  if (submission) return "sending";
  return status.last_played?.source === "fallback" ? "missed" : "choosing";
}

/** Whether the form is editable. It stays so during an outage, and the order is sent afterwards. @param {SeatState} state */
export function canEdit({ connection, status, submission }) {
  return ["open", "connecting"].includes(connection) && Boolean(status?.is_open) && !submission;
}

/** @param {SeatState} state @param {number} now */
export function canSubmit(state, now) {
  return canEdit(state) && now >= state.guardUntil;
}

/**
 * Return the next state, and the message to send to the server, if any.
 * @param {SeatState} state @param {SeatEvent} event @param {number} now In milliseconds.
 * @returns {{state: SeatState, message?: object}}
 */
export function transition(state, event, now) {
  const next = applyEvent(state, event, now);
  if (getPhase(next) !== "sending" || next.isSent || !next.submission) return { state: next };
  const { turn, order } = next.submission;
  return { state: { ...next, isSent: true }, message: { type: "order", turn, order } };
}

/** @param {SeatState} state @param {SeatEvent} event @param {number} now @returns {SeatState} */
function applyEvent(state, event, now) {
  const { status, submission } = state;
  switch (event.type) {
    case "status":
      return applyStatus(state, event, now);
    case "submit":
      if (!status || !canSubmit(state, now)) return state;
      return {
        ...state,
        submission: { matchId: status.match_id, turn: status.turn, order: event.order },
        isSent: false,
        rejection: null,
        guardUntil: now + REPEAT_GUARD_MS,
      };
    case "error":
      // After any other error, the status that follows says what happened.
      if (event.code !== "invalid_order" || event.turn !== submission?.turn) return state;
      return { ...state, submission: null, rejection: event.message };
    case "connecting":
      return { ...state, connection: "connecting", isSent: false };
    case "replaced":
    case "void":
    case "finished":
      return { ...state, connection: event.type, submission: null };
  }
}

/** @param {SeatState} state @param {SeatStatus} status @param {number} now @returns {SeatState} */
function applyStatus(state, status, now) {
  const { match_id: matchId, turn, order } = status;
  const own = state.submission?.matchId === matchId ? state.submission : null;
  // A restarted server can be back in its lobby, at turn 0. The order for turn 1 must then still be sent.
  const isPast = own !== null && own.turn < turn;
  const isCurrent = own !== null && (own.turn === turn || turn === 0);
  const isNewTurn = state.status !== null && state.status.turn !== turn;
  const wasMissed = isNewTurn && status.last_played?.source === "fallback";
  return {
    connection: "open",
    status,
    submission: order ? { matchId, turn, order } : isCurrent ? own : null,
    isSent: state.isSent && isCurrent,
    lastSubmittedTurn: isPast ? own.turn : state.lastSubmittedTurn,
    rejection: isNewTurn ? null : state.rejection,
    guardUntil: wasMissed ? now + MISS_GUARD_MS : state.guardUntil,
  };
}
