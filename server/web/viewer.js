// The picture in the middle of the page, with its tools and its keys.

import { Camera } from "./camera.js";
import { Cells } from "./cells.js";
import { followDivider, placeDivider } from "./divider.js";
import { byId, el, fill } from "./dom.js";
import { currentLabels } from "./gallery.js";
import { followGestures } from "./gestures.js";
import { currentGraph, firstFileOf } from "./graph.js";
import { canMark, captionOf } from "./marks.js";
import { paint, placementOf, visiblePart } from "./paint.js";
import { compose } from "./scene.js";
import { state, watch } from "./state.js";

const PAN = 60; // pixels for a press of an arrow key
const ZOOM = 1.5;
const LABEL_HEIGHT = 22;

const canvas = byId("canvas", HTMLCanvasElement);
const marks = byId("marks", HTMLInputElement);
const modes = [...byId("modes").querySelectorAll("input")];
const camera = new Camera();

/** @type {Scene | null} */
let scene = null;
/** @type {Cells | null} */
let cells = null;
/**
 * The input of the last scene.
 * @type {Picture | undefined}
 */
let shownImage;
/**
 * Where the mouse is, in the view.
 * @type {Point | null}
 */
let mouse = null;
let frame = 0;

/** @param {string} mode one that is not known changes nothing */
export function setMode(mode) {
  for (const radio of modes) if (radio.value === mode) radio.checked = true;
}

export const currentMode = () =>
  /** @type {import("./scene.js").Mode} */ (modes.find((radio) => radio.checked)?.value);

/**
 * @param {Point} point in the view
 * @param {Panel} panel
 * @returns {Point} in the panel's own pixels
 */
function pixelAt(point, panel) {
  const at = placementOf(camera, panel);
  return { x: Math.floor((point.x - at.x) / at.scale), y: Math.floor((point.y - at.y) / at.scale) };
}

/** @param {Point | null} point in the view */
const cellAt = (point) =>
  point && cells && scene?.after ? cells.indexAt(pixelAt(point, scene.after)) : -1;

/** @param {Scene} shown */
const panelsOf = ({ before, after, other }) =>
  [before, after, other].flatMap((panel) => panel ?? []);

/** @param {Scene} shown */
function readout(shown) {
  if (cells && shown.after)
    return cells.list[cellAt(mouse)]?.name ?? "Pick a tile to see its photograph";
  for (const panel of panelsOf(shown).reverse()) {
    const { x, y } = mouse ? pixelAt(mouse, panel) : { x: -1, y: -1 };
    if (x >= 0 && y >= 0 && x < panel.bitmap.width && y < panel.bitmap.height)
      return `x ${x}, y ${y}`;
  }
  if (!marks.checked || !shown.after || !state.outcome) return "";
  const { steps, results } = state.outcome;
  return captionOf(steps[steps.length - 1].op, results[steps.length - 1]);
}

/**
 * Chequers go under each panel, and a label on it.
 * @param {Scene} shown
 */
function dress(shown) {
  const panels = panelsOf(shown);
  /** @param {Panel} panel @param {string} [label] */
  const over = (panel, label) => {
    const { x, y, width, height } = visiblePart(camera.boxInView(panel), camera.view);
    const side = shown.split && panel === shown.after ? "right" : undefined;
    const box = el(
      "div",
      { class: side, hidden: width <= 0 || height <= 0 },
      label && el("span", {}, label),
    );
    // Above the picture where there is room, so as to hide none of it.
    box.classList.toggle("above", y >= LABEL_HEIGHT && panel.y === 0);
    Object.assign(box.style, {
      left: `${x}px`,
      top: `${y}px`,
      width: `${width}px`,
      height: `${height}px`,
    });
    return box;
  };
  fill(byId("backings"), ...panels.map((panel) => over(panel)));
  fill(byId("labels"), ...panels.map((panel) => over(panel, panel.label)));
}

function draw() {
  cancelAnimationFrame(frame);
  frame = 0;
  if (!scene) return;
  const { after, split } = scene;
  const divide = placeDivider(
    split && after ? visiblePart(camera.boxInView(after), camera.view) : null,
  );
  const context = paint(canvas, camera, scene, divide, marks.checked ? state.outcome : null);
  if (after) cells?.draw(context, placementOf(camera, after), cellAt(mouse));
  dress(scene);
  byId("readout").textContent = readout(scene);
  byId("zoom").textContent = `${Math.round(100 * camera.scale)}%`;
}

function redraw() {
  frame ||= requestAnimationFrame(draw);
}

function layOut() {
  const { outcome } = state;
  const image = outcome
    ? outcome.pictures[firstFileOf(outcome.steps)]
    : (state.pictures[firstFileOf(currentGraph())] ?? state.pictures.image);
  if (!image) return;
  if (image !== shownImage) camera.fit();
  shownImage = image;
  camera.view = { width: canvas.clientWidth, height: canvas.clientHeight };
  camera.scene = scene = compose(image, outcome, currentMode(), camera.view, currentLabels());
  camera.pan(0, 0);
  draw();
}

function showOutcome() {
  const op = state.outcome?.steps.at(-1)?.op;
  cells?.choose(-1);
  cells = Cells.of(state.outcome);
  byId("marks-tool").hidden = !op || !canMark(op);
  canvas.setAttribute("aria-label", op ? `The result of ${op.name}` : "The picture");
  layOut();
}

/**
 * Moves the chosen cell if there is one, and else the camera.
 * @param {number} dx
 * @param {number} dy
 */
function move(dx, dy) {
  if (!cells || cells.chosen < 0 || !scene?.after) return camera.pan(-dx * PAN, -dy * PAN);
  cells.step(dx, dy);
  const { x, y, width, height } = cells.list[cells.chosen];
  const at = camera.toView({
    x: scene.after.x + x + width / 2,
    y: scene.after.y + y + height / 2,
  });
  camera.pan(camera.middle.x - at.x, camera.middle.y - at.y);
}

/** @type {Record<string, (() => void) | undefined>} */
const KEYS = {
  "+": () => camera.zoomBy(ZOOM),
  "=": () => camera.zoomBy(ZOOM),
  "-": () => camera.zoomBy(1 / ZOOM),
  0: () => camera.fit(),
  1: () => camera.zoomBy(1 / camera.scale),
  ArrowLeft: () => move(-1, 0),
  ArrowRight: () => move(1, 0),
  ArrowUp: () => move(0, -1),
  ArrowDown: () => move(0, 1),
  Enter: () => cells?.choose(Math.max(cellAt(camera.middle), 0)),
  Escape: () => cells?.choose(-1),
};

/** @param {string} key */
function press(key) {
  KEYS[key]?.();
  redraw();
}

export function startViewer() {
  watch(["outcome"], showOutcome);
  new ResizeObserver(layOut).observe(canvas);
  byId("modes").addEventListener("change", layOut);
  marks.addEventListener("change", draw);
  followDivider(redraw);
  followGestures(canvas, camera, {
    moved: redraw,
    tapped(point) {
      cells?.choose(cellAt(point));
      redraw();
    },
    hovered(point) {
      mouse = point;
      if (cells) redraw();
      else if (scene) byId("readout").textContent = readout(scene);
    },
  });
  canvas.addEventListener("keydown", (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    press(event.key);
  });
  for (const button of byId("zooms").querySelectorAll("button"))
    button.addEventListener("click", () => press(button.value));
}
