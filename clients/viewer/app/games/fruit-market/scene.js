// Parses Fruit Market frames. Hidden fields are omitted.

/** @typedef {{give: string, giveCount: number, want: string, wantCount: number, unfunded?: boolean}} Offer */
/** @typedef {{apples: number, bananas: number, hunger: number, stamina: number, exhausted: boolean}} CogStatus */
/** @typedef {Point & {offer: Offer | null, score?: number, status?: CogStatus}} Cog */
/**
 * `ripe` is indexed by tree. `observer` is the slot that the scene is filtered for, or null.
 * @typedef {{cogs: (Cog | null)[], ripe: boolean[], observer: number | null}} MarketScene
 */

export const FRUITS = ["apple", "banana"];
const [COG_LENGTH, OFFER_LENGTH, NEIGHBOR_LENGTH, EXHAUSTED_FLAG] = [8, 4, 7, 1];

/** @param {string} fruit */
export function getOtherFruit(fruit) {
  return fruit === "apple" ? "banana" : "apple";
}

/** @param {number[]} numbers @returns {Offer | null} */
function parseOffer([fruit, giveCount, wantCount, unfunded]) {
  if (fruit >= FRUITS.length) throw new Error(`a frame has an offer of the unknown fruit ${fruit}`);
  return fruit < 0
    ? null
    : {
        give: FRUITS[fruit],
        giveCount,
        want: getOtherFruit(FRUITS[fruit]),
        wantCount,
        unfunded: unfunded > 0,
      };
}

/** @param {number[]} numbers @param {number[]} offer @returns {Cog} */
function parseCog([x, y, apples, bananas, hunger, stamina, score, flags], offer) {
  const status = { apples, bananas, hunger, stamina, exhausted: (flags & EXHAUSTED_FLAG) > 0 };
  return { x, y, score, status, offer: parseOffer(offer) };
}

/** @param {number[] | null} frame @param {Match<MarketScene>} match @returns {MarketScene} */
export function parseFrame(frame, { setup, seat }) {
  /** @type {unknown[]} */
  const trees = setup.board.trees;
  /** @type {MarketScene["cogs"]} */
  const cogs = setup.aliases.map(() => null);
  if (!frame) return { cogs, ripe: [], observer: null };
  const readValues = (/** @type {number} */ from, /** @type {number} */ length) => {
    if (from + length > frame.length) throw new Error("a frame is too short for Fruit Market");
    return frame.slice(from, from + length);
  };
  if (seat === null) {
    const [offersOffset, treesOffset] = [COG_LENGTH * cogs.length, (COG_LENGTH + OFFER_LENGTH) * cogs.length];
    return {
      cogs: cogs.map((_, slot) =>
        parseCog(
          readValues(COG_LENGTH * slot, COG_LENGTH),
          readValues(offersOffset + OFFER_LENGTH * slot, OFFER_LENGTH),
        ),
      ),
      ripe: readValues(treesOffset, trees.length).map((regrowthTicks) => regrowthTicks === 0),
      observer: null,
    };
  }
  cogs[seat] = parseCog(readValues(0, COG_LENGTH), readValues(COG_LENGTH, OFFER_LENGTH));
  for (let from = COG_LENGTH + OFFER_LENGTH + 1; from < frame.length; from += NEIGHBOR_LENGTH) {
    const [slot, x, y, ...offer] = readValues(from, NEIGHBOR_LENGTH);
    cogs[slot] = { x, y, offer: parseOffer(offer) };
  }
  // The mask is wider than the 32 bits that JavaScript's operators take.
  const mask = frame[COG_LENGTH + OFFER_LENGTH];
  return { cogs, ripe: trees.map((_, tree) => Math.floor(mask / 2 ** tree) % 2 === 1), observer: seat };
}

/** @param {Point} a @param {Point} b */
export function getDistance(a, b) {
  return Math.max(Math.abs(a.x - b.x), Math.abs(a.y - b.y));
}

/** `ripe` is not filtered here: `drawScene` skips trees outside the view radius. @type {Game<MarketScene>["filterScene"]} */
export function filterScene({ cogs, ripe }, seat, rules) {
  const observer = /** @type {Cog} */ (cogs[seat]);
  const filterCog = (/** @type {Cog | null} */ cog) =>
    cog && getDistance(cog, observer) <= rules.view_radius ? { x: cog.x, y: cog.y, offer: cog.offer } : null;
  return { cogs: cogs.map((cog) => (cog === observer ? cog : filterCog(cog))), ripe, observer: seat };
}

/** Derive events from the tape's new trades, and the seat's own order from `last_order`. @type {Game<MarketScene>["inferTurn"]} */
export function inferTurn({ setup: { aliases }, events: knownEvents }, { tape, you, slot }) {
  const latest = knownEvents.at(-1)?.t ?? -1;
  const events = /** @type {any[]} */ (tape)
    .filter((trade) => trade.t > latest)
    .map(({ t, a, b, give, give_n, want, want_n, rate_x100 }) => ({
      t,
      k: "trade",
      a: aliases.indexOf(a),
      b: aliases.indexOf(b),
      aGive: give,
      aGiveN: give_n,
      bGive: want,
      bGiveN: want_n,
      applesPerBanana: rate_x100,
    }));
  return { events, orders: aliases.map((_, other) => (other === slot ? { order: you.last_order } : null)) };
}
