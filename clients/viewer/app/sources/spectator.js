import { Match } from "../match.js";
import { postToParent, showStatus, showToast } from "../panels/notices.js";
import { getSocketUrl, getSpectatorUrl, getUrlParameter } from "../urls.js";
import { readReplay } from "./replay.js";
import { openSocket } from "./socket.js";

/** Show a live match. @param {import("../viewer.js").Viewer} viewer */
export function spectateMatch(viewer) {
  /** @type {Match} */
  let match;
  viewer.source = { url: null, isLive: true };
  openSocket(viewer, {
    getUrl: () => getSocketUrl("global"),
    rejectionHint: "The token in this link is wrong, or a proxy blocks WebSockets.",
    lastType: "finished",
    onReplay: (json) => showFinalReplay(viewer, json),
    onMessage(message, text) {
      if (message.type === "watching") {
        match = new Match(message.setup, message);
        // A shared link omits the token, so it could not show a state that only the token reveals.
        const needsToken = getUrlParameter("token") && !match.game.hasPublicState;
        showStatus("Waiting for orders", "warn");
        viewer.show(match, { url: needsToken ? null : getSpectatorUrl(), isLive: true });
        postToParent({ type: "ready" });
      } else if (message.type === "played") {
        const inferred = match.isStateHidden
          ? match.game.inferTurn(match, message.public, message.turn, [])
          : {};
        match.addTurn(message.turn, { ...message, ...inferred });
        showStatus("Live", "good");
      } else if (message.type === "finished") showFinalReplay(viewer, extractReplayJson(text));
    },
  });
}

/**
 * Return the text of the replay, which is the only object nested in a `finished` message.
 * Parsing and serializing it would round a 64-bit seed.
 * @param {string} messageJson
 */
function extractReplayJson(messageJson) {
  const members = messageJson.trim().slice(1, -1);
  return members.slice(members.indexOf("{"), members.lastIndexOf("}") + 1);
}

/** Replace the live record with the replay, and keep the playback position. @param {import("../viewer.js").Viewer} viewer @param {string} json */
export function showFinalReplay(viewer, json) {
  const match = readReplay(JSON.parse(json));
  showToast(null);
  showStatus("Finished");
  viewer.show(match, { url: getSpectatorUrl(), bytes: new Blob([json]) });
}
