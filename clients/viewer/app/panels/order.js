import { getElement, setText } from "../dom.js";
import { canEdit, canSubmit, getPhase } from "../seat-state.js";
import { describeGoal, describeMiss, describePhase } from "./seat-text.js";

const WARNING_SECONDS = 10;
const CLOCK_INTERVAL_MS = 100;

/** Renders a SeatState as the order form and its countdown. The game supplies the fields. */
export class OrderPanel {
  #form = /** @type {HTMLFormElement} */ (getElement("order"));
  #fields = /** @type {HTMLFieldSetElement} */ (getElement("order-fields"));
  /** Never replaced or disabled, so that its text, focus and on-screen keyboard survive a change of turn. */
  #say = /** @type {HTMLInputElement} */ (getElement("say"));
  /** The game's fields, and the inputs that they were built from. @type {{form: OrderForm, match: Match, turn: number, orderJson: string} | null} */
  #built = null;
  /** @type {SeatState | null} */
  #state = null;
  #deadline = 0;
  #hadFocus = false;
  #timer = setInterval(() => this.#renderClock(), CLOCK_INTERVAL_MS);

  /** @param {(order: object) => void} onSubmit */
  constructor(onSubmit) {
    this.#form.onkeydown = (event) => !(event.repeat && event.key === "Enter");
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      if (this.#built)
        onSubmit({ ...this.#built.form.readOrder(), say: removeLoneSurrogates(this.#say.value) });
    };
  }

  /** @param {SeatState} state @param {Match | null} match */
  render(state, match) {
    const previous = this.#state;
    const { status } = state;
    const phase = getPhase(state);
    this.#state = state;
    this.#form.dataset.phase = phase;
    this.#form.hidden = !match || phase === "void" || phase === "finished";
    document.body.classList.toggle("seated", !this.#form.hidden);
    if (phase === "void" || phase === "finished") clearInterval(this.#timer);
    if (!match || !status || this.#form.hidden) return;

    const { game, setup } = match;
    if (status !== previous?.status) this.#deadline = performance.now() + (status.deadline_ms ?? 0);
    if (previous?.status && previous.status.turn !== status.turn) {
      // Text that was played is cleared. Text of a missed turn is kept.
      if (previous.status.order || status.last_played?.source !== "fallback") this.#say.value = "";
    }
    this.#hadFocus ||= this.#fields.contains(document.activeElement);
    this.#renderFields(state, status, match);
    this.#fields.disabled = this.#say.readOnly = !canEdit(state);
    if (canEdit(state)) this.#restoreFocus();

    const title = `Your order for ${game.turnName} ${status.turn} of ${setup.turns}`;
    setText(getElement("order-title"), status.turn ? title : "The match has not started");
    setText(getElement("order-goal"), describeGoal(status, match));
    setText(getElement("order-miss"), state.submission ? "" : describeMiss(state, match));
    setText(getElement("order-note"), describePhase(state, match));
    getElement("order-inputs").hidden = getElement("send").hidden = !this.#built;
    this.#renderClock();
  }

  /** Rebuild the fields for a new turn, or to show the submitted order. @param {SeatState} state @param {SeatStatus} status @param {Match} match */
  #renderFields({ submission }, { turn, last_played }, match) {
    const view = match.views[turn - 1];
    if (!view) return;
    const orderJson = JSON.stringify(submission?.order ?? null);
    const isSameTurn = this.#built?.turn === turn && this.#built?.match === match;
    if (isSameTurn && (!submission || this.#built?.orderJson === orderJson)) return;

    const lastOrder = last_played?.source === "fallback" ? undefined : last_played?.order;
    const form = match.game.createOrderForm(
      match,
      view,
      submission?.order ?? lastOrder ?? this.#built?.form.readOrder(),
    );
    this.#built = { form, match, turn, orderJson };
    this.#fields.replaceChildren(form.fields);
    this.#say.maxLength = match.game.maxSayLength;
    this.#say.placeholder = `to ${match.game.hasPublicState ? "the other seats" : "spectators only"} (optional)`;
    if (submission) this.#say.value = submission.order.say ?? "";
  }

  /** Disabling or replacing the fields removes the focus, and keystrokes would then trigger shortcuts. */
  #restoreFocus() {
    const { activeElement } = document;
    const checked = /** @type {HTMLElement | null} */ (this.#fields.querySelector("input:checked"));
    if (this.#hadFocus && activeElement === document.body) checked?.focus({ preventScroll: true });
    this.#hadFocus = false;
  }

  #renderClock() {
    const state = this.#state;
    if (!state?.status) return;
    const { deadline_ms, lobby, is_open } = state.status;
    const seconds = Math.max(0, Math.ceil((this.#deadline - performance.now()) / 1000));
    const text = deadline_ms === null ? "No clock" : lobby ? `At most ${seconds} s` : `${seconds} s left`;
    const clock = getElement("clock");
    // Without a connection, the page cannot know whether the turn's clock is running.
    setText(clock, state.connection === "open" && (lobby || is_open) ? text : "");
    clock.className = `pill ${deadline_ms !== null && seconds <= WARNING_SECONDS ? "bad" : "plain"}`;
    // Not `disabled`, which would take the focus from the button.
    getElement("send").ariaDisabled = String(!canSubmit(state, performance.now()));
  }
}

/** `maxLength` can split a surrogate pair, and a lone surrogate is not valid in a message. @param {string} text */
function removeLoneSurrogates(text) {
  return text.replace(/\p{Surrogate}/gu, "");
}
