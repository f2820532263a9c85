// DOM helpers. Text is only inserted as text nodes, never as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">>} properties
 * @param {(Node | string)[]} children
 */
export function createElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/** @param {string} id */
export function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {HTMLElement} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {WeakMap<HTMLElement, unknown[]>} */
const renderedInputs = new WeakMap();

/**
 * Replace the children of `element` with `build()`, unless `inputs` equal those of the previous call.
 * @param {HTMLElement} element @param {unknown[]} inputs @param {() => (Node | string)[]} build
 */
export function renderChildren(element, inputs, build) {
  const previousInputs = renderedInputs.get(element);
  if (
    previousInputs?.length === inputs.length &&
    previousInputs.every((input, index) => input === inputs[index])
  )
    return;
  renderedInputs.set(element, inputs);
  element.replaceChildren(...build());
}

/**
 * Create a canvas icon. `draw` uses coordinates from -0.5 to 0.5.
 * @param {(context: Context2D) => void} draw @param {string} label
 */
export function createIcon(draw, label = "") {
  const canvas = createElement("canvas", { className: "icon", width: 96, height: 96, title: label });
  Object.assign(canvas, label ? { role: "img", ariaLabel: label } : { ariaHidden: "true" });
  const context = getContext(canvas);
  context.setTransform(96, 0, 0, 96, 48, 48);
  draw(context);
  return canvas;
}

/** @param {HTMLCanvasElement} canvas */
export function getContext(canvas) {
  return /** @type {Context2D} */ (canvas.getContext("2d"));
}

/**
 * Set the resolution of `canvas` to its size in device pixels. Returns whether it changed.
 * @param {HTMLCanvasElement} canvas
 */
export function resizeCanvas(canvas) {
  const width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
  const height = Math.max(1, Math.round(canvas.clientHeight * devicePixelRatio));
  if (canvas.width === width && canvas.height === height) return false;
  Object.assign(canvas, { width, height });
  return true;
}
