// Wire types (see protocol/match/records.py), and the `Game` interface that a game's viewer module implements.

type Context2D = CanvasRenderingContext2D;
type Cell = number[];
type Point = { x: number; y: number };
type Rules = Record<string, number>;
type Match<S extends Scene = any> = import("./match.js").Match<S>;

interface Setup {
  game: string;
  variant: string;
  turns: number;
  aliases: string[];
  board: { cols: number; rows: number; [part: string]: any };
  rules: Rules;
}

interface PlayedOrder {
  order: any;
  source?: string;
  cause?: string;
}

interface GameEvent {
  t: number;
  k: string;
  [field: string]: any;
}

interface Results {
  reason: string;
  ending: string;
  turns: number;
  names: string[];
  scores: number[];
  win: boolean[];
  fallbacks: number[];
  late: number[];
  disconnects: number[];
  roles?: string[] | null;
  [field: string]: any;
}

/** One turn's record. An order is null if it is hidden from this client. */
interface TurnRecord {
  frames: number[][];
  events: GameEvent[];
  orders: (PlayedOrder | null)[];
}

/** The server's `status` message: see `Status` in protocol/messages.py. */
interface SeatStatus {
  type: "status";
  match_id: string;
  turn: number;
  is_open: boolean;
  deadline_ms: number | null;
  lobby: { missing: number[]; needed: number } | null;
  order: any;
  last_played: (PlayedOrder & { turn: number }) | null;
  fallback_count: number;
}

/** The order that the user wants played in one turn, acknowledged or not. */
interface Submission {
  matchId: string;
  turn: number;
  order: any;
}

type ConnectionState = "connecting" | "replaced" | "void" | "finished";
type SeatPhase = ConnectionState | "waiting" | "choosing" | "missed" | "sending" | "accepted";
type SeatEvent =
  | SeatStatus
  | { type: ConnectionState }
  | { type: "submit"; order: object }
  | { type: "error"; code: string; message: string; turn: number | null };

interface SeatState {
  /** It is "open" from the first `status` of a connection. */
  connection: ConnectionState | "open";
  status: SeatStatus | null;
  submission: Submission | null;
  /** Whether `submission` was sent on the current connection. */
  isSent: boolean;
  /** The latest closed turn for which the user submitted an order. */
  lastSubmittedTurn: number | null;
  /** Why the server rejected the last submission of this turn. */
  rejection: string | null;
  /** Submissions are ignored until this time, in milliseconds. */
  guardUntil: number;
}

/** Where the displayed match came from. */
interface MatchSource {
  /** A URL that shows the same match to anyone who opens it, or null if there is none. */
  url: string | null;
  /** The replay's JSON, exactly as it was received. */
  bytes?: Blob;
  isLive?: boolean;
  /** Whether the user opened a file in place of the match at the page's URL. */
  isLocalFile?: boolean;
}

/** A parsed frame. A cog that is not visible is null. */
interface Scene {
  cogs: ((Point & { score?: number }) | null)[];
}

/** Everything needed to render one animation frame. */
interface RenderState<S extends Scene = any> {
  match: Match<S>;
  /** The last tick played, or -1 before the first. */
  tick: number;
  /** `tick` plus the elapsed fraction of the next tick, for interpolation. */
  time: number;
  isAnimating: boolean;
  /** The slot whose perspective is rendered, or null for the full state. */
  seat: number | null;
  scene: S;
  getScene(tick: number): S;
}

type Tone = "good" | "bad" | "warn" | "plain";

/** An event as text. An entry with a `mark` is a key event, and is shown on the scrubber. */
interface FeedEntry {
  t: number;
  text: string;
  tone: Tone;
  mark?: string;
  /** The only slot that can see the entry, if the game has no public state. */
  privateTo?: number;
}

/** A labelled value, rendered as a bar if it has a `max`. */
interface Stat {
  label: string;
  value: string | number;
  max?: number;
  icon?: (context: Context2D) => void;
  tone?: Tone;
}

interface Chart {
  title: string;
  lines: { label: string; color: string; dash?: number[] }[];
  /** Each line's value at `tick`, or undefined if it has none. */
  getValues(tick: number): (number | undefined)[];
  /** The top of the y axis is a multiple of this value. */
  minAxisTop: number;
  /** Shown while no line has a value. */
  emptyText: string;
}

/** An order form whose every state is a valid order. */
interface OrderForm {
  fields: HTMLElement;
  readOrder(): object;
}

interface Game<S extends Scene = any> {
  title: string;
  turnName: string;
  colors: string[];
  hasPublicState: boolean;
  maxSayLength: number;
  /**
   * Every field of a replay that this module reads, in the notation of schema.js. A replay that does
   * not match is rejected on loading. `events` has one schema per event kind.
   */
  schema: { board: object; rules: object; order?: object; results?: object; events?: Record<string, object> };
  getTicksPerTurn(rules: Rules): number;
  /** `frame` is null if the state is hidden. Throws if `frame` is malformed. */
  parseFrame(frame: number[] | null, match: Match<S>): S;
  /** Reduce a full `scene` to what `seat` can see. */
  filterScene(scene: S, seat: number, rules: Rules): S;
  /** Derive a turn's events and orders from `view`, which seats and anonymous spectators receive instead. */
  inferTurn(match: Match<S>, view: any, turn: number, frames: number[][]): Omit<TurnRecord, "frames">;

  /** Both use one cell as the unit. `zoom` is the text scale, above 1 when cells are too small to read. */
  drawBackground(context: Context2D, setup: Setup, zoom: number): void;
  drawScene(context: Context2D, state: RenderState<S>, zoom: number): void;

  getOverview?(state: RenderState<S>): { title: string; stats: Stat[] };
  getSeatStats(state: RenderState<S>, slot: number): Stat[];
  describeOrder(order: any): string;
  describeEvent(event: GameEvent, aliases: string[]): Omit<FeedEntry, "t"> | null;
  feedTitle: string;
  getChart(state: RenderState<S>): Chart;
  /** Describe a match that ended by the game's own rules. */
  describeEnding(results: Results, aliases: string[]): string;

  /** An introduction for a first-time player, as [heading, text] pairs. */
  getGuide(rules: Rules): [string, string][];
  /** The fields start with the values of the order `previous`, if it is given. */
  createOrderForm(match: Match<S>, view: any, previous: any): OrderForm;
}
