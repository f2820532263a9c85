import { createElement, getElement, renderChildren } from "../dom.js";
import { formatCount } from "../format.js";
import { createAvatar, createSeatName } from "./seats.js";

/** At the last tick, render the winners, the reason for the ending and the final scores. @param {RenderState} state */
export function renderResults({ match, tick }) {
  const { results } = match;
  const ending = getElement("ending");
  ending.hidden = !results || tick < match.lastTick;
  if (!results || ending.hidden) return;
  renderChildren(ending, [match, results], () => {
    const slots = [...results.scores.keys()].sort((a, b) => results.scores[b] - results.scores[a]);
    return [
      createElement("h2", {}, ...describeWinners(match, results)),
      createElement("p", {}, describeEnding(match, results)),
      createElement(
        "ol",
        { className: slots.length > 4 ? "many" : "" },
        ...slots.map((slot) => createResultRow(match, results, slot)),
      ),
    ];
  });
}

/** @param {Match} match @param {Results} results */
function describeWinners({ setup }, { win, scores, names, turns }) {
  const winners = [...win.keys()].filter((slot) => win[slot]);
  if (!turns || !winners.length) return ["No contest"];
  const points = formatCount(scores[winners[0]], "point");
  const tied = new Intl.ListFormat("en-GB").format(winners.map((slot) => setup.aliases[slot]));
  if (winners.length > 1)
    return [`${winners.length > 3 ? `${winners.length} seats` : tied} tie with ${points}`];
  const [name, alias] = [names[winners[0]], setup.aliases[winners[0]]];
  return [createElement("bdi", {}, name), `${name === alias ? "" : ` (${alias})`} wins with ${points}`];
}

/** @param {Match} match @param {Results} results */
function describeEnding({ game, setup }, results) {
  const played = formatCount(results.turns, game.turnName);
  if (results.ending === "interrupted")
    return `The host stopped the match after ${played}, and the scores stand.`;
  if (results.reason === "deadline") return `Time ran out after ${played}, and the scores stand.`;
  if (results.reason !== "forfeit") return game.describeEnding(results, setup.aliases);
  return results.turns
    ? `Forfeit: every seat had left after ${played}.`
    : "Forfeit: no seat was there to play.";
}

/** @param {Match} match @param {Results} results @param {number} slot */
function createResultRow(match, { scores, win, fallbacks, late, disconnects }, slot) {
  const counts = { fallback: fallbacks, "late order": late, disconnect: disconnects };
  const faults = Object.entries(counts).flatMap(([noun, by]) =>
    by[slot] ? [formatCount(by[slot], noun)] : [],
  );
  return createElement(
    "li",
    { className: win[slot] && scores[slot] ? "leader" : "" },
    createAvatar(match, slot),
    createElement(
      "span",
      {},
      createSeatName(match, slot),
      createElement("small", { className: "warn" }, faults.join(", ")),
    ),
    createElement("span", { className: "score" }, String(scores[slot])),
  );
}
