/** @param {number} n @param {string} noun */
export function formatCount(n, noun) {
  return `${n} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {string} text */
export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {unknown} error */
export function getErrorMessage(error) {
  return error instanceof Error ? error.message : String(error);
}

const FALLBACK_CAUSES = new Map([
  ["absent", "disconnected"],
  ["late", "late"],
  ["invalid", "invalid order"],
  ["passed", "passed"],
]);

/** Describe why the fallback played the order `played`. @param {PlayedOrder} played */
export function describeFallbackCause(played) {
  return FALLBACK_CAUSES.get(played.cause ?? "") ?? "no order";
}
