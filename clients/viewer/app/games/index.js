/** Each installed game's viewer module, by name. The page fills it before main.js runs. @type {Map<string, Game>} */
export const GAMES = new Map();
