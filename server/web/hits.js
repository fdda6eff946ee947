// What a search has found: each stored picture, with the query's place outlined on it.

import { send } from "./api.js";
import { el } from "./dom.js";
import { count } from "./text.js";

const SIDE = 240;
const MOST_SHOWN = 4;

/** @typedef {{key: string, inliers: number, corners: number[][]}} Hit */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {string} collection
 * @param {Hit} hit
 */
async function paint(canvas, collection, { key, corners }) {
  const path = [collection, "images", ...key.split("/")].map(encodeURIComponent).join("/");
  const bitmap = await createImageBitmap(await (await send(`v1/collections/${path}`)).blob());
  const scale = SIDE / Math.max(bitmap.width, bitmap.height);
  Object.assign(canvas, { width: bitmap.width * scale, height: bitmap.height * scale });
  const context = canvas.getContext("2d");
  if (!context) return;
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  bitmap.close();
  for (const [x, y] of corners) context.lineTo(x * scale, y * scale);
  context.closePath();
  Object.assign(context, { strokeStyle: "#00e676", lineWidth: 4 }).stroke();
}

/** @param {string} collection @param {Hit[]} hits */
export function hitsOf(collection, hits) {
  if (!hits.length) return el("p", { class: "nothing" }, "It is not in the collection");
  const figures = hits.slice(0, MOST_SHOWN).map((hit) => {
    const canvas = el("canvas", { role: "img", "aria-label": `Where it lies in ${hit.key}` });
    paint(canvas, collection, hit).catch(() => canvas.remove()); // a format that browsers lack
    const caption = el("figcaption", {}, `${hit.key}, ${count(hit.inliers, "keypoint")}`);
    return el("figure", {}, canvas, caption);
  });
  return el("div", { class: "hits" }, ...figures);
}
