// Shows the current turn of the transcripts that `cogmatch replay --transcript` embedded in the page.

import { createElement, getElement, renderChildren } from "../dom.js";

/**
 * @typedef {{ input_tokens: number, output_tokens: number, cost_usd: number | null }} Usage
 * @typedef {{ correction: string | null, reasoning: string, reply: string | null, error: string | null, usage: Usage | null, seconds: number }} Attempt
 * @typedef {{ turn: number, system: string | null, view: object, attempts: Attempt[], order: object | null, pass_reason: string | null }} TranscriptTurn
 * @typedef {{ slot: number, model: string, turns: TranscriptTurn[] }} Transcript
 */

/** @type {Transcript[]} */
const transcripts = JSON.parse(document.getElementById("embedded-transcripts")?.textContent ?? "[]");
const panel = createElement("section", {
  id: "transcript",
  className: "panel",
  ariaLabel: "Transcript",
  tabIndex: 0,
});
/** Whether each section is expanded, by title. It persists from turn to turn. */
const expandedSections = new Map([
  ["Reasoning", true],
  ["Reply", true],
]);

/** @param {RenderState} state @param {MatchSource} source */
export function renderTranscript({ match, tick, seat }, source) {
  // A file that the user opened is another match.
  const visible = source.isLocalFile ? [] : transcripts.filter(({ slot }) => seat === null || seat === slot);
  if (!visible.length) return panel.remove();
  if (!panel.isConnected) getElement("seats").before(panel);
  const turn = match.getTurnAt(tick);
  renderChildren(panel, [turn, seat], () => visible.flatMap((each) => createTurnElements(match, each, turn)));
}

/** @param {Match} match @param {Transcript} transcript @param {number} turn */
function createTurnElements(match, { slot, model, turns }, turn) {
  const heading = createElement("h2", {}, `${match.setup.aliases[slot]} (${model}), turn ${turn}`);
  const record = turns.find((each) => each.turn === turn);
  if (!record) return [heading, createElement("p", {}, "The model was not called in this turn.")];
  const system = turns.findLast((each) => each.turn <= turn && each.system !== null)?.system;
  return [
    heading,
    ...createSection("System prompt", system),
    ...createSection("View", JSON.stringify(record.view, null, 1)),
    ...record.attempts.flatMap(createAttemptElements),
    record.order
      ? createElement("p", { className: "good" }, `Order: ${JSON.stringify(record.order)}`)
      : createElement("p", { className: "warn" }, `Passed: ${record.pass_reason ?? "the match ended"}`),
  ];
}

/** @param {Attempt} attempt @param {number} index */
function createAttemptElements({ correction, reasoning, reply, error, usage, seconds }, index) {
  const facts = [`Attempt ${index + 1}: ${seconds.toFixed(1)} s`];
  if (usage) facts.push(`${usage.input_tokens} input and ${usage.output_tokens} output tokens`);
  if (usage?.cost_usd) facts.push(`$${usage.cost_usd.toFixed(4)}`);
  return [
    createElement("small", {}, facts.join(", ")),
    ...createSection("Correction", correction),
    ...createSection("Reasoning", reasoning),
    ...createSection("Reply", reply),
    ...(error ? [createElement("p", { className: "bad" }, error)] : []),
  ];
}

/** Return no element if `text` is empty. @param {string} title @param {string | null | undefined} text */
function createSection(title, text) {
  if (!text) return [];
  const details = createElement(
    "details",
    { open: expandedSections.get(title) ?? false },
    createElement("summary", {}, title),
    createElement("p", {}, text),
  );
  details.ontoggle = () => expandedSections.set(title, details.open);
  return [details];
}
