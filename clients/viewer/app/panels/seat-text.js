// What the seat page says in each phase of its state machine.

import { formatCount } from "../format.js";
import { getPhase } from "../seat-state.js";

/** @param {SeatState} state @param {Match} match */
export function describePhase(state, match) {
  const { status, submission, rejection } = state;
  const order = submission ? match.game.describeOrder(submission.order) : "";
  const lobby = status ? describeLobby(status, match) : "";
  switch (getPhase(state)) {
    case "connecting":
      return submission
        ? `Not connected. Your order (${order}) is kept, and will be sent if the server lacks it.`
        : "Not connected. You can still choose an order, which is sent when the connection is back.";
    case "waiting":
      return lobby || `The ${match.game.turnName} has closed. Waiting for the server to save it…`;
    case "choosing":
    case "missed":
      return rejection ? `The server rejected your order: ${rejection}` : lobby;
    case "sending":
      return `Sending your order (${order})…`;
    case "accepted":
      return `Your order is in: ${order}. ${lobby || "Waiting for the other seats…"}`;
    case "replaced":
      return "This seat is now played elsewhere.";
    default:
      return "";
  }
}

/** Say who is missing, or return "" if the match is not in its lobby. @param {SeatStatus} status @param {Match} match */
function describeLobby({ lobby, turn }, { setup }) {
  if (!lobby) return "";
  const aliases = new Intl.ListFormat("en-GB").format(lobby.missing.map((slot) => setup.aliases[slot]));
  const subject = lobby.needed < lobby.missing.length ? `${lobby.needed} of ${aliases}` : aliases;
  return `Waiting for ${subject} to ${turn ? "reconnect" : "join"}…`;
}

/** Explain why the fallback played the last turn, or return "" if it did not. @param {SeatState} state @param {Match} match */
export function describeMiss({ status, lastSubmittedTurn }, { game }) {
  const played = status?.last_played;
  if (!status || played?.source !== "fallback") return "";
  const causes = {
    absent: "you were not connected",
    invalid: "your order was invalid",
    passed: "this seat passed",
    late: lastSubmittedTurn === played.turn ? "your order arrived too late" : "time ran out",
  };
  const cause = causes[/** @type {keyof typeof causes} */ (played.cause)];
  const total =
    status.fallback_count > 1
      ? ` It has played ${formatCount(status.fallback_count, game.turnName)} for you.`
      : "";
  return `In ${game.turnName} ${played.turn} ${cause}, so the fallback bot played: ${game.describeOrder(played.order)}.${total}`;
}

/** Return the text that introduces the game, until the first turn is played. @param {SeatStatus} status @param {Match} match */
export function describeGoal({ turn, deadline_ms, lobby }, { game, setup }) {
  if (turn > 1) return "";
  const [[, goal]] = game.getGuide(setup.rules);
  return deadline_ms === null || lobby ? goal : `${goal} If time runs out, a fallback bot gives your order.`;
}
