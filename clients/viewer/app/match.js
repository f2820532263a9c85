import { describeFallbackCause } from "./format.js";
import { GAMES } from "./games/index.js";

/**
 * The client's record of one match, loaded from a replay or received turn by turn.
 * @template {Scene} [S=any]
 */
export class Match {
  /** Indexed by tick + 1. Index 0 is the opening position. @type {S[]} */
  #scenes = [];
  /** Indexed by turn (from 1), then by slot. @type {(PlayedOrder | null)[][]} */
  orders = [];
  /** @type {GameEvent[]} */
  events = [];
  /** @type {FeedEntry[]} */
  feedEntries = [];
  /** A seat's views, indexed by the number of turns played. @type {any[]} */
  views = [];
  /** @type {Results | null} */
  results = null;
  /** The range of recorded ticks. A seat that connects late lacks the early ones. */
  firstTick = -1;
  lastTick = -1;
  /** Incremented on each change, to invalidate rendered output. */
  version = 0;

  /**
   * @param {Setup} setup
   * @param {{names: string[], opening: number[] | null, roles?: string[] | null, seat?: number}} options
   */
  constructor(setup, { names, opening, roles, seat }) {
    this.setup = setup;
    /** @type {Game<S>} */
    this.game = getGame(setup.game);
    this.names = names;
    this.roles = roles ?? null;
    /** The slot that the frames are filtered for, or null for full frames. */
    this.seat = seat ?? null;
    this.isStateHidden = opening === null;
    this.ticksPerTurn = this.game.getTicksPerTurn(setup.rules);
    this.#scenes[0] = this.game.parseFrame(opening, this);
  }

  /** Record `turn`, unless it is already recorded. @param {number} turn @param {TurnRecord} record */
  addTurn(turn, { frames, events, orders }) {
    if (this.orders[turn]) return;
    const start = this.getTurnStart(turn);
    if (start > this.lastTick + 1) this.firstTick = start;
    frames.forEach((frame, index) => {
      this.#scenes[start + index + 1] = this.game.parseFrame(frame, this);
    });
    this.lastTick = start + this.ticksPerTurn - 1;
    this.orders[turn] = orders;
    orders.forEach((played, slot) => {
      if (played?.source !== "fallback") return;
      const text = `The fallback plays for ${this.setup.aliases[slot]}: ${describeFallbackCause(played)}`;
      this.feedEntries.push({ t: start, text, tone: "warn", mark: "!", privateTo: slot });
    });
    for (const event of events) {
      this.events.push(event);
      const entry = this.game.describeEvent(event, this.setup.aliases);
      if (entry) this.feedEntries.push({ ...entry, t: event.t });
    }
    this.version++;
  }

  /** @param {Results} results */
  finish(results) {
    this.results = results;
    this.names = results.names;
    this.roles = results.roles ?? null;
    this.version++;
  }

  /** Return the recorded scene nearest to `tick`. @param {number} tick */
  getScene(tick) {
    return this.#scenes[this.isStateHidden ? 0 : this.clampTick(tick) + 1];
  }

  /** @param {number} tick */
  clampTick(tick) {
    return Math.max(this.firstTick, Math.min(tick, this.lastTick));
  }

  /** @param {number} tick */
  getTurnAt(tick) {
    return Math.floor(Math.max(tick, 0) / this.ticksPerTurn) + 1;
  }

  /** @param {number} turn */
  getTurnStart(turn) {
    return (turn - 1) * this.ticksPerTurn;
  }

  /** The last tick of a finished match, or the last scheduled tick of a running one. */
  get finalTick() {
    return this.results ? this.lastTick : this.setup.turns * this.ticksPerTurn - 1;
  }

  /** @param {string} kind @param {number} tick */
  getEventsUntil(kind, tick) {
    return this.events.filter((event) => event.k === kind && event.t <= tick);
  }

  /**
   * Return the events of the `tickCount` ticks before `time`, each with its age from 0 to 1.
   * @param {number} time @param {number} tickCount
   */
  getRecentEvents(time, tickCount) {
    const events = this.events.filter((event) => event.t <= time && event.t > time - tickCount);
    return events.map((event) => ({ event, age: (time - event.t) / tickCount }));
  }

  /** Whether `seat` (null for the full state) can see data that is private to `slot`. @param {number | null} seat @param {number | undefined} slot */
  canSee(seat, slot) {
    return this.game.hasPublicState || seat === null || slot === undefined || slot === seat;
  }

  /** @param {number | null} seat */
  getFeedEntries(seat) {
    return this.feedEntries.filter((entry) => this.canSee(seat, entry.privateTo));
  }
}

/** @param {string} name */
export function getGame(name) {
  const game = GAMES.get(name);
  if (!game)
    throw new Error(`this viewer draws ${[...GAMES.keys()].join(" and ")}, not "${name.slice(0, 40)}"`);
  return game;
}
