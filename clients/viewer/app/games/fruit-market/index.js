// The viewer module of Fruit Market.

import { capitalize, formatCount } from "../../format.js";
import { TONE_COLORS } from "../../graphics/shapes.js";
import { drawBackground, drawScene, FRUIT_ICONS, LOW_METER_LEVEL } from "./draw.js";
import { createOrderForm, describeOffer, getGuide } from "./orders.js";
import { filterScene, inferTurn, parseFrame } from "./scene.js";
import { SCHEMA } from "./schema.js";

/** @type {Game<import("./scene.js").MarketScene>} */
export const game = {
  title: "Fruit Market",
  turnName: "round",
  colors: ["#ff6b5e", "#ff9f43", "#ffe14d", "#a8e650", "#86e3f7", "#6f9bff", "#ff94d2", "#f4f4f8"],
  hasPublicState: false,
  maxSayLength: 80,
  schema: SCHEMA,
  getTicksPerTurn: (rules) => rules.ticks_per_round,
  parseFrame,
  filterScene,
  inferTurn,
  drawBackground,
  drawScene,
  getGuide,
  createOrderForm,
  feedTitle: "The tape",

  getSeatStats({ match, scene, tick }, slot) {
    const status = scene.cogs[slot]?.status;
    if (!status) {
      const trades = match.getEventsUntil("trade", tick).filter(({ a, b }) => a === slot || b === slot);
      return [{ label: match.firstTick < 0 ? "Trades" : "Trades seen", value: trades.length }];
    }
    const ownFruit = match.roles?.[slot] ?? match.views.at(-1)?.you.farm_type;
    const createStockStat = (/** @type {string} */ fruit, /** @type {number} */ value) => ({
      label: `${capitalize(fruit)}s held${fruit === ownFruit ? " (its own fruit)" : ""}`,
      value,
      icon: FRUIT_ICONS[fruit],
    });
    return [
      ...(ownFruit ? [{ label: "Grows", value: `${ownFruit}s` }] : []),
      createStockStat("apple", status.apples),
      createStockStat("banana", status.bananas),
      {
        label: "Food",
        value: status.hunger,
        max: 100,
        tone: status.hunger < LOW_METER_LEVEL ? "bad" : "warn",
      },
      {
        label: "Stamina",
        value: status.stamina,
        max: 100,
        tone: status.stamina < LOW_METER_LEVEL ? "bad" : "good",
      },
    ];
  },

  describeOrder({ job, fruit, stall, offer }) {
    const target = { harvest: fruit && `${fruit}s`, market: stall }[
      /** @type {"harvest" | "market"} */ (job)
    ];
    return [capitalize(job), target && ` ${target}`, offer && `, ${describeOffer(offer)}`]
      .filter(Boolean)
      .join("");
  },

  describeEvent(event, aliases) {
    const privateEntry = { tone: /** @type {Tone} */ ("bad"), privateTo: event.seat };
    switch (event.k) {
      case "trade": {
        const [gave, got] = [formatCount(event.aGiveN, event.aGive), formatCount(event.bGiveN, event.bGive)];
        return {
          text: `${aliases[event.a]} and ${aliases[event.b]}: ${gave} for ${got}`,
          tone: "good",
          mark: "◆",
        };
      }
      case "starve":
        return { ...privateEntry, text: `${aliases[event.seat]} is starving`, mark: "▼" };
      case "exhausted":
        return { ...privateEntry, text: `${aliases[event.seat]} is exhausted` };
      default:
        return null;
    }
  },

  getChart({ match, tick }) {
    const trades = match.getEventsUntil("trade", tick);
    const getPrice = (/** @type {number} */ at) => {
      const trade = trades.findLast(({ t }) => t <= at);
      return trade && trade.applesPerBanana / 100;
    };
    return {
      title: "A banana's price, in apples",
      lines: [{ label: getPrice(tick)?.toFixed(2) ?? "", color: TONE_COLORS.warn }],
      getValues: (at) => [getPrice(at)],
      minAxisTop: 2,
      emptyText: "No trade yet",
    };
  },

  describeEnding({ ending, turns, total_trades, mean_rate_x100 }) {
    const rounds = formatCount(turns, "round");
    const trade = total_trades
      ? `${formatCount(total_trades, "trade")}, at a mean of ${(mean_rate_x100 / 100).toFixed(2)} apples a banana.`
      : "Nobody traded.";
    return ending === "famine"
      ? `Famine: after ${rounds} every cog was starving and exhausted. ${trade}`
      : `The match ran its full ${rounds}. ${trade}`;
  },
};
