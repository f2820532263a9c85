// The Factory Commons guide and order form.

import { createElement } from "../../dom.js";
import { formatCount } from "../../format.js";
import { createRadioGroup } from "../fields.js";

/** @type {Game["getGuide"]} */
export function getGuide(rules) {
  const lock = rules.either_or ? " Here the first press or strip locks the other out for good." : "";
  return [
    [
      "The aim",
      `The cogs share one machine, and each banana that a cog eats or banks is a point. Before each of ${formatCount(rules.shifts, "shift")} every seat gives one order, and its cog carries it out for ${rules.ticks_per_shift} ticks.`,
    ],
    [
      "Press, for everyone",
      "A press turns a pink and a blue cube into bananas on the chute. Whoever gets there first eats them, and what is left rots.",
    ],
    [
      "Strip, for yourself",
      `A Strip order strips again and again for the whole shift. Each strip banks bananas from one cube, but takes ${rules.strip_cap_loss} off the machine's cap for good. With a cap below ${rules.press_floor} it is scrap.${lock}`,
    ],
    [
      "Repair, for no points",
      `Wear and rust lower integrity, and with it the yield: 4 bananas from 75 up, 3 from 40, then 1. Below ${rules.press_floor} no press works. A repair spends a cube to restore ${rules.repair_gain}, up to the cap.`,
    ],
  ];
}

/** @param {any} machine The view's `machine`. @param {Rules} rules */
function describeOperate({ band, mode, integrity, press_yield }, rules) {
  const eating = `Eats when the chute holds ${formatCount(rules.eat_trigger, "banana")}.`;
  if (band === "SCRAP") return `The machine is scrap, so this only carries cubes. ${eating}`;
  if (mode === "override") return `Presses are locked out, so this only carries cubes. ${eating}`;
  if (integrity < rules.press_floor)
    return `No press works until integrity is repaired to ${rules.press_floor}. ${eating}`;
  const lock = rules.either_or && mode === "unset" ? " The first press locks out strips." : "";
  return `Fetch cubes and press. A press now makes ${formatCount(press_yield, "banana")} for anyone. ${eating}${lock}`;
}

/** @param {any} machine The view's `machine`. @param {Rules} rules */
function describeStrip({ band, mode, integrity, cap, strip_yield }, rules) {
  if (band === "SCRAP" || mode === "cycle") return "The machine can no longer be stripped.";
  let lowestCap = cap;
  for (
    let tick = 0;
    tick < rules.ticks_per_shift && lowestCap >= rules.press_floor;
    tick += rules.strip_cooldown || 1
  )
    lowestCap = Math.max(rules.cap_min, lowestCap - rules.strip_cap_loss);
  const gain =
    integrity < rules.strip_floor
      ? `No strip works until integrity is repaired to ${rules.strip_floor}.`
      : `A strip now banks ${formatCount(strip_yield, "banana")} for you.`;
  const scrap = lowestCap < rules.press_floor ? ", which scraps the machine" : "";
  const lock = rules.either_or && mode === "unset" ? " The first strip locks out presses." : "";
  return `Strip again and again, all shift. ${gain} One order can take up to ${cap - lowestCap} off the cap for good${scrap}.${lock}`;
}

/** @param {any} machine The view's `machine`. @param {Rules} rules */
function describeMaintain({ band }, rules) {
  if (band === "SCRAP") return "Scrap cannot be repaired, so this is the same as Operate.";
  return `Spend cubes on repairs: up to +${rules.repair_gain} integrity each, and no points. Operates while integrity is at the cap.`;
}

/** @type {Game["createOrderForm"]} */
export function createOrderForm({ setup: { rules } }, { machine, bananas, legal_jobs }, previous) {
  const jobs = [
    { value: "operate", label: "Operate", hint: describeOperate(machine, rules) },
    { value: "strip", label: "Strip", hint: describeStrip(machine, rules) },
    { value: "maintain", label: "Maintain", hint: describeMaintain(machine, rules) },
    {
      value: "eat",
      label: "Eat",
      hint: `Wait at the chute and eat what comes. It holds ${bananas.on_chute} now.`,
    },
    { value: "idle", label: "Idle", hint: "Stand still." },
  ].map((option) => ({ ...option, disabled: !legal_jobs.includes(option.value) }));
  const job = createRadioGroup("job", "Job", jobs, previous?.job);
  const cubes = [
    { value: "any", label: "Scarcer" },
    { value: "pink", label: "Pink" },
    { value: "blue", label: "Blue" },
  ];
  const cube = createRadioGroup("cube", "Fetch", cubes, previous?.cube);
  const fields = createElement("div", { className: "fields" }, job.element, cube.element);
  fields.onchange = () => {
    cube.element.hidden = ["eat", "idle"].includes(job.getValue());
  };
  fields.dispatchEvent(new Event("change"));
  return { fields, readOrder: () => ({ job: job.getValue(), cube: cube.getValue() }) };
}
