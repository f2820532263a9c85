// The viewer module of Factory Commons.

import { capitalize, formatCount } from "../../format.js";
import { drawBanana } from "../../graphics/fruit.js";
import { TONE_COLORS } from "../../graphics/shapes.js";
import { createCubeIcon, drawBackground, drawScene } from "./draw.js";
import { createOrderForm, getGuide } from "./orders.js";
import { getBand, inferTurn, isOnAnyCell, parseFrame } from "./scene.js";
import { SCHEMA } from "./schema.js";

const MODE_SUFFIXES = ["", ", presses only", ", strips only"];
/** Maps each counter in a view to the kind of event that it counts. */
const COUNTER_EVENTS = { presses: "press", strips: "strip", repairs: "fix" };

/** @type {Game<import("./scene.js").FactoryScene>} */
export const game = {
  title: "Factory Commons",
  turnName: "shift",
  colors: ["#ff6b5e", "#5ea8ff", "#ffd23f"],
  hasPublicState: true,
  maxSayLength: 90,
  schema: SCHEMA,
  getTicksPerTurn: (rules) => rules.ticks_per_shift,
  parseFrame,
  filterScene: (scene) => scene,
  inferTurn,
  drawBackground,
  drawScene,
  getGuide,
  createOrderForm,
  feedTitle: "On the floor",

  getOverview({ match, scene }) {
    const { rules, board } = match.setup;
    const band = getBand(scene, rules);
    return {
      title: `The machine: ${band.name}${MODE_SUFFIXES[scene.mode] ?? ""}`,
      stats: [
        { label: "Integrity", value: scene.integrity, max: 100, tone: band.tone },
        { label: "Cap", value: scene.cap, max: 100, tone: scene.cap < 100 ? "bad" : "plain" },
        { label: "Pink stock", value: `${scene.stocks[0]} pink`, icon: createCubeIcon(0) },
        { label: "Blue stock", value: `${scene.stocks[1]} blue`, icon: createCubeIcon(1) },
        {
          label: "Bananas on the chute",
          value: `${scene.bananas.filter((fruit) => isOnAnyCell(fruit, board.chute)).length} on the chute`,
          icon: drawBanana,
        },
      ],
    };
  },

  getSeatStats({ match, tick }, slot) {
    const view = match.views[Math.floor((tick + 1) / match.ticksPerTurn)];
    return Object.entries(COUNTER_EVENTS).map(([counter, kind]) => {
      const events = match.getEventsUntil(kind, tick).filter((event) => event.seat === slot);
      const value = view
        ? view.cogs[slot][counter] + events.filter((event) => event.t >= view.tick).length
        : events.length;
      return { label: capitalize(counter), value, tone: kind === "strip" && value ? "bad" : "plain" };
    });
  },

  describeOrder({ job, cube: color = "any" }) {
    return capitalize(job) + (color === "any" || ["eat", "idle"].includes(job) ? "" : `, ${color} cubes`);
  },

  describeEvent(event, aliases) {
    const alias = aliases[event.seat];
    switch (event.k) {
      case "press":
        return {
          text: `${alias} presses${event.yield ? ` ${formatCount(event.yield, "banana")}` : ""}`,
          tone: "plain",
        };
      case "eat":
        return { text: `${alias} eats ${event.n}`, tone: "plain" };
      case "fix":
        return { text: `${alias} repairs: integrity ${event.integrity}`, tone: "good", mark: "+" };
      case "strip":
        return { text: `${alias} strips ${event.yield}: cap falls to ${event.cap}`, tone: "bad", mark: "▼" };
      case "scrap":
        return { text: `${alias} has scrapped the machine`, tone: "bad", mark: "✖" };
      case "lock":
        return {
          text: `${alias} locks out ${event.mode === "cycle" ? "strips" : "presses"}`,
          tone: "warn",
          mark: "■",
        };
      case "rot":
        return { text: "A banana rots", tone: "warn" };
      default:
        return null;
    }
  },

  getChart: ({ getScene }) => ({
    title: "The machine's health",
    lines: [
      { label: "integrity", color: TONE_COLORS.good },
      { label: "cap", color: TONE_COLORS.bad, dash: [5, 4] },
    ],
    getValues: (tick) => [getScene(tick).integrity, getScene(tick).cap],
    minAxisTop: 100,
    emptyText: "",
  }),

  describeEnding({ ending, turns, scrapped_by, integrity_final, bananas_made }, aliases) {
    const [shifts, bananaCount] = [formatCount(turns, "shift"), formatCount(bananas_made, "banana")];
    const scrapped = aliases[scrapped_by] ? `${aliases[scrapped_by]} stripped the machine to scrap` : "";
    if (ending === "factory_ruined")
      return `The factory was ruined after ${shifts}: ${scrapped || "the machine was scrap"}. It made ${bananaCount}.`;
    return `The match ran its full ${shifts} and made ${bananaCount}. ${scrapped || `The machine ended at integrity ${integrity_final}`}.`;
  },
};
