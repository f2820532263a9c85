// The entry point: selects the source of the match.

import { getElement } from "./dom.js";
import { followLinks } from "./links.js";
import { postToParent } from "./panels/notices.js";
import { decodeBase64, downloadReplay, enableFileOpening, openReplay } from "./sources/file.js";
import { playSeat } from "./sources/seat.js";
import { spectateMatch } from "./sources/spectator.js";
import { getArenaUrl, getReplayUrl, getShareableUrl, parseRoute } from "./urls.js";
import { Viewer } from "./viewer.js";

document.body.dataset.view = "loading";
postToParent({ type: "loading" });
const viewer = new Viewer();
const embedded = getElement("embedded-replay").textContent;
const replayUrl = getReplayUrl();
const { mode } = parseRoute();

const arenaUrl = getArenaUrl();
if (arenaUrl) Object.assign(getElement("arena"), { href: arenaUrl, hidden: false });
followLinks(viewer);
enableFileOpening(viewer);
if (embedded) openReplay(viewer, async () => decodeBase64(embedded), { url: getShareableUrl() });
else if (replayUrl) openReplay(viewer, () => downloadReplay(replayUrl), { url: getShareableUrl() });
else if (mode === "player") playSeat(viewer);
else if (mode === "global") spectateMatch(viewer);
else document.body.dataset.view = "welcome";
