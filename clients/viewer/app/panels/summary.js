// The text around the board: the heading, the game's overview, the event feed and the guide.

import { createElement, getElement, renderChildren, setText } from "../dom.js";
import { capitalize } from "../format.js";
import { renderStats } from "./stats.js";

const FEED_LENGTH = 8;

/** @param {RenderState} state */
export function renderSummary(state) {
  const { match, tick, seat } = state;
  const { game, setup } = match;
  if (!document.title.startsWith(game.title)) document.title = `${game.title} · cogmatch`;
  setText(getElement("title"), game.title);
  setText(getElement("variant"), setup.variant === setup.game ? "" : setup.variant);
  setText(getElement("turn"), `${capitalize(game.turnName)} ${match.getTurnAt(tick)} of ${setup.turns}`);

  const overview = game.getOverview?.(state);
  getElement("overview").hidden = !overview;
  if (overview) {
    setText(getElement("overview-title"), overview.title);
    renderStats(getElement("overview-stats"), overview.stats);
  }

  const feedEntries = match.getFeedEntries(seat).filter((entry) => entry.t <= tick);
  setText(getElement("feed-title"), game.feedTitle);
  renderChildren(getElement("feed"), [match, seat, feedEntries.length], () =>
    feedEntries.length
      ? feedEntries.slice(-FEED_LENGTH).reverse().map(createFeedItem)
      : [createElement("li", {}, "Nothing yet.")],
  );

  // The guide replaces the charts until the first turn has been played.
  document.body.classList.toggle("unplayed", match.lastTick < 0 && !match.results);
  for (const guide of [getElement("guide"), getElement("help-guide")]) {
    renderChildren(guide, [setup], () =>
      game
        .getGuide(setup.rules)
        .map(([title, text]) =>
          createElement("section", {}, createElement("h2", {}, title), createElement("p", {}, text)),
        ),
    );
  }
}

/** @param {FeedEntry} entry */
function createFeedItem({ t, text, tone, mark }) {
  const glyph = createElement("i", { className: tone, ariaHidden: "true" }, mark ?? "·");
  return createElement(
    "li",
    {},
    glyph,
    createElement("span", {}, text),
    createElement("small", {}, `tick ${t}`),
  );
}
