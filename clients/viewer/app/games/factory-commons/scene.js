// Parses Factory Commons frames.

/**
 * @typedef {{
 *   cogs: (Point & {hand: number, score: number})[],
 *   integrity: number, cap: number, stocks: number[], cooldown: number, mode: number,
 *   cubes: (Point & {color: number})[], bananas: (Point & {ticksLeft: number})[],
 * }} FactoryScene
 */

export const CUBES = ["pink", "blue"];

/** @param {number[] | null} frame @param {Match<FactoryScene>} match @returns {FactoryScene} */
export function parseFrame(frame, { setup }) {
  let offset = 0;
  const readValues = (/** @type {number} */ n) => {
    if (!frame || n < 0 || offset + n > frame.length)
      throw new Error("a frame is too short for Factory Commons");
    offset += n;
    return frame.slice(offset - n, offset);
  };
  const readTriples = () => {
    const flat = readValues(3 * readValues(1)[0]);
    return Array.from({ length: flat.length / 3 }, (_, index) => flat.slice(3 * index, 3 * index + 3));
  };
  const cogs = setup.aliases.map(() => readValues(4)).map(([x, y, hand, score]) => ({ x, y, hand, score }));
  const [integrity, cap, pink, blue, cooldown, mode] = readValues(6);
  const cubes = readTriples().map(([x, y, color]) => ({ x, y, color }));
  const bananas = readTriples().map(([x, y, ticksLeft]) => ({ x, y, ticksLeft }));
  if (cubes.some(({ color }) => !CUBES[color]) || cogs.some(({ hand }) => hand !== -1 && !CUBES[hand]))
    throw new Error("a frame has a cube that is neither pink nor blue");
  return { cogs, integrity, cap, stocks: [pink, blue], cooldown, mode, cubes, bananas };
}

/** Return the integrity bands, highest first. @param {Rules} rules @returns {{name: string, from: number, tone: Tone}[]} */
export function getBands(rules) {
  return [
    { name: "PRIME", from: 75, tone: "good" },
    { name: "WORN", from: 40, tone: "warn" },
    { name: "FAILING", from: rules.press_floor, tone: "bad" },
    { name: "CRITICAL", from: rules.strip_floor, tone: "bad" },
  ];
}

/** @param {FactoryScene} floor @param {Rules} rules @returns {{name: string, tone: Tone}} */
export function getBand({ integrity, cap }, rules) {
  if (cap < rules.press_floor) return { name: "SCRAP", tone: "bad" };
  return getBands(rules).find((band) => integrity >= band.from) ?? { name: "SEIZED", tone: "bad" };
}

/** @param {Point} point @param {Cell[]} cells */
export function isOnAnyCell({ x, y }, cells) {
  return cells.some(([col, row]) => col === x && row === y);
}

/**
 * Seats receive no events, so derive them from the differences between consecutive frames.
 * @type {Game<FactoryScene>["inferTurn"]}
 */
export function inferTurn(match, view, turn, frames) {
  const { board } = match.setup;
  const start = match.getTurnStart(turn);
  const scenes = frames.map((frame) => parseFrame(frame, match));
  const hasPressed = (/** @type {number} */ slot) =>
    view.cogs[slot].presses > (match.views[turn - 1]?.cogs[slot].presses ?? 0);
  const newBananaTicksLeft = match.setup.rules.banana_lifetime - 1;
  /** @type {GameEvent[]} */
  const events = [];
  scenes.forEach((current, index) => {
    const previous =
      scenes[index - 1] ?? (match.lastTick === start - 1 ? match.getScene(start - 1) : current);
    const common = { t: start + index, integrity: current.integrity, cap: current.cap };
    const newBananaCount =
      previous === current
        ? 0
        : current.bananas.filter((banana) => banana.ticksLeft === newBananaTicksLeft).length;
    current.cogs.forEach((cog, seat) => {
      const n = cog.score - previous.cogs[seat].score;
      if (n && isOnAnyCell(cog, board.console)) events.push({ ...common, k: "strip", seat, yield: n });
      else if (n) events.push({ ...common, k: "eat", seat, n, x: cog.x, y: cog.y });
      else if (cog.hand < 0 && previous.cogs[seat].hand >= 0 && isOnAnyCell(cog, board.bay))
        events.push({ ...common, k: "fix", seat });
    });
    if (current.stocks.some((stock, color) => stock >= previous.stocks[color]) && !newBananaCount) return;
    const isPresser = (/** @type {FactoryScene["cogs"][0]} */ cog, /** @type {number} */ slot) =>
      hasPressed(slot) &&
      isOnAnyCell(cog, board.console) &&
      isOnAnyCell(cog, [[previous.cogs[slot].x, previous.cogs[slot].y]]);
    const seat = current.cogs.findIndex(isPresser);
    if (seat >= 0) events.push({ ...common, k: "press", seat });
  });
  const orders = view.cogs.map((/** @type {any} */ cog) => ({ order: { ...cog.last_order, say: cog.say } }));
  return { events, orders };
}
