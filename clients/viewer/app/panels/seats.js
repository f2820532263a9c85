import { createElement, createIcon, getElement, renderChildren, setText } from "../dom.js";
import { describeFallbackCause } from "../format.js";
import { drawCog } from "../graphics/cog.js";
import { renderStats } from "./stats.js";

/** Render one card per seat, with its name, score, order and `say`. @param {RenderState} state @param {(seat: number | null) => void} setPerspective */
export function renderSeats(state, setPerspective) {
  const { match, seat, tick } = state;
  const list = getElement("seats");
  renderChildren(list, [match, match.names], () =>
    match.names.map((_, slot) => createSeatCard(match, slot, setPerspective)),
  );
  list.classList.toggle("many", match.names.length > 4);

  const scores = getScores(state);
  const bestScore = scores.includes(undefined) ? 0 : Math.max(...scores.map(Number));
  scores.forEach((score, slot) => {
    const card = /** @type {HTMLElement} */ (list.children[slot]);
    const getPart = (/** @type {string} */ name) =>
      /** @type {HTMLElement} */ (card.querySelector(`.${name}`));
    const played = tick >= 0 && match.canSee(seat, slot) ? match.orders[match.getTurnAt(tick)]?.[slot] : null;
    card.ariaPressed = String(seat === slot);
    card.classList.toggle("leader", bestScore > 0 && score === bestScore);
    setText(getPart("score"), String(score ?? "?"));
    setText(getPart("order"), played?.order ? match.game.describeOrder(played.order) : "");
    setText(getPart("say"), played?.order?.say ?? "");
    setText(
      getPart("fallback"),
      played?.source === "fallback" ? `Fallback: ${describeFallbackCause(played)}` : "",
    );
    renderStats(getPart("stats"), match.game.getSeatStats(state, slot));
  });
}

/** Return each seat's score at a tick, or undefined where it is hidden. @param {RenderState} state @returns {(number | undefined)[]} */
export function getScores({ match, tick, getScene }, at = tick) {
  if (match.results && at === match.lastTick) return match.results.scores;
  return /** @type {Scene} */ (getScene(at)).cogs.map((cog) => cog?.score);
}

/** @param {Match} match @param {number} slot */
export function createAvatar(match, slot) {
  return createIcon((context) => drawCog(context, { x: 0, y: 0 }, match.game.colors[slot], { size: 0.86 }));
}

/** Create an element with the name of `slot`, and its alias if that differs. @param {Match} match @param {number} slot */
export function createSeatName(match, slot) {
  const [name, alias] = [match.names[slot], match.setup.aliases[slot]];
  const detail = [name === alias ? "" : alias, slot === match.seat ? "you" : ""].filter(Boolean).join(", ");
  return createElement(
    "span",
    { className: "identity" },
    createElement("bdi", { className: "name" }, name),
    createElement("small", {}, detail),
  );
}

/** @param {Match} match @param {number} slot @param {(seat: number | null) => void} setPerspective */
function createSeatCard(match, slot, setPerspective) {
  const createSpan = (/** @type {string} */ className) => createElement("span", { className });
  const card = createElement(
    "button",
    { className: "seat", disabled: match.seat !== null || match.isStateHidden },
    createAvatar(match, slot),
    createSeatName(match, slot),
    createSpan("score"),
    createSpan("stats"),
    createElement(
      "span",
      { className: "activity" },
      createSpan("fallback"),
      createSpan("order"),
      createElement("q", { className: "say", dir: "auto" }),
    ),
  );
  if (!card.disabled) card.title = `See as ${match.setup.aliases[slot]} (${slot + 1})`;
  card.onclick = () => setPerspective(card.ariaPressed === "true" ? null : slot);
  card.style.setProperty("--color", match.game.colors[slot]);
  return card;
}
