// Offers the examples whose operations the daemon has.

import { byId, el, fill } from "./dom.js";
import { EXAMPLES } from "./gallery.js";
import { firstValues } from "./hints.js";
import { refreshLibraries } from "./libraries.js";
import { reporting } from "./notice.js";
import { arrival, replacePictures } from "./pictures.js";
import { picturesFor, stepsFor } from "./setups.js";
import { announce, findOp, state } from "./state.js";
import { stockFor } from "./stock.js";
import { SAMPLE_LIBRARY } from "./upload.js";
import { setMode } from "./viewer.js";

/** @typedef {import("./gallery.js").Example} Example */

/**
 * Gives a step the largest of the user's own libraries in place of the samples', if there is one.
 * @param {Step} step
 */
async function preferOwnTiles(step) {
  await refreshLibraries();
  const [own] = state.libraries
    .filter(({ name, tiles }) => name !== SAMPLE_LIBRARY && tiles > 0)
    .sort((a, b) => b.tiles - a.tiles);
  if (own) step.values = { columns: step.values.columns, ...firstValues(step.op, own) };
}

/**
 * For the `image` of each example that needs its own pictures, the user's one that it displaced.
 * @type {WeakMap<Picture, Picture | undefined>}
 */
const displaced = new WeakMap();

function usersImage() {
  const { image } = state.pictures;
  if (image && displaced.has(image)) return displaced.get(image);
  return image?.sample ? undefined : image;
}

/**
 * The example that was asked for last.
 * @type {Example | undefined}
 */
let wanted;

/** @param {Example} example @param {boolean} [opening] it is not the user's choice */
async function load(example, opening = false) {
  wanted = example;
  const steps = stepsFor(example);
  const { library, collection } = steps[0].values;
  if (library) await preferOwnTiles(steps[0]);
  if (!(await stockFor(steps))) return;
  const pictures = await picturesFor(example);
  await arrival("image");
  if (wanted !== example) return;
  if (pictures.other || collection)
    displaced.set(/** @type {Picture} */ (pictures.image), usersImage());
  else pictures.image = usersImage() ?? pictures.image;
  replacePictures(pictures);
  state.steps = steps;
  setMode(example.mode);
  announce("pictures", "steps");
  state.untouched = opening;
}

const possible = () => EXAMPLES.filter(({ steps }) => steps.every(([name]) => findOp(name)));

export function offerExamples() {
  const buttons = possible().map((example) =>
    el("button", { type: "button", onclick: () => reporting(load(example)) }, example.title),
  );
  fill(byId("examples"), ...buttons);
}

/** So that the page is never empty. */
export const loadFirstExample = () => load(possible()[0], true);
