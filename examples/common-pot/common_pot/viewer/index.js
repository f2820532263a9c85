// The viewer module of Common Pot. It implements `Game` in the viewer's types.d.ts.

import { createElement } from "cogmatch/dom.js";
import { formatCount } from "cogmatch/format.js";
import { createRadioGroup } from "cogmatch/games/fields.js";
import { DARK_COLOR, drawCircle, drawRect, drawText, LIGHT_COLOR } from "cogmatch/graphics/shapes.js";

const COLORS = ["#ff6b5e", "#5ea8ff", "#ffd23f", "#6fe3a1"];

const locateSeat = (slot) => ({ x: 1 + 3 * slot, y: 5 });

export const game = {
  title: "Common Pot",
  turnName: "day",
  colors: COLORS,
  hasPublicState: false,
  maxSayLength: 0,
  schema: {
    board: {},
    rules: {},
    order: { give: "integer" },
    results: { last_pot: "integer" },
    events: { pot: { pot: "integer" } },
  },
  getTicksPerTurn: () => 1,

  // A full frame is the pot and every seat's coins; a seat frame is the pot and that seat's coins.
  parseFrame(frame, { setup, seat }) {
    const cogs = setup.aliases.map((_, slot) => {
      if (!frame || (seat !== null && slot !== seat)) return null;
      return { ...locateSeat(slot), score: frame[seat === null ? 1 + slot : 1] };
    });
    return { pot: frame?.[0], cogs };
  },
  filterScene: (scene, seat) => ({ ...scene, cogs: scene.cogs.map((cog, slot) => (slot === seat ? cog : null)) }),
  inferTurn: ({ setup }, { pot }, turn) => ({
    events: [{ t: turn - 1, k: "pot", pot }],
    orders: setup.aliases.map(() => null),
  }),

  drawBackground(context, { board }) {
    drawRect(context, (board.cols - 1) / 2, (board.rows - 1) / 2, board.cols, board.rows, 0, DARK_COLOR);
  },
  drawScene(context, { scene }) {
    drawCircle(context, 5.5, 1.5, 1.4, LIGHT_COLOR);
    drawText(context, String(scene.pot ?? "?"), 5.5, 1.5, 1, DARK_COLOR);
    for (const [slot, cog] of scene.cogs.entries()) {
      const { x, y } = locateSeat(slot);
      drawCircle(context, x, y, 0.9, COLORS[slot]);
      drawText(context, String(cog?.score ?? "?"), x, y, 0.7, DARK_COLOR);
    }
  },

  getSeatStats: () => [],
  describeOrder: ({ give }) => `Give ${give}`,
  describeEvent: ({ pot }) => ({ text: `The pot holds ${formatCount(pot, "coin")}`, tone: "plain" }),
  feedTitle: "Days",
  getChart: ({ getScene }) => ({
    title: "The pot",
    lines: [{ label: "coins", color: LIGHT_COLOR }],
    getValues: (tick) => [getScene(tick).pot],
    minAxisTop: 20,
    emptyText: "",
  }),
  describeEnding: ({ last_pot }) => `The last pot held ${formatCount(last_pot, "coin")}.`,

  getGuide: () => [["Give or keep", "Each day the pot is doubled and shared equally among all seats."]],
  createOrderForm(_match, { wage }, previous) {
    const options = Array.from({ length: wage + 1 }, (_, n) => ({ value: String(n), label: String(n) }));
    const give = createRadioGroup("give", "Give", options, String(previous?.give));
    return {
      fields: createElement("div", { className: "fields" }, give.element),
      readOrder: () => ({ give: Number(give.getValue()) }),
    };
  },
};
