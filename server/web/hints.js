// What the page knows beyond /v1/ops. An operation that is not named here works all the same.

import { currentGraph, lineageOf, nameOf } from "./graph.js";
import { state, takesTiles } from "./state.js";

/** The chooser's headings. */
export const FAMILIES = {
  Compose: ["mosaic", "align", "combine", "composite"],
  Measure: ["surf", "sift", "match", "regions", "absdiff", "diff", "lbp", "hash", "search", "info"],
  Morphology: ["erode", "dilate", "open", "close", "gradient", "tophat", "blackhat"],
  Frame: ["resize", "crop", "rotate", "flip", "warp", "deskew"],
  Clean: ["median", "normalize", "fill_holes"],
  Adjust: ["blur", "sharpen", "threshold", "gray", "invert", "flatten", "convert"],
};

/** These operations move nothing, so what is found after them is in the same place in the input. */
const IN_PLACE = [
  ...FAMILIES.Morphology,
  ...FAMILIES.Measure,
  ...FAMILIES.Clean,
  ...FAMILIES.Adjust,
  "combine",
  "composite",
];

/** @param {GraphNode[]} nodes */
export const moveNothing = (nodes) => nodes.every(({ op }) => IN_PLACE.includes(op.name));

/**
 * The file that a step's `image` comes from, and the nodes between the two.
 * @param {Step} [step]
 */
function lineageOfImage(step) {
  const node = step && currentGraph().find(({ name }) => name === nameOf(step));
  const { file, nodes } = lineageOf(node?.inputs.image ?? "image");
  return { bitmap: state.pictures[file]?.bitmap, nodes };
}

/**
 * What a new step starts with, where the defaults would be refused, would send megabytes that
 * nothing shows, or would lay carpets of one tile.
 * @param {Op} op
 * @param {Library} [library]
 * @returns {Values}
 */
export function firstValues(op, library) {
  if (op.name === "warp") return { homography: "1,0.2,0,0,1,0,0,0.0005,1" };
  if (op.name === "surf" || op.name === "sift") return { descriptors: "none" };
  if (op.name === "resize") return { width: "200" };
  if (!library || !takesTiles(op)) return {};
  // A distance of d needs (d + 1)² tiles.
  const distance = Math.min(4, Math.floor(Math.sqrt(library.tiles) / 2));
  const { tile_size: width, tile_height: height } = library;
  const cell = [width, height].map((side) => Math.ceil((32 * side) / Math.max(width, height)));
  return {
    library: library.name,
    ...(width !== height && { tile_size: cell.join("x") }),
    blend: "0.4",
    ...(distance && { min_distance: String(distance) }),
  };
}

/**
 * Changes the other values to suit the one that the user has just set.
 * @typedef {(step: Step, name: string, text: string) => void} Rule
 */

/** @type {Rule} */
function oneElement({ values }, name, text) {
  if (!text) return;
  if (name === "element" || name === "size") delete values.pattern;
  if (name !== "pattern") return;
  delete values.element;
  delete values.size;
}

/** @type {Rule} */
function oneMethod({ values }, name, text) {
  if (name === "value" && text) values.method = "fixed";
  else if (name === "value" && values.method === "fixed") delete values.method;
  else if (name !== "method" && text) values.method = "adaptive";
  if (values.method === "fixed") values.value ??= "127";
  else if (values.method) delete values.value;
  if (values.method === "adaptive") return;
  delete values.size;
  delete values.offset;
}

/** @type {Rule} */
function optimalOrApart({ values }, name) {
  if (values.assign !== "optimal" || !Number(values.min_distance)) return;
  delete values[name === "min_distance" ? "assign" : "min_distance"];
}

/** @param {string} one @param {string} another @returns {Rule} */
const either =
  (one, another) =>
  ({ values }, name, text) => {
    if (text && name === one) delete values[another];
    if (text && name === another) delete values[one];
  };

const DETECTORS = {
  surf: ["hessian_threshold", "octaves", "extended", "upright"],
  sift: ["contrast_threshold", "edge_threshold", "sigma"],
};

/** @type {Rule} */
function oneDetector({ op, values }, name, text) {
  const usual = op.parameters.find((each) => each.name === "detector")?.default;
  for (const [detector, own] of Object.entries(DETECTORS))
    if (text && own.includes(name) && detector !== (values.detector ?? usual))
      values.detector = detector;
  for (const [detector, own] of Object.entries(DETECTORS))
    if (detector !== (values.detector ?? usual)) for (const each of own) delete values[each];
}

