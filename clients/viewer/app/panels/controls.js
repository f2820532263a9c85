// Playback buttons, scrubber and keyboard shortcuts.

import { createElement, getElement, renderChildren, setText } from "../dom.js";
import { SPEEDS } from "../playback.js";
import { buildPositionUrl } from "../urls.js";
import { showToast } from "./notices.js";

/** Where marks would overlap, the first of these tones is shown. @type {Tone[]} */
const MARK_PRIORITY = ["bad", "warn", "good", "plain"];

/** @type {Record<string, string>} */
const KEYS = {
  " ": "play",
  k: "play",
  arrowleft: "back",
  arrowright: "forward",
  "[": "turnBack",
  "]": "turnForward",
  p: "previousEvent",
  n: "nextEvent",
  home: "start",
  end: "end",
  "-": "slower",
  "+": "faster",
  "=": "faster",
  l: "loop",
  c: "link",
  f: "fullscreen",
  "?": "help",
  0: "everyone",
};

/** @param {import("../viewer.js").Viewer} viewer */
export function createControlsRenderer(viewer) {
  const scrubber = /** @type {HTMLInputElement} */ (getElement("scrubber"));
  const speed = /** @type {HTMLSelectElement} */ (getElement("speed"));
  /** @type {RenderState} */
  let rendered;

  const seek = (/** @type {number} */ tick) => {
    viewer.playback.time = rendered.match.clampTick(tick);
  };
  const pauseAt = (/** @type {number | undefined} */ tick) => {
    if (tick === undefined) return;
    seek(tick);
    viewer.playback.playing = false;
  };
  const getKeyEvents = () => rendered.match.getFeedEntries(rendered.seat).filter((entry) => entry.mark);

  /** @type {Record<string, () => unknown>} */
  const actions = {
    play: () => viewer.playback.toggle(rendered.match),
    back: () => pauseAt(rendered.tick - 1),
    forward: () => pauseAt(rendered.tick + 1),
    turnBack: () =>
      seek(
        rendered.match.getTurnStart(rendered.match.getTurnAt(rendered.tick - (rendered.isAnimating ? 5 : 1))),
      ),
    turnForward: () => seek(rendered.match.getTurnStart(rendered.match.getTurnAt(rendered.tick) + 1)),
    previousEvent: () => pauseAt(getKeyEvents().findLast((entry) => entry.t < rendered.tick)?.t),
    nextEvent: () => pauseAt(getKeyEvents().find((entry) => entry.t > rendered.tick)?.t),
    start: () => seek(rendered.match.firstTick),
    end: () => seek(rendered.match.lastTick),
    slower: () => viewer.playback.changeSpeed(-1),
    faster: () => viewer.playback.changeSpeed(1),
    loop: () => Object.assign(viewer.playback, { loops: !viewer.playback.loops }),
    link: () => viewer.source.url && copyLink(viewer.source.url, rendered),
    fullscreen: () => getElement("fullscreen").hidden || toggleFullscreen(),
    help: () => /** @type {HTMLDialogElement} */ (getElement("help")).showModal(),
    everyone: () => viewer.setPerspective(null),
  };
  const runAction = (/** @type {() => unknown} */ action) => {
    if (!viewer.match) return;
    action();
    viewer.draw();
  };

  for (const button of document.querySelectorAll("button")) {
    const { action } = button.dataset;
    if (action) button.onclick = () => runAction(actions[action]);
    else if (button.matches(".close")) button.onclick = () => button.closest("dialog")?.close();
  }
  // Blur a clicked button, so that Space toggles playback. A button focused by keyboard keeps Space.
  addEventListener("click", ({ detail }) => {
    if (detail && document.activeElement instanceof HTMLButtonElement) document.activeElement.blur();
  });
  getElement("fullscreen").hidden = !document.fullscreenEnabled;
  speed.append(
    ...SPEEDS.map((multiplier) => createElement("option", { value: String(multiplier) }, `${multiplier}×`)),
  );
  speed.onchange = () => Object.assign(viewer.playback, { speed: Number(speed.value) });
  scrubber.oninput = () => runAction(() => seek(scrubber.valueAsNumber));
  addEventListener("keydown", (event) => {
    if (shouldIgnoreKey(event)) return;
    const seat = /^[1-9]$/.test(event.key) ? Number(event.key) - 1 : null;
    const action = seat === null ? actions[KEYS[event.key.toLowerCase()]] : () => viewer.setPerspective(seat);
    if (!action || !viewer.match) return;
    event.preventDefault();
    runAction(action);
  });

  return (/** @type {RenderState} */ state) => {
    rendered = state;
    const { match, tick, seat } = state;
    const toFraction = (/** @type {number} */ at) => (at + 1) / Math.max(match.finalTick + 1, 1);
    const tickLabel = tick < 0 ? "Start" : `Tick ${tick}`;
    Object.assign(scrubber, { max: match.finalTick, value: tick, ariaValueText: tickLabel });
    scrubber.style.setProperty("--played", `${100 * toFraction(tick)}%`);
    scrubber.style.setProperty("--recorded", `${100 * toFraction(match.lastTick)}%`);
    setText(getElement("tick"), tickLabel);
    if (speed.value !== String(viewer.playback.speed)) speed.value = String(viewer.playback.speed);
    getElement("play").ariaLabel = viewer.playback.playing ? "Pause" : "Play";
    getElement("loop").ariaPressed = String(viewer.playback.loops);
    getElement("link").hidden = viewer.source.url === null;
    getElement("everyone").hidden = seat === null || match.seat !== null;
    if (seat !== null) setText(getElement("everyone"), `Seeing as ${match.setup.aliases[seat]} · show all`);

    const marks = getElement("marks");
    renderChildren(marks, [match, match.version, seat, marks.clientWidth], () => {
      const minTickGap = ((marks.clientHeight + 1) / marks.clientWidth) * (match.finalTick + 1); // Marks are square.
      return selectMarks(getKeyEvents(), minTickGap).map(({ t, text, tone, mark }) => {
        const title = `Tick ${t}: ${text}`;
        const button = createElement(
          "button",
          { className: tone, title, ariaLabel: title, tabIndex: -1 },
          mark ?? "",
        );
        button.style.left = `${100 * toFraction(t)}%`;
        button.onclick = () => runAction(() => pauseAt(t));
        return button;
      });
    });
  };
}

