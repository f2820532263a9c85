// Keeps the `#tick=N&seat=S` or `#turn=N` of the page's URL consistent with what the viewer shows.

import { showToast } from "./panels/notices.js";
import { getLinkedPosition, getReplayUrl, removeFragmentParameters } from "./urls.js";

/** Apply the URL's position now and whenever the fragment changes. @param {import("./viewer.js").Viewer} viewer */
export function followLinks(viewer) {
  const replayUrl = getReplayUrl();
  /** @type {ReturnType<typeof getLinkedPosition> | null} */
  let linked = null;
  let isExplained = false;

  function applyLink() {
    linked = getLinkedPosition();
    isExplained = false;
    if (linked.tick !== null) Object.assign(viewer.playback, { time: linked.tick, playing: false });
    viewer.requestedSeat = linked.seat;
    viewer.redraw();
  }

  viewer.onRender = ({ match }) => {
    if (!linked) return;
    if (linked.tick === null && linked.turn !== null) {
      linked.tick = match.getTurnStart(linked.turn); // The length of a turn is known only once a match is loaded.
      Object.assign(viewer.playback, { time: linked.tick, playing: false });
    }
    const { tick, seat } = linked;
    if (!isExplained && match.isStateHidden && seat !== null && seat < match.names.length)
      showToast(
        `${match.setup.aliases[seat]}'s view is private until the match ends. This is the public view.`,
      );
    isExplained = true;
    if (viewer.requestedSeat === seat && (tick === null || viewer.playback.time === tick)) return;
    // A browser fires no event when the current URL is opened again, so a stale position must not stay in it.
    removeFragmentParameters("tick", "turn", "seat");
    linked = null;
  };

  applyLink();
  addEventListener("hashchange", () => {
    if (viewer.source.isLocalFile || getReplayUrl() !== replayUrl) location.reload();
    else applyLink();
  });
}
