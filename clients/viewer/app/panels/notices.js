// Status output: for the user, and for a parent window that embeds the page.

import { createElement, getElement, setText } from "../dom.js";

/** @param {string} text @param {Tone} tone */
export function showStatus(text, tone = "plain") {
  setText(getElement("status"), text);
  getElement("status").className = `pill ${tone}`;
}

/** Show a banner above the match, or hide it if `text` is null. @param {string | null} text @param {{label: string, onClick: () => void}} [action] */
export function showNotice(text, action) {
  const buttons = action ? [createElement("button", { onclick: action.onClick }, action.label)] : [];
  getElement("notice").hidden = text === null;
  getElement("notice").replaceChildren(createElement("span", {}, text ?? ""), ...buttons);
}

/** Show a message until the user dismisses it, or hide it if `text` is null. @param {string | null} text */
export function showToast(text) {
  const dismiss = createElement("button", { onclick: () => showToast(null) }, "Dismiss");
  getElement("toast").hidden = text === null;
  getElement("toast").replaceChildren(createElement("span", {}, text ?? ""), dismiss);
}

/** @param {string} title @param {string} cause */
export function showFailure(title, cause) {
  document.body.dataset.view = "failure";
  showStatus("Error", "bad");
  setText(getElement("card-title"), title);
  setText(getElement("card-text"), cause);
  postToParent({ type: "error", message: `${title}. ${cause}` });
}

/** @param {{type: "loading" | "ready" | "error", message?: string}} message */
export function postToParent(message) {
  if (window.parent !== window) window.parent.postMessage({ src: "coworld-replay", ...message }, "*");
}
