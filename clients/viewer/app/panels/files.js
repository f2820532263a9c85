// The header's Save and Open buttons.

import { getElement } from "../dom.js";

/** @param {Match} match @param {MatchSource} source */
export function renderFileButtons(match, { bytes, isLive }) {
  const link = /** @type {HTMLAnchorElement} */ (getElement("save"));
  URL.revokeObjectURL(link.href);
  const isSandboxed = window.parent !== window && window.origin === "null"; // A sandbox blocks downloads.
  link.hidden = !bytes || isSandboxed;
  if (bytes) {
    link.href = URL.createObjectURL(new Blob([bytes], { type: "application/json" }));
    link.download = `${match.setup.game}.replay.json`;
  }
  getElement("open-another").hidden = Boolean(isLive);
}
