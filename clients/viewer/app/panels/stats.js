import { createElement, createIcon, renderChildren, setText } from "../dom.js";

/** Render `stats` into `list`. Elements are rebuilt only when the labels change. @param {HTMLElement} list @param {Stat[]} stats */
export function renderStats(list, stats) {
  renderChildren(
    list,
    stats.map((stat) => stat.label),
    () => stats.map(createStatElement),
  );
  stats.forEach(({ value, max, tone = "plain" }, index) => {
    const element = /** @type {HTMLElement} */ (list.children[index]);
    element.className = `stat ${tone}${max ? " bar" : ""}`;
    if (max) element.style.setProperty("--fill", `${(100 * Number(value)) / max}%`);
    setText(/** @type {HTMLElement} */ (element.lastElementChild), String(value));
  });
}

/** @param {Stat} stat */
function createStatElement(stat) {
  return createElement(
    "span",
    {},
    stat.icon ? createIcon(stat.icon, stat.label) : createElement("span", {}, stat.label),
    createElement("b"),
  );
}
