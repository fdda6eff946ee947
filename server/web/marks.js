// Draws a result over its picture. It goes by the result's members, not by the operation's name.

import { clamp, number } from "./text.js";

const [BLUE, AMBER, GREEN, RED] = ["#4cc9ff", "#ffc247", "#5dffa8", "#ff5d73"];
const MOST_LINES = 400;
const MOST_KEYPOINTS = 1000; // more would hide the picture

/**
 * Where a panel is in the view, and how large its bitmap's pixels are there.
 * @typedef {Point & {scale: number, size: Size}} Placement
 * @typedef {{context: CanvasRenderingContext2D, view: Size, at: Placement, other?: Placement}} Sheet
 */

/**
 * A dark edge keeps a line visible on any picture.
 * @param {Sheet} sheet
 * @param {Path2D} path
 * @param {string} colour
 */
function stroke({ context }, path, colour, width = 1.5) {
  Object.assign(context, { strokeStyle: "#0007", lineWidth: width + 1.5, lineJoin: "round" });
  context.stroke(path);
  Object.assign(context, { strokeStyle: colour, lineWidth: width });
  context.stroke(path);
}

/**
 * Whole coordinates are the middles of pixels.
 * @param {Placement} at
 * @param {number[]} point
 * @returns {[number, number]}
 */
const place = (at, [x, y]) => [at.x + (x + 0.5) * at.scale, at.y + (y + 0.5) * at.scale];

/** @param {Path2D} path @param {number} x @param {number} y @param {number} radius */
function circle(path, x, y, radius) {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
}

/** @param {Sheet} sheet @param {Result} result */
function keypoints(sheet, result) {
  const { at, view } = sheet;
  const [bright, dark] = [new Path2D(), new Path2D()];
  let drawn = 0;
  for (const keypoint of result.keypoints) {
    const [x, y] = place(at, [keypoint.x, keypoint.y]);
    const radius = Math.max((keypoint.size / 2) * at.scale, 1.5);
    if (x < -radius || y < -radius || x > view.width + radius || y > view.height + radius) continue;
    if (++drawn > MOST_KEYPOINTS) break;
    const path = keypoint.laplacian > 0 ? dark : bright;
    const angle = (keypoint.angle * Math.PI) / 180;
    circle(path, x, y, radius);
    path.moveTo(x, y);
    path.lineTo(x + radius * Math.cos(angle), y + radius * Math.sin(angle));
  }
  stroke(sheet, bright, AMBER, 1.25);
  stroke(sheet, dark, BLUE, 1.25);
}

/** @param {Sheet} sheet @param {Box[]} list */
function boxes(sheet, list) {
  const { x, y, scale } = sheet.at;
  const path = new Path2D();
  for (const box of list)
    path.rect(x + box.x * scale, y + box.y * scale, box.width * scale, box.height * scale);
  stroke(sheet, path, AMBER, 2);
}

/**
 * Where the picture lies in the other.
 * @param {Sheet} sheet
 * @param {Placement} other
 * @param {number[][]} homography
 */
function outline(sheet, other, homography) {
  const [right, bottom] = [sheet.at.size.width - 0.5, sheet.at.size.height - 0.5];
  const corners = [
    [-0.5, -0.5],
    [right, -0.5],
    [right, bottom],
    [-0.5, bottom],
  ].map(([x, y]) => homography.map(([a, b, c]) => a * x + b * y + c));
  // A corner beyond the horizon has no place in the other picture.
  if (corners.some(([, , w]) => w * corners[0][2] <= 0)) return;
  const [path, frame] = [new Path2D(), new Path2D()];
  for (const [x, y, w] of corners) path.lineTo(...place(other, [x / w, y / w]));
  path.closePath();
  frame.rect(other.x, other.y, other.size.width * other.scale, other.size.height * other.scale);
  sheet.context.save();
  sheet.context.clip(frame);
  stroke(sheet, path, AMBER, 2.5);
  sheet.context.restore();
}

/**
 * Inliers are joined, and the rest only dotted.
 * @param {Sheet} sheet
 * @param {Result} result
 */
function matches(sheet, result) {
  const { context, at, other } = sheet;
  if (!other) return;
  const [lines, inliers, outliers] = [new Path2D(), new Path2D(), new Path2D()];
  const radius = clamp(2.2 * at.scale, 1, 4);
  let joined = 0;
  for (const match of result.matches) {
    const [from, to] = [place(at, match.from), place(other, match.to)];
    for (const end of [from, to]) circle(match.inlier ? inliers : outliers, ...end, radius);
    if (!match.inlier || joined++ >= MOST_LINES) continue;
    lines.moveTo(...from);
    lines.lineTo(...to);
  }
  Object.assign(context, { strokeStyle: `${GREEN}80`, lineWidth: Math.min(radius / 2, 1) });
  context.stroke(lines);
  stroke(sheet, outliers, RED, radius / 2);
  stroke(sheet, inliers, GREEN, radius / 2);
  if (result.homography) outline(sheet, other, result.homography);
}

/**
 * The first that a result has is drawn.
 * @type {[string, (sheet: Sheet, result: Result) => void][]}
 */
const PAINTERS = [
  ["matches", matches],
  ["keypoints", keypoints],
  ["regions", (sheet, result) => boxes(sheet, result.regions)],
  ["box", (sheet, result) => boxes(sheet, result.box ? [result.box] : [])],
];

/** @param {Op} op */
function painterOf(op) {
  if (op.name === "search") return undefined; // its matches lie in other pictures
  const found = PAINTERS.find(([member]) => op.result.some(({ name }) => name === member));
  // A step that makes a picture has moved whatever it matched.
  return found && (op.measures || found[0] !== "matches") ? found[1] : undefined;
}

/** @param {Op} op */
export const canMark = (op) => Boolean(painterOf(op));

/**
 * Says so if some marks are left out.
 * @param {Op} op
 * @param {Result} result
 */
export function captionOf(op, result) {
  const painter = painterOf(op);
  if (painter === keypoints && result.keypoints.length > MOST_KEYPOINTS)
    return `The strongest ${number(MOST_KEYPOINTS)} in view; zoom in for more`;
  return painter === matches && result.inliers > MOST_LINES
    ? `${MOST_LINES} of the inliers are joined`
    : "";
}

/** @param {Sheet} sheet @param {Op} op @param {Result} result */
export const drawMarks = (sheet, op, result) => painterOf(op)?.(sheet, result);
