// Turns a mouse, a wheel and fingers into moves of the camera.

const TAP_SLOP = 6; // pixels

/** @param {Point} a @param {Point} b */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/**
 * @param {HTMLElement} surface
 * @param {import("./camera.js").Camera} camera
 * @param {{moved: () => void, tapped: (point: Point) => void, hovered: (point: Point | null) => void}} on
 */
export function followGestures(surface, camera, on) {
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  let travelled = 0;

  /** @param {MouseEvent} event */
  const pointOf = (event) => {
    const { left, top } = surface.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };

  surface.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pointOf(event));
    travelled = pointers.size > 1 ? Infinity : 0;
  });
  surface.addEventListener("pointermove", (event) => {
    const [from, to] = [pointers.get(event.pointerId), pointOf(event)];
    if (!from) return on.hovered(to);
    const still = [...pointers.values()].find((point) => point !== from);
    pointers.set(event.pointerId, to);
    travelled += distance(from, to);
    if (still) camera.zoomBy(distance(to, still) / distance(from, still) || 1, still);
    else camera.pan(to.x - from.x, to.y - from.y);
    on.moved();
  });
  surface.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && travelled < TAP_SLOP) on.tapped(pointOf(event));
  });
  surface.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  surface.addEventListener("pointerleave", () => on.hovered(null));
  surface.addEventListener("dblclick", (event) => {
    camera.zoomBy(2.5, pointOf(event));
    on.moved();
  });
  /** @param {WheelEvent} event */
  const wheel = (event) => {
    event.preventDefault();
    // A pinch on a touchpad arrives as small turns of the wheel with Ctrl held.
    const speed = event.deltaMode ? 0.06 : event.ctrlKey ? 0.01 : 0.002;
    camera.zoomBy(Math.exp(-event.deltaY * speed), pointOf(event));
    on.moved();
  };
  surface.addEventListener("wheel", wheel, { passive: false });
}
