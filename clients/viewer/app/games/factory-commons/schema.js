// The fields of a Factory Commons replay that the viewer reads.

import { defineFields } from "../../schema.js";

const CELL = ["count", "count"];
const BELT = { row: "count", mouth: CELL, tail: CELL };
const POINT = { x: "count", y: "count" };

/** @type {Game["schema"]} */
export const SCHEMA = {
  board: {
    machine: ["count", "count", "count", "count"],
    ring: [CELL],
    ...defineFields([CELL, CELL, CELL], "console", "chute", "bay"),
    hoppers: { pink: CELL, blue: CELL },
    belts: { pink: BELT, blue: BELT },
  },
  rules: {
    ...defineFields("count", "shifts", "ticks_per_shift", "move_cooldown", "belt_period", "banana_lifetime"),
    ...defineFields("count", "hopper_cap", "press_floor", "strip_floor", "strip_cap_loss", "repair_gain"),
    either_or: "boolean",
  },
  order: {
    job: new Set(["operate", "strip", "maintain", "eat", "idle"]),
    "cube?": new Set(["any", "pink", "blue"]),
  },
  results: { scrapped_by: "integer", integrity_final: "count", bananas_made: "count" },
  events: {
    press: { seat: "slot", yield: "count" },
    strip: { seat: "slot", yield: "count", cap: "count" },
    fix: { seat: "slot", integrity: "count" },
    eat: { seat: "slot", n: "count", ...POINT },
    scrap: { seat: "slot" },
    lock: { seat: "slot", mode: new Set(["cycle", "override"]) },
    rot: POINT,
    misfeed: POINT,
  },
};