/** @type {Rule} */
function withinPicture(step, name) {
  const { values } = step;
  const { bitmap, nodes } = lineageOfImage(step);
  // After other steps, only the daemon knows the size.
  const resized =
    !moveNothing(nodes) || nodes.some(({ op, values }) => values.sizes || op.name === "match");
  if (!bitmap || resized) return;
  const [edge, side] = name === "x" || name === "width" ? ["x", "width"] : ["y", "height"];
  const room = (side === "width" ? bitmap.width : bitmap.height) - Number(values[name]);
  const rest = name === edge ? side : edge;
  if (!(Number(values[rest]) > room)) return;
  if (room > 0) values[rest] = String(room);
  else if (room === 0 && rest === edge) delete values[edge];
}

/** @type {Record<string, Rule | undefined>} */
const RULES = {
  ...Object.fromEntries(FAMILIES.Morphology.map((name) => [name, oneElement])),
  threshold: oneMethod,
  mosaic: optimalOrApart,
  resize: either("gravity", "focus"),
  warp: either("homography", "corners"),
  match: oneDetector,
  align: oneDetector,
  crop: withinPicture,
};

/**
 * Where the daemon would refuse two values together, the one that was set last wins.
 * @type {Rule}
 */
export const reconcile = (step, name, text) => RULES[step.op.name]?.(step, name, text);

/** @typedef {{min: number, max: number, step: number}} Span */

/**
 * Spans for sliders, by `op.parameter` or by the parameter alone.
 * @param {Step} [step]
 * @returns {Record<string, Partial<Span> | undefined>}
 */
function usefulSpans(step) {
  const { width, height } = lineageOfImage(step).bitmap ?? { width: 1000, height: 1000 };
  return {
    "crop.x": { max: width - 1 },
    "crop.y": { max: height - 1 },
    "crop.width": { max: width },
    "crop.height": { max: height },
    "resize.width": { max: 2 * width },
    "resize.height": { max: 2 * height },
    "rotate.angle": { min: -180, max: 180, step: 0.5 },
    "warp.width": { max: 2 * width },
    "warp.height": { max: 2 * height },
    "median.size": { step: 2 },
    "diff.max_changed": { max: 10000 },
    "regions.max_area": { max: 100000 },
    "threshold.size": { max: 201, step: 2 },
    "threshold.offset": { min: -50, max: 50 },
    "mosaic.columns": { max: 200 },
    "mosaic.rows": { max: 200 },
    "mosaic.tile_size": { max: 96 },
    "mosaic.max_uses": { max: 50 },
    "mosaic.min_uses": { max: 10 },
    "mosaic.gap": { max: 16 },
    "mosaic.min_distance": { max: 16 },
    "blur.sigma": { max: 30, step: 0.1 },
    "sharpen.sigma": { max: 10, step: 0.1 },
    "sharpen.amount": { max: 5, step: 0.1 },
    "composite.x": { min: 0, max: width },
    "composite.y": { min: 0, max: height },
    "composite.scale": { min: 0.01, step: 0.01 },
    "lbp.radius": { max: 16 },
    "lbp.grid": { max: 16 },
    "regions.min_area": { max: 1000 },
    "regions.max_regions": { max: 500 },
    iterations: { max: 16 },
    hessian_threshold: { max: 5000, step: 10 },
    contrast_threshold: { max: 0.2, step: 0.005 },
    edge_threshold: { max: 30 },
    max_keypoints: { max: 20000 },
    tolerance: { max: 20, step: 0.1 },
  };
}

/**
 * What a slider covers. A parameter's own range is often far too wide to drag through; its box
 * takes all of that.
 * @param {Step | undefined} step
 * @param {Param} param
 * @returns {Span}
 */
export function spanOf(step, param) {
  const spans = usefulSpans(step);
  const hint = spans[`${step?.op.name}.${param.name}`] ?? spans[param.name];
  const usual = Math.abs(parseFloat(String(param.default))) || 0;
  const reach = usual ? Math.max(100, 10 * usual) : 255;
  const min = Math.max(param.min ?? 0, hint?.min ?? -reach);
  const max = Math.min(param.max ?? Infinity, hint?.max ?? Math.max(min, 0) + reach);
  const fine = 10 ** Math.floor(Math.log10((max - min) / 100));
  return { min, max, step: hint?.step ?? (param.type === "number" ? fine : 1) };
}
