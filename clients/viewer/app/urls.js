// Reads the page's URL, which can have any path prefix or be behind a proxy.

/** Split the path: `/matches/7/client/global` has the mode `global` and the prefix `/matches/7`. */
export function parseRoute() {
  const [, prefix = "", mode = ""] =
    location.pathname.match(/^(.*)\/client\/(global|player|replay)\/?$/) ?? [];
  return { prefix, mode };
}

/** Return the parameter `name` from the fragment, or else from the query. @param {string} name */
export function getUrlParameter(name) {
  return (
    new URLSearchParams(location.hash.slice(1)).get(name) ?? new URLSearchParams(location.search).get(name)
  );
}

/** @param {"global" | "player"} endpoint */
export function getSocketUrl(endpoint) {
  const address = new URLSearchParams(location.search).get("address");
  const url = new URL(
    address || `${location.origin}${parseRoute().prefix}/${endpoint}${location.search}`,
    location.href,
  );
  url.hash = "";
  return url.href.replace(/^http/, "ws");
}

export function getReplayUrl() {
  const { prefix, mode } = parseRoute();
  return (
    getUrlParameter("replay") ||
    (mode === "replay" ? `${location.origin}${prefix}/replay.json${location.search}` : null)
  );
}

/** Return the URL's `tick`, `turn` and `seat` parameters, with null for each that is absent or malformed. */
export function getLinkedPosition() {
  const parse = (/** @type {string} */ name, /** @type {RegExp} */ pattern) => {
    const value = getUrlParameter(name) ?? "";
    return pattern.test(value) ? Number(value) : null;
  };
  return { tick: parse("tick", /^-?\d+$/), turn: parse("turn", /^\d+$/), seat: parse("seat", /^\d+$/) };
}

/** Return the URL of the arena that serves this page, or null if no arena does. */
export function getArenaUrl() {
  return (
    parseRoute()
      .prefix.match(/^(.*\/)matches\/[^/]+$/)
      ?.map((path) => location.origin + path)[1] ?? null
  );
}

/** Remove `names` from the fragment, without navigating. @param {string[]} names */
export function removeFragmentParameters(...names) {
  const url = new URL(location.href);
  const fragment = new URLSearchParams(url.hash.slice(1));
  if (!names.some((name) => fragment.has(name))) return;
  for (const name of names) fragment.delete(name);
  url.hash = fragment.toString();
  history.replaceState(null, "", url);
}

/** Return the page's URL without its token, or null if it cannot be opened elsewhere, like `about:srcdoc`. */
export function getShareableUrl() {
  const url = new URL(location.href);
  if (!["http:", "https:", "file:"].includes(url.protocol)) return null;
  for (const name of ["token", "address", "slot", "turn", "tick", "seat"]) url.searchParams.delete(name);
  return url.href;
}

/** Return the public URL of this page's live match, or null if only the `address` parameter locates it. */
export function getSpectatorUrl() {
  return getUrlParameter("address") ? null : `${location.origin}${parseRoute().prefix}/client/global`;
}

/** Return the URL of this page's match's replay, or null if only the `address` parameter locates the match. */
export function getMatchReplayUrl() {
  return getUrlParameter("address") ? null : `${location.origin}${parseRoute().prefix}/replay.json`;
}

/** @param {string} sourceUrl @param {number} tick @param {number | null} seat */
export function buildPositionUrl(sourceUrl, tick, seat) {
  const url = new URL(sourceUrl);
  const fragment = new URLSearchParams(url.hash.slice(1));
  fragment.delete("turn");
  fragment.set("tick", String(tick));
  if (seat === null) fragment.delete("seat");
  else fragment.set("seat", String(seat));
  url.hash = fragment.toString();
  return url.href;
}
