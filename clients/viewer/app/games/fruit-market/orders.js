// The Fruit Market guide and order form.

import { createElement } from "../../dom.js";
import { capitalize, formatCount } from "../../format.js";
import { createRadioGroup, createSelect } from "../fields.js";
import { FRUITS, getOtherFruit } from "./scene.js";

/** @typedef {{fruit: string, n: number}} FruitAmount */
/** @typedef {{give: FruitAmount, want: FruitAmount}} Offer */

/** @param {Offer} offer */
export function describeOffer({ give, want }) {
  return `${formatCount(give.n, give.fruit)} for ${formatCount(want.n, want.fruit)}`;
}

/** @type {Game["getGuide"]} */
export function getGuide(rules) {
  return [
    [
      "The aim",
      `Each cog grows one fruit and craves the other. Eating a craved fruit scores ${rules.crave_score}, and eating its own scores ${rules.own_score}. Before each of ${formatCount(rules.rounds, "round")} every seat gives one order, and its cog carries it out.`,
    ],
    [
      "Pick, or trek",
      `A cog picks ${rules.yield_own} of its own fruit every ${rules.harvest_cooldown_own} ticks at best, but only ${rules.yield_other} of the other every ${rules.harvest_cooldown_other}. So the way to eat well is to trade.`,
    ],
    [
      "Trade",
      `Post an offer and go to a stall. Two cogs within ${rules.trade_radius} cells (the dotted square) swap if their offers mirror exactly and both can pay; an offer that cannot be paid is struck out. A trade removes both offers, so a cog trades at most once a round. A seat sees ${rules.view_radius} cells around it.`,
    ],
    [
      "Stay fed",
      `The bars under a cog are its food and its stamina. Food falls with time, and at 0 stamina drains too. ${rules.rivers === 2 ? `A step into a river costs ${rules.move_stamina_water} stamina. ` : ""}With none, a cog cannot move or pick.`,
    ],
  ];
}

/** @type {Game["createOrderForm"]} */
export function createOrderForm({ setup: { rules } }, view, previous) {
  const { you, stall_costs } = view;
  const [own, craved] = [`${you.farm_type}s`, `${you.craves}s`];
  const jobs = [
    {
      value: "harvest",
      label: "Harvest",
      hint: `Pick ${own}, ${rules.yield_own} at a time. You can hold ${rules.inv_cap}.`,
    },
    { value: "market", label: "Market", hint: "Go to a stall to meet traders." },
    {
      value: "trek",
      label: "Trek",
      hint: `Go and pick ${craved}: ${rules.yield_other} per ${formatCount(rules.harvest_cooldown_other, "tick")} at best.`,
    },
    { value: "rest", label: "Rest", hint: "Stay here and save stamina." },
  ];
  const job = createRadioGroup("job", "Job", jobs, previous?.job);
  const nearest = Object.keys(stall_costs).sort((a, b) => stall_costs[a] - stall_costs[b])[0];
  const stalls = Object.keys(stall_costs).map((value) => ({ value, label: capitalize(value) }));
  const stall = createRadioGroup("stall", "Stall", stalls, previous?.stall ?? nearest);
  const eatOptions = [
    { value: "any", label: "Anything" },
    { value: "crave", label: `Only ${craved}` },
    { value: "none", label: "Nothing" },
  ];
  const eat = createRadioGroup("eat", "Eat", eatOptions, previous?.eat);
  const offer = createOfferFields(view, rules, previous?.offer);

  const stock = `You hold ${formatCount(you.apples, "apple")} and ${formatCount(you.bananas, "banana")}.`;
  const intro = createElement(
    "p",
    {},
    "You grow ",
    createElement("b", {}, own),
    " and crave ",
    createElement("b", {}, craved),
    `. ${stock}`,
  );
  const fields = createElement(
    "div",
    { className: "fields" },
    intro,
    job.element,
    stall.element,
    eat.element,
    ...offer.elements,
  );
  fields.onchange = () => {
    stall.element.hidden = job.getValue() !== "market";
    offer.refresh();
  };
  fields.dispatchEvent(new Event("change"));
  const readOrder = () => ({
    job: job.getValue(),
    ...(job.getValue() === "market" && { stall: stall.getValue() }),
    eat: eat.getValue(),
    offer: offer.readOffer(),
  });
  return { fields, readOrder };
}

