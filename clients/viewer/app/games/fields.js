// Form controls that are restricted to a fixed set of values.

import { createElement } from "../dom.js";

/** @typedef {{value: string, label: string, hint?: string, disabled?: boolean}} Option */

/**
 * Create radio buttons, laid out as cards if `options` have hints and as one row otherwise.
 * @param {string} name @param {string} title @param {Option[]} options @param {string | undefined} preferred
 */
export function createRadioGroup(name, title, options, preferred) {
  const inputs = options.map(({ value, disabled }) =>
    createElement("input", { type: "radio", name, value, disabled: !!disabled }),
  );
  const labels = options.map(({ label, hint }, index) =>
    createElement(
      "label",
      {},
      inputs[index],
      createElement("span", {}, label),
      ...(hint ? [createElement("small", {}, hint)] : []),
    ),
  );
  const setValue = (/** @type {string | undefined} */ value) => {
    const allowed = inputs.filter((input) => !input.disabled);
    (allowed.find((input) => input.value === value) ?? allowed[0]).checked = true;
  };
  setValue(preferred);
  const className = options[0].hint ? "cards" : "row";
  const heading = options[0].hint ? [] : [createElement("b", {}, title)];
  const element = createElement(
    "div",
    { className, role: "radiogroup", ariaLabel: title },
    ...heading,
    ...labels,
  );
  return { element, setValue, getValue: () => inputs.filter((input) => input.checked)[0].value };
}

/** @param {string} title @param {string[]} values */
export function createSelect(title, values) {
  return createElement(
    "select",
    { ariaLabel: title },
    ...values.map((value) => createElement("option", { value }, value)),
  );
}
