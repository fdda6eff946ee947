// Paints a scene on the canvas.

import { contextOf } from "./dom.js";
import { lineageOf } from "./graph.js";
import { moveNothing } from "./hints.js";
import { drawMarks } from "./marks.js";

/** @typedef {import("./camera.js").Camera} Camera */

/** @param {Box} box @param {Size} view @returns {Box} */
export function visiblePart(box, view) {
  const [x, y] = [Math.max(box.x, 0), Math.max(box.y, 0)];
  const [right, bottom] = [
    Math.min(box.x + box.width, view.width),
    Math.min(box.y + box.height, view.height),
  ];
  return { x, y, width: right - x, height: bottom - y };
}

/** @param {Camera} camera @param {Panel} panel @returns {import("./marks.js").Placement} */
export function placementOf(camera, panel) {
  return {
    ...camera.toView(panel),
    scale: (camera.scale * panel.width) / panel.bitmap.width,
    size: panel.bitmap,
  };
}

/** @param {CanvasRenderingContext2D} context @param {Camera} camera @param {Panel} panel */
function drawPanel(context, camera, panel) {
  const { x, y, width, height } = camera.boxInView(panel);
  // Clearing shows the chequers under a transparent picture, and not the other picture.
  context.clearRect(x, y, width, height);
  // Close up, pixels are shown as the squares that the operations see.
  context.imageSmoothingEnabled = width < 4 * panel.bitmap.width;
  context.imageSmoothingQuality = width < panel.bitmap.width ? "medium" : "low";
  context.drawImage(panel.bitmap, x, y, width, height);
}

/** @param {HTMLCanvasElement} canvas @param {Size} view */
function cleared(canvas, view) {
  const [width, height] = [view.width, view.height].map((side) =>
    Math.round(side * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = contextOf(canvas);
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, view.width, view.height);
  return context;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Camera} camera
 * @param {Scene} scene
 * @param {number} divide the view's x from which `after` shows
 * @param {Outcome | null} marked the outcome whose last result is to be drawn
 */
export function paint(canvas, camera, { before, after, other, split }, divide, marked) {
  const { view } = camera;
  const context = cleared(canvas, view);
  /** @param {Panel} panel @param {Outcome} outcome */
  const mark = (panel, { steps, results }) => {
    const sheet = {
      context,
      view,
      at: placementOf(camera, panel),
      other: other && placementOf(camera, other),
    };
    drawMarks(sheet, steps[steps.length - 1].op, results[steps.length - 1]);
  };
  for (const panel of [before, other]) if (panel) drawPanel(context, camera, panel);
  if (!after) return context;
  const shown = new Path2D();
  shown.rect(divide, 0, view.width, view.height);
  context.save();
  context.clip(shown);
  drawPanel(context, camera, after);
  if (marked) mark(after, marked);
  context.restore();
  // Regions of a thresholded picture say most on the photograph that it came from.
  const last = marked?.steps.at(-1);
  const inPlace = last && moveNothing([...lineageOf(last.inputs.image).nodes, last]);
  if (marked && inPlace && before && !split && before.bitmap !== after.bitmap) mark(before, marked);
  return context;
}