/** Return why `offer` cannot trade now, or "" if it can. @param {Offer} offer @param {any} you @param {Rules} rules */
function describeUnfundedOffer({ give, want }, you, rules) {
  if (you[`${give.fruit}s`] < give.n)
    return `It cannot trade until you hold ${formatCount(give.n, give.fruit)}.`;
  if (you[`${want.fruit}s`] + want.n > rules.inv_cap)
    return `It cannot trade until you have room for ${formatCount(want.n, want.fruit)}.`;
  return "";
}

/** @param {any} view @param {Rules} rules @param {Offer | null | undefined} previous */
function createOfferFields({ you, cogs }, rules, previous) {
  const initial = previous === undefined ? you.offer : previous; // An order without `offer` keeps the standing one.
  const modes = [
    { value: "none", label: "No offer" },
    { value: "post", label: "Make an offer" },
  ];
  const mode = createRadioGroup("offer", "Offer", modes, initial ? "post" : "none");
  const quantities = Array.from({ length: rules.offer_max }, (_, index) => String(index + 1));
  const [giveCount, wantCount] = [
    createSelect("How many to give", quantities),
    createSelect("How many to ask for", quantities),
  ];
  const fruit = createSelect("Fruit to give", FRUITS);
  const [wantedFruit, warning] = [createElement("span"), createElement("small", { className: "warn" })];
  const terms = createElement(
    "div",
    { className: "row terms" },
    createElement("b", {}, "Give"),
    giveCount,
    fruit,
    "for",
    wantCount,
    wantedFruit,
  );

  /** @returns {Offer | null} */
  const readOffer = () => {
    const give = { fruit: fruit.value, n: Number(giveCount.value) };
    return mode.getValue() === "post"
      ? { give, want: { fruit: getOtherFruit(give.fruit), n: Number(wantCount.value) } }
      : null;
  };
  const setOffer = (/** @type {Offer} */ { give, want }) => {
    fruit.value = give.fruit;
    giveCount.selectedIndex = Math.min(give.n, rules.offer_max) - 1;
    wantCount.selectedIndex = Math.min(want.n, rules.offer_max) - 1;
  };
  const refresh = () => {
    const offer = readOffer();
    terms.hidden = !offer;
    wantedFruit.textContent = `${getOtherFruit(fruit.value)}${wantCount.value === "1" ? "" : "s"}`;
    warning.textContent = offer ? describeUnfundedOffer(offer, you, rules) : "";
  };
  const getDefaultAmount = (/** @type {string} */ name) => ({ fruit: name, n: name === "apple" ? 3 : 2 });
  setOffer(initial ?? { give: getDefaultAmount(you.farm_type), want: getDefaultAmount(you.craves) });

  const mirrors = /** @type {any[]} */ (cogs)
    .filter((cog) => cog.offer)
    .map(({ alias, offer, dist }) => {
      const button = createElement(
        "button",
        { type: "button", ariaLabel: `Mirror ${alias}'s offer` },
        "Mirror",
      );
      button.onclick = () => {
        mode.setValue("post");
        setOffer({ give: offer.want, want: offer.give });
        refresh();
      };
      const detail = `${formatCount(dist, "cell")} away${offer.unfunded ? ", cannot pay yet" : ""}`;
      return createElement(
        "li",
        {},
        createElement(
          "span",
          {},
          `${alias} gives ${describeOffer(offer)}`,
          createElement("small", {}, detail),
        ),
        button,
      );
    });
  const visible = createElement(
    "ul",
    { className: "mirrors" },
    ...(mirrors.length
      ? mirrors
      : [createElement("li", {}, createElement("small", {}, "No other offer is in sight."))]),
  );
  return { elements: [mode.element, terms, warning, visible], readOffer, refresh };
}
