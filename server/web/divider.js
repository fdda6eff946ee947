// The handle between before and after.

import { byId } from "./dom.js";
import { clamp } from "./text.js";

const handle = byId("divider");

/** Of the picture's visible part, so that zooming never takes the handle out of reach. */
let fraction = 0.5;

/** @type {Box} */
let span = { x: 0, y: 0, width: 1, height: 1 };

/**
 * Returns the x at which it stands.
 * @param {Box | null} box the visible part, or null to hide it
 */
export function placeDivider(box) {
  handle.hidden = !box;
  if (!box) return 0;
  span = box;
  const x = Math.round(box.x + fraction * box.width);
  Object.assign(handle.style, { left: `${x}px`, top: `${box.y}px`, height: `${box.height}px` });
  return x;
}

/** @param {() => void} moved */
export function followDivider(moved) {
  /** @param {number} to */
  const move = (to) => {
    fraction = clamp(to, 0, 1);
    handle.setAttribute("aria-valuenow", String(Math.round(100 * fraction)));
    moved();
  };
  handle.addEventListener("pointerdown", (event) => handle.setPointerCapture(event.pointerId));
  handle.addEventListener("pointermove", (event) => {
    const { left } = byId("view").getBoundingClientRect();
    if (handle.hasPointerCapture(event.pointerId))
      move((event.clientX - left - span.x) / span.width);
  });
  handle.addEventListener("keydown", (event) => {
    const to = { ArrowLeft: fraction - 0.05, ArrowRight: fraction + 0.05, Home: 0, End: 1 }[
      event.key
    ];
    if (to === undefined) return;
    event.preventDefault();
    move(to);
  });
}
