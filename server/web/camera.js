// Which part of a scene is in view. It is kept relative to the scene's size, so the same part stays
// in view when a slider changes that.

import { clamp } from "./text.js";

const MOST_SCALE = 48;

export class Camera {
  /** @type {Size} */
  scene = { width: 1, height: 1 };
  /**
   * In CSS pixels.
   * @type {Size}
   */
  view = { width: 1, height: 1 };
  /** 1 shows the whole scene. */
  zoom = 1;
  /** The point in the middle of the view, in fractions of the scene. */
  centre = { x: 0.5, y: 0.5 };

  get fittingScale() {
    const { view, scene } = this;
    const margin = clamp(0.06 * Math.min(view.width, view.height), 8, 28) * 2;
    return Math.max(
      Math.min((view.width - margin) / scene.width, (view.height - margin) / scene.height),
      1e-6,
    );
  }

  get scale() {
    return this.zoom * this.fittingScale;
  }

  /** @returns {Point} */
  get middle() {
    return { x: this.view.width / 2, y: this.view.height / 2 };
  }

  /** @param {Point} point in the scene @returns {Point} */
  toView({ x, y }) {
    return {
      x: this.middle.x + (x - this.centre.x * this.scene.width) * this.scale,
      y: this.middle.y + (y - this.centre.y * this.scene.height) * this.scale,
    };
  }

  /** @param {Box} box in the scene @returns {Box} */
  boxInView(box) {
    return { ...this.toView(box), width: box.width * this.scale, height: box.height * this.scale };
  }

  /** @param {Point} point in the view @returns {Point} */
  toScene({ x, y }) {
    const origin = this.toView({ x: 0, y: 0 });
    return { x: (x - origin.x) / this.scale, y: (y - origin.y) / this.scale };
  }

  /**
   * Moves the scene by view pixels, but never out of sight.
   * @param {number} dx
   * @param {number} dy
   */
  pan(dx, dy) {
    /**
     * @param {number} centre
     * @param {number} shift
     * @param {number} whole
     * @param {number} visible
     */
    const along = (centre, shift, whole, visible) => {
      const edge = Math.min((visible / 2 - 28) / whole, 0.5);
      return whole <= visible ? 0.5 : clamp(centre - shift / whole, edge, 1 - edge);
    };
    this.centre = {
      x: along(this.centre.x, dx, this.scene.width * this.scale, this.view.width),
      y: along(this.centre.y, dy, this.scene.height * this.scale, this.view.height),
    };
  }

  /** @param {number} factor @param {Point} [anchor] the point of the view that stays put */
  zoomBy(factor, anchor = this.middle) {
    const held = this.toScene(anchor);
    const actualSize = 1 / this.fittingScale;
    this.zoom = clamp(
      this.zoom * factor,
      Math.min(1, actualSize),
      Math.max(1, MOST_SCALE * actualSize),
    );
    const moved = this.toView(held);
    this.pan(anchor.x - moved.x, anchor.y - moved.y);
  }

  fit() {
    this.zoom = 1;
    this.centre = { x: 0.5, y: 0.5 };
  }
}
