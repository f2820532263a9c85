// Loads a replay from bytes: downloaded, embedded in the page, selected or dropped.

import { getElement } from "../dom.js";
import { getErrorMessage } from "../format.js";
import { postToParent, showNotice, showStatus, showToast } from "../panels/notices.js";
import { Playback } from "../playback.js";
import { removeFragmentParameters } from "../urls.js";
import { readReplay } from "./replay.js";

const MAX_REPLAY_MIB = 16;
const CHUNK_BYTES = 16_384;
const EXPORTED_REPLAY = /id="embedded-replay" type="application\/gzip">([\w+/=]+)/;

/** @param {import("../viewer.js").Viewer} viewer @param {() => Promise<Blob>} load @param {MatchSource} source */
export async function openReplay(viewer, load, source) {
  viewer.source = source;
  try {
    const { replay, bytes } = await parseReplayFile(await load());
    if (viewer.source !== source) return; // Another file was opened meanwhile.
    const match = readReplay(replay);
    viewer.playback.loops = true;
    showStatus("Replay");
    viewer.show(match, { ...source, bytes });
    // Use a timer, because browsers suspend animation frames while the page is hidden.
    if (viewer.match) setTimeout(() => postToParent({ type: "ready" }));
  } catch (error) {
    if (viewer.source === source)
      viewer.fail("This replay cannot be opened", `The cause: ${getErrorMessage(error)}.`);
  }
}

/** @param {string} url */
export async function downloadReplay(url) {
  const response = await fetch(url).catch(() => {
    throw new Error("its server cannot be reached, or does not let this page read it");
  });
  if (response.status === 409) throw new Error("its match has not finished");
  if (!response.ok || !response.body)
    throw new Error(`its server answered with HTTP status ${response.status}`);
  return readLimited(response.body);
}

/** @param {import("../viewer.js").Viewer} viewer */
export function enableFileOpening(viewer) {
  const openFile = (/** @type {File | undefined} */ file) => {
    if (!file) return;
    if (viewer.source.isLive)
      return showToast("This page shows a live match. It opens replays once that has ended.");
    Object.assign(viewer, { match: null, playback: new Playback(), requestedSeat: null });
    removeFragmentParameters("replay", "tick", "turn", "seat");
    showNotice(null);
    showToast(null);
    openReplay(viewer, () => readLimited(file.stream()), { url: null, isLocalFile: true });
  };
  const fileInput = /** @type {HTMLInputElement} */ (getElement("file"));
  fileInput.onchange = () => {
    openFile(fileInput.files?.[0]);
    fileInput.value = "";
  };
  for (const id of ["open", "open-another"]) getElement(id).onclick = () => fileInput.click();
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault(); // By default, the browser navigates to the file.
    openFile(event.dataTransfer?.files[0]);
  });
}

/** @param {string} text */
export function decodeBase64(text) {
  const wholeGroups = text.slice(0, text.length - (text.length % 4)); // A truncated file fails later, as gzip.
  return new Blob([Uint8Array.from(atob(wholeGroups), (character) => character.charCodeAt(0))]);
}

/**
 * Parse JSON in UTF-8 or UTF-16, optionally gzipped, or a page exported by `cogmatch replay --html`.
 * @param {Blob} blob @returns {Promise<{replay: unknown, bytes: Blob}>}
 */
async function parseReplayFile(blob, isExported = false) {
  let bytes = new Uint8Array(await blob.arrayBuffer());
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) {
    const inflated = await readLimited(streamInChunks(bytes).pipeThrough(new DecompressionStream("gzip")));
    bytes = new Uint8Array(await inflated.arrayBuffer());
  }
  if (!bytes.length) throw new Error("the file is empty");
  const text = new TextDecoder({ 255: "utf-16le", 254: "utf-16be" }[bytes[0]] ?? "utf-8").decode(bytes);
  if (!isExported && text.trimStart().startsWith("<")) {
    const [, base64] = text.match(EXPORTED_REPLAY) ?? [];
    if (!base64) throw new Error("it is a web page that contains no replay");
    return parseReplayFile(decodeBase64(base64), true);
  }
  try {
    return { replay: JSON.parse(text), bytes: new Blob([bytes]) };
  } catch (error) {
    throw new Error(`it is truncated or is not JSON (${getErrorMessage(error)})`);
  }
}

/** Small chunks bound memory: a browser inflates a whole chunk at once, by up to 1000 times. @param {Uint8Array<ArrayBuffer>} bytes */
function streamInChunks(bytes) {
  let start = 0;
  return new ReadableStream({
    pull(stream) {
      if (start >= bytes.length) return stream.close();
      stream.enqueue(bytes.subarray(start, start + CHUNK_BYTES));
      start += CHUNK_BYTES;
    },
  });
}

/** Read `stream` into a Blob. Throws if it exceeds MAX_REPLAY_MIB. @param {ReadableStream<Uint8Array<ArrayBuffer>>} stream */
async function readLimited(stream) {
  const reader = stream.getReader();
  const chunks = [];
  for (let size = 0; size <= MAX_REPLAY_MIB * 2 ** 20;) {
    const { done, value } = await reader.read().catch((error) => {
      throw new Error(`it is truncated or damaged (${getErrorMessage(error)})`);
    });
    if (done) return new Blob(chunks);
    chunks.push(value);
    size += value.length;
  }
  await reader.cancel();
  throw new Error(`it is larger than the limit of ${MAX_REPLAY_MIB} MiB`);
}
