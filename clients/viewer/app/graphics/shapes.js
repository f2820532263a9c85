// Drawing primitives. Sizes are in the context's current units.

export const DARK_COLOR = "#151923";
export const LIGHT_COLOR = "#fffaf0";
export const TONE_COLORS = { good: "#6fe3a1", bad: "#ff8177", warn: "#ffc857", plain: LIGHT_COLOR };
const FONT_FAMILY = '"Avenir Next", "Segoe UI", Roboto, "Liberation Sans", sans-serif';
/** Browsers round or reject tiny font sizes, so text is drawn at this size and scaled. */
const BASE_FONT_SIZE = 32;

/** Fill the current path with `fill`, and outline it with `strokeColor`, if given. @param {Context2D} context @param {string | null} fill @param {string} [strokeColor] */
export function paintPath(context, fill, strokeColor, width = 0.05) {
  if (fill) {
    context.fillStyle = fill;
    context.fill();
  }
  if (strokeColor) {
    Object.assign(context, {
      strokeStyle: strokeColor,
      lineWidth: width,
      lineJoin: "round",
      lineCap: "round",
    });
    context.stroke();
  }
}

/** @type {(context: Context2D, x: number, y: number, radius: number, fill: string | null, strokeColor?: string, width?: number) => void} */
export const drawCircle = (context, x, y, radius, fill, strokeColor, width) => {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  paintPath(context, fill, strokeColor, width);
};

/** Draw a rounded rectangle centered on (x, y). @type {(context: Context2D, x: number, y: number, w: number, h: number, cornerRadius: number, fill: string | null, strokeColor?: string, width?: number) => void} */
export const drawRect = (context, x, y, w, h, cornerRadius, fill, strokeColor, width) => {
  context.beginPath();
  context.roundRect(x - w / 2, y - h / 2, w, h, cornerRadius);
  paintPath(context, fill, strokeColor, width);
};

/** @param {Context2D} context @param {number[]} points x, y, x, y, ... */
export function tracePath(context, points) {
  context.beginPath();
  for (let index = 0; index < points.length; index += 2) context.lineTo(points[index], points[index + 1]);
}

/** @param {Context2D} context @param {number[]} points @param {string} color @param {number} width @param {number[]} dash */
export function drawPolyline(context, points, color, width, dash = []) {
  tracePath(context, points);
  context.setLineDash(dash);
  paintPath(context, null, color, width);
  context.setLineDash([]);
}

/** @param {Context2D} context @param {number} x @param {number} y @param {number} radius @param {number} from @param {number} to @param {string} color @param {number} width */
export function drawArc(context, x, y, radius, from, to, color, width) {
  context.beginPath();
  context.arc(x, y, radius, from, to);
  Object.assign(context, { strokeStyle: color, lineWidth: width, lineCap: "butt" });
  context.stroke();
}

/** @param {Context2D} context @param {number} x @param {number} y */
export function drawShadow(context, x, y, radius = 0.4) {
  context.beginPath();
  context.ellipse(x, y, radius, radius * 0.36, 0, 0, 2 * Math.PI);
  paintPath(context, "#0004");
}

/** Call `draw` with the context translated to (x, y) and scaled. @param {Context2D} context @param {number} x @param {number} y @param {number} scale @param {(context: Context2D) => void} draw */
export function withTransform(context, x, y, scale, draw) {
  context.save();
  context.translate(x, y);
  context.scale(scale, scale);
  draw(context);
  context.restore();
}

/**
 * @param {Context2D} context @param {string} text @param {number} x @param {number} y @param {number} size @param {string} color
 * @param {{align?: CanvasTextAlign, weight?: number, outline?: string}} style
 */
export function drawText(context, text, x, y, size, color, { align = "center", weight = 700, outline } = {}) {
  withTransform(context, x, y, size / BASE_FONT_SIZE, () => {
    Object.assign(context, {
      font: `${weight} ${BASE_FONT_SIZE}px ${FONT_FAMILY}`,
      textAlign: align,
      textBaseline: "middle",
    });
    if (outline) {
      Object.assign(context, { strokeStyle: outline, lineWidth: BASE_FONT_SIZE / 4, lineJoin: "round" });
      context.strokeText(text, 0, 1);
    }
    context.fillStyle = color;
    context.fillText(text, 0, 1);
  });
}

/** @param {Context2D} context @param {string} text @param {number} size */
export function measureText(context, text, size) {
  context.font = `700 ${BASE_FONT_SIZE}px ${FONT_FAMILY}`;
  return (context.measureText(text).width * size) / BASE_FONT_SIZE;
}

/** Return a deterministic pseudo-random value from 0 to 1 for (x, y). @param {number} x @param {number} y */
export function sampleNoise(x, y) {
  return Math.abs(Math.sin(x * 127.1 + y * 311.7) * 43758.5453) % 1;
}
