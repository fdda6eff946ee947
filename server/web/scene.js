// Lays out the pictures of an outcome. A scene's unit is a pixel of the result.

import { dimensions } from "./text.js";

/** @typedef {"result" | "split" | "beside" | "original"} Mode */

/** @param {ImageBitmap} bitmap @param {string} name @returns {Panel} */
function panel(bitmap, name) {
  const { width, height } = bitmap;
  return { bitmap, label: `${name} · ${dimensions(bitmap)}`, x: 0, y: 0, width, height };
}

/**
 * Puts two panels side by side, or one above the other if that fills the view better. `moved` is
 * scaled to suit `kept`.
 * @param {Panel} first
 * @param {Panel} second
 * @param {Panel} kept
 * @param {Size} view
 * @returns {Size}
 */
function arrange(first, second, kept, view) {
  const moved = kept === first ? second : first;
  const shape = moved.width / moved.height;
  const gap = 0.025 * Math.max(kept.width, kept.height);
  const across = { width: kept.width + gap + kept.height * shape, height: kept.height };
  const down = { width: kept.width, height: kept.height + gap + kept.width / shape };
  /** @param {Size} size */
  const fit = (size) => Math.min(view.width / size.width, view.height / size.height);
  if (fit(across) >= fit(down)) {
    Object.assign(moved, { width: kept.height * shape, height: kept.height });
    second.x = first.width + gap;
    return across;
  }
  Object.assign(moved, { width: kept.width, height: kept.width / shape });
  second.y = first.height + gap;
  return down;
}

/**
 * A mosaic's whole cells change the proportions a little.
 * @param {Size} a
 * @param {Size} b
 */
const sameShape = (a, b) => Math.abs(Math.log((a.width * b.height) / (a.height * b.width))) < 0.03;

/**
 * @param {Picture} image
 * @param {Outcome | null} outcome
 * @param {Mode} mode
 * @param {Size} view
 * @param {string[]} [labels] of the pictures, where Before and After would not fit
 * @returns {Scene}
 */
export function compose(image, outcome, mode, view, labels = []) {
  const { width, height } = outcome?.after ?? image.bitmap;
  const before = panel(image.bitmap, labels[0] ?? "Before");
  if (!outcome || mode === "original")
    return { width: before.width, height: before.height, before };
  const depth = outcome.reduced ? ", in 8 bits" : "";
  const after = panel(outcome.after, (labels[1] ?? "After") + depth);
  if (outcome.other) {
    const first = panel(outcome.after, labels[0] ?? "image");
    const other = panel(outcome.other, labels[1] ?? "other");
    return { ...arrange(first, other, first, view), after: first, other };
  }
  if (mode === "result") return { width, height, after };
  if (mode === "split" && sameShape(before, after))
    return { width, height, before: { ...before, width, height }, after, split: true };
  return { ...arrange(before, after, after, view), before, after };
}