/** Return entries that are at least `minTickGap` apart. @param {FeedEntry[]} entries @param {number} minTickGap */
function selectMarks(entries, minTickGap) {
  /** @type {FeedEntry[]} */
  const selected = [];
  for (const entry of MARK_PRIORITY.flatMap((tone) => entries.filter((entry) => entry.tone === tone))) {
    if (selected.every(({ t }) => Math.abs(t - entry.t) >= minTickGap)) selected.push(entry);
  }
  return selected;
}

/** Whether the browser, a form or a focused button should handle the key instead. @param {KeyboardEvent} event */
function shouldIgnoreKey({ target, key, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey || !(target instanceof Element)) return true;
  return target.closest("form, dialog") !== null || (key === " " && target.matches("button"));
}

async function toggleFullscreen() {
  try {
    await (document.fullscreenElement
      ? document.exitFullscreen()
      : document.documentElement.requestFullscreen());
  } catch {
    showToast("The browser did not allow full screen.");
  }
}

/** @param {string} sourceUrl @param {RenderState} state */
async function copyLink(sourceUrl, { tick, seat }) {
  const input = /** @type {HTMLInputElement} */ (getElement("link-text"));
  input.value = buildPositionUrl(sourceUrl, tick, seat);
  /** @type {HTMLDialogElement} */ (getElement("link-dialog")).showModal();
  input.select();
  try {
    await navigator.clipboard.writeText(input.value);
    setText(getElement("link-title"), `Copied: a link to tick ${tick}`);
  } catch {
    setText(getElement("link-title"), `A link to tick ${tick}`); // Plain HTTP and framed pages have no clipboard.
  }
}
