// Offers the examples whose operations the daemon has, and stores what they need there.

import { getJson, send } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { EXAMPLES, SAMPLE_COLLECTION } from "./gallery.js";
import { firstValues } from "./hints.js";
import { refreshLibraries } from "./libraries.js";
import { reporting } from "./notice.js";
import { arrival, replacePictures } from "./pictures.js";
import { SAMPLES } from "./samples.js";
import { picturesFor, stepsFor } from "./setups.js";
import { announce, findOp, state } from "./state.js";
import { SAMPLE_LIBRARY, makeSampleLibrary } from "./upload.js";
import { setMode } from "./viewer.js";

/** @typedef {import("./gallery.js").Example} Example */

/**
 * Gives a step the largest of the user's own libraries, or else makes the samples' one.
 * @param {Step} step
 */
async function findTiles(step) {
  await refreshLibraries();
  const [own] = state.libraries
    .filter(({ name, tiles }) => name !== SAMPLE_LIBRARY && tiles > 0)
    .sort((a, b) => b.tiles - a.tiles);
  if (!own) return makeSampleLibrary();
  step.values = { columns: step.values.columns, ...firstValues(step.op, own) };
  return true;
}

async function fillSampleCollection() {
  /** @type {{collections: {name: string, images: number}[]}} */
  const { collections } = await getJson("v1/collections");
  if (collections.some(({ name, images }) => name === SAMPLE_COLLECTION && images >= SAMPLES.length))
    return;
  const body = new FormData();
  for (const name of SAMPLES) body.append("images", await (await send(`web/${name}`)).blob(), name);
  await send(`v1/collections/${SAMPLE_COLLECTION}/images`, { method: "POST", body });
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
  if (library && !(await findTiles(steps[0]))) return;
  if (collection) await fillSampleCollection();
  const pictures = await picturesFor(example);
  await arrival("image");
  if (wanted !== example) return;
  if (pictures.other || collection) displaced.set(/** @type {Picture} */ (pictures.image), usersImage());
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
