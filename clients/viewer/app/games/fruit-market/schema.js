// The fields of a Fruit Market replay that the viewer reads.

import { defineFields } from "../../schema.js";
import { FRUITS } from "./scene.js";

const CELL = ["count", "count"];
const FRUIT = new Set(FRUITS);
const STALLS = ["north", "east", "south", "west"];
const AMOUNT = { fruit: FRUIT, n: "integer" };

/** @type {Game["schema"]} */
export const SCHEMA = {
  board: {
    terrain: ["string"],
    trees: [{ fruit: FRUIT, cell: CELL }],
    stalls: defineFields(CELL, ...STALLS),
  },
  rules: {
    ...defineFields("count", "rounds", "ticks_per_round", "move_cooldown", "view_radius", "trade_radius"),
    ...defineFields("count", "crave_score", "own_score", "yield_own", "yield_other", "move_stamina_water"),
    ...defineFields("count", "harvest_cooldown_own", "harvest_cooldown_other", "rivers"),
  },
  order: {
    job: new Set(["harvest", "market", "trek", "rest"]),
    "fruit?": FRUIT,
    "stall?": new Set(STALLS),
    "offer?": { give: AMOUNT, want: AMOUNT },
  },
  results: { total_trades: "count", mean_rate_x100: "count", roles: [FRUIT] },
  events: {
    trade: {
      ...defineFields("slot", "a", "b"),
      ...defineFields(FRUIT, "aGive", "bGive"),
      ...defineFields("count", "aGiveN", "bGiveN", "applesPerBanana"),
    },
    harvest: { seat: "slot", fr: FRUIT, x: "count", y: "count" },
    eat: { seat: "slot", craved: "boolean", points: "count" },
    starve: { seat: "slot" },
    exhausted: { seat: "slot" },
  },
};
