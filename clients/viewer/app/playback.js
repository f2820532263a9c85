export const SPEEDS = [0.25, 0.5, 1, 2, 4, 8, 16];
const TICKS_PER_SECOND = 10;
const LOOP_DELAY_SECONDS = 8;

/** The playback clock, independent of the speed of the match. It stops at the last recorded tick. */
export class Playback {
  /** In ticks. It can exceed `match.lastTick` while a reconnected spectator receives the match again. */
  time = -1;
  playing = true;
  speed = 1;
  loops = false;
  #secondsAtEnd = 0;

  /** @param {Match} match @param {number} seconds */
  advance(match, seconds) {
    if (!this.playing) return;
    if (this.time < match.lastTick) {
      this.#secondsAtEnd = 0;
      this.time = match.clampTick(match.clampTick(this.time) + seconds * TICKS_PER_SECOND * this.speed);
    } else if (match.results) {
      this.#secondsAtEnd += seconds;
      if (!this.loops) this.playing = false;
      else if (this.#secondsAtEnd > LOOP_DELAY_SECONDS) this.time = match.firstTick;
    }
  }

  /** @param {Match} match */
  toggle(match) {
    this.playing = !this.playing;
    if (!this.playing) this.time = Math.floor(this.time);
    else if (match.results && this.time >= match.lastTick) this.time = match.firstTick;
  }

  /** @param {number} steps */
  changeSpeed(steps) {
    this.speed = SPEEDS[SPEEDS.indexOf(this.speed) + steps] ?? this.speed;
  }
}
