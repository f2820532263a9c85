// The code below plays one seat with `bot`, which may be async. It requires Node.js 26, and no packages.

const SEAT_URL = process.env.COWORLD_PLAYER_WS_URL;
const RECONNECT_TIMEOUT_MS = 180_000; // For a server that is starting or restarting.
const TERMINAL_CLOSE_CODES = [4000, 4001]; // Seat replaced, match void.
let lastTurn = { turn: 0 }; // Caches the reply, so that a reconnect does not call `bot` twice for one turn.

async function buildReply({ turn, view }) {
  try {
    return JSON.stringify({ type: "order", turn, order: await bot(view) });
  } catch (error) {
    console.error(`turn ${turn} failed, so the fallback plays:`, error);
    return JSON.stringify({ type: "pass", turn });
  }
}

function connect(retryDeadline) {
  const socket = new WebSocket(SEAT_URL, "cogmatch.v1");
  let hasEnded = false;
  socket.onmessage = async ({ data }) => {
    const message = JSON.parse(data);
    const { type, turn } = message;
    if (type === "turn" && !message.ordered) {
      if (lastTurn.turn !== turn) lastTurn = { turn, reply: buildReply(message) };
      socket.send(await lastTurn.reply);
    } else if (type === "error") {
      console.error(`turn ${turn}: ${message.code}: ${message.message}`);
      if (message.code === "invalid_order") socket.send(JSON.stringify({ type: "pass", turn }));
    } else if (type === "end") {
      hasEnded = true;
    }
  };
  socket.onopen = () => {
    retryDeadline = undefined;
  };
  socket.onclose = socket.onerror = ({ code, reason }) => {
    socket.onclose = socket.onerror = null; // Some versions of Node.js send both.
    retryDeadline ??= Date.now() + RECONNECT_TIMEOUT_MS;
    if (hasEnded) process.exit(0);
    if (TERMINAL_CLOSE_CODES.includes(code)) exitWithError(`the server closed the seat: ${reason}`);
    if (Date.now() > retryDeadline) exitWithError("the server cannot be reached, or rejects this slot and token");
    setTimeout(connect, 250, retryDeadline);
  };
}

function exitWithError(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

if (!SEAT_URL) {
  exitWithError("no seat URL: set COWORLD_PLAYER_WS_URL, or start this file with `cogmatch play`");
} else {
  connect();
}
