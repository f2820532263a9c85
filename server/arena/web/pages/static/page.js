// Refreshes a live page in place, and shows times in the browser's time zone.

const FETCH_TIMEOUT_MS = 15000;
const SELECTION_TIMEOUT_MS = 15000;
const ZONED_STYLE = { dateStyle: "medium", timeStyle: "long" };
const main = document.querySelector("main");
let selectionChangedAt = 0;

function localizeTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const isToday = date.toDateString() === new Date().toDateString();
    const style = isToday ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" };
    time.textContent = date.toLocaleString([], time.hasAttribute("data-zoned") ? ZONED_STYLE : style);
  }
}

/** Whether replacing the content would discard a recent text selection, a click in progress or an input. */
function isUserInteracting() {
  const isSelecting = !getSelection().isCollapsed && Date.now() < selectionChangedAt + SELECTION_TIMEOUT_MS;
  return isSelecting || main.querySelector("a:active, form:focus-within") !== null;
}

/** Replace the content with that of `newMain`, and keep the focus on the equivalent link. */
function replaceContent(newMain) {
  const focused = document.activeElement;
  const findEquivalentLinks = () => [...main.querySelectorAll("a")].filter((link) => link.href === focused.href);
  const index = findEquivalentLinks().indexOf(focused);
  main.replaceChildren(...newMain.childNodes);
  if (index < 0) return;
  const links = findEquivalentLinks();
  (links[index] ?? links[0] ?? main).focus({ preventScroll: true });
}

/** Return the page's current document, or null if the arena is unavailable. */
async function fetchPage() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
    if (response.status === 429 || response.status >= 500) return null;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return page.querySelector("main") && page;
  } catch {
    return null;
  }
}

function applyPage(page) {
  const newMain = page.querySelector("main");
  localizeTimes(newMain);
  document.title = page.title;
  main.toggleAttribute("data-live", newMain.hasAttribute("data-live"));
  if (newMain.innerHTML !== main.innerHTML) replaceContent(newMain);
}

async function refreshWhileLive() {
  let pendingPage = null;
  while (main.hasAttribute("data-live")) {
    await new Promise((resolve) => setTimeout(resolve, main.dataset.refreshSeconds * 1000));
    // A temporary server exits after its last match, so a hidden tab cannot catch up later.
    if (document.hidden && !main.hasAttribute("data-temporary")) continue;
    const page = await fetchPage();
    pendingPage = page ?? pendingPage;
    if (pendingPage && !isUserInteracting()) {
      applyPage(pendingPage);
      pendingPage = null;
    }
    document.getElementById("offline-notice").hidden = page !== null || !main.hasAttribute("data-live");
  }
}

document.addEventListener("selectionchange", () => (selectionChangedAt = Date.now()));
localizeTimes(main);
refreshWhileLive();
