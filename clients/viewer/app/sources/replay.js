// Validates and parses the replay format of protocol/match/records.py. Errors name the invalid field.

import { getGame, Match } from "../match.js";
import { checkSchema, defineFields } from "../schema.js";

const VERSION = 1;
const MAX_TICKS = 20_000;
const MAX_FRAME_COLUMNS = 400;
const MAX_BOARD_CELLS = 200;

const REPLAY_SCHEMA = {
  setup: {
    game: "string",
    variant: "string",
    turns: "integer",
    aliases: ["string"],
    board: { cols: "integer", rows: "integer" },
  },
  opening: ["integer"],
  turns: [
    {
      orders: [{ order: { "say?": "string" }, source: "string", "cause?": "string" }],
      events: [{ t: "count", k: "string" }],
    },
  ],
  frames: [["integer"]],
  results: {
    reason: new Set(["complete", "deadline", "forfeit"]),
    ending: "string",
    turns: "integer",
    names: ["string"],
    scores: ["integer"],
    win: ["boolean"],
    ...defineFields(["count"], "fallbacks", "late", "disconnects"),
    "roles?": ["string"],
  },
};
const PER_SEAT_RESULTS = ["names", "scores", "win", "fallbacks", "late", "disconnects", "roles"];

/** Validate every field that the viewer reads, so that rendering cannot fail later. @param {any} replay @returns {Match} */
export function readReplay(replay) {
  if (replay?.format !== "cogmatch.replay") throw new Error("it is JSON, but not a cogmatch replay");
  checkSchema(replay.version, "integer", "replay.version");
  if (replay.version !== VERSION) {
    throw new Error(`it is of version ${replay.version}, and this viewer reads version ${VERSION}`);
  }
  checkSchema(replay, REPLAY_SCHEMA, "replay");
  const { setup, results, opening, turns } = replay;
  const game = getGame(setup.game);
  const { board, rules, order = {}, events: eventSchemas = {} } = game.schema;
  const seatCount = setup.aliases.length;
  checkRange("the number of seats", seatCount, game.colors.length);
  const gameSchema = {
    setup: { board, rules },
    results: game.schema.results ?? {},
    turns: [{ orders: [{ order }] }],
  };
  checkSchema(replay, gameSchema, "replay", seatCount);
  for (const side of ["cols", "rows"]) checkRange(`the board's ${side}`, setup.board[side], MAX_BOARD_CELLS);
  for (const name of PER_SEAT_RESULTS)
    if (results[name]) checkLength(`results.${name}`, results[name], seatCount);
  if (results.turns !== turns.length)
    throw new Error(`results.turns is ${results.turns}, but ${turns.length} turns are recorded`);
  if (setup.turns < turns.length)
    throw new Error(`setup.turns is ${setup.turns}, but ${turns.length} turns are recorded`);

  const match = new Match(setup, { names: results.names, opening });
  checkRange("the number of ticks in a turn", match.ticksPerTurn, MAX_TICKS);
  const tickCount = turns.length * match.ticksPerTurn;
  if (tickCount > MAX_TICKS) throw new Error(`it has ${tickCount} ticks, and the limit is ${MAX_TICKS}`);
  const frames = unpackFrames(replay.frames, tickCount);
  turns.forEach((/** @type {TurnRecord} */ { orders, events }, /** @type {number} */ index) => {
    checkLength(`turns[${index}].orders`, orders, seatCount);
    const start = match.getTurnStart(index + 1);
    events.forEach((event, eventIndex) => {
      const path = `replay.turns[${index}].events[${eventIndex}]`;
      if (event.t < start || event.t > start + match.ticksPerTurn)
        throw new Error(`${path}.t is outside its turn`);
      if (Object.hasOwn(eventSchemas, event.k)) checkSchema(event, eventSchemas[event.k], path, seatCount);
    });
    match.addTurn(index + 1, { orders, events, frames: frames.slice(start, start + match.ticksPerTurn) });
  });
  match.finish(results);
  return match;
}

/** The inverse of `pack_frames` in engine/packing.py. @param {number[][]} columns @param {number} tickCount */
function unpackFrames(columns, tickCount) {
  checkRange("the number of columns in frames", columns.length, MAX_FRAME_COLUMNS);
  const [lengths, ...series] = columns.map((runs, column) => {
    const values = new Int32Array(tickCount);
    let filled = 0;
    for (let run = 0, value = 0; run < runs.length; run += 2) {
      const end = filled + runs[run + 1];
      if (!(end > filled && end <= tickCount))
        throw new Error(`frames[${column}] does not fit the ${tickCount} ticks played`);
      while (filled < end) values[filled++] = value += runs[run];
    }
    if (filled < tickCount)
      throw new Error(`frames[${column}] stops after ${filled} of the ${tickCount} ticks played`);
    return values;
  });
  return Array.from(lengths, (length, tick) => series.slice(0, length).map((values) => values[tick]));
}

/** @param {string} name @param {number} value @param {number} maximum */
function checkRange(name, value, maximum) {
  if (value < 1 || value > maximum) throw new Error(`${name} should be from 1 to ${maximum}, not ${value}`);
}

/** @param {string} path @param {unknown[]} list @param {number} seatCount */
function checkLength(path, list, seatCount) {
  if (list.length !== seatCount)
    throw new Error(`${path} should have one entry per seat (${seatCount}), not ${list.length}`);
}
