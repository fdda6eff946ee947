// Stores the samples' library and collection on the daemon, for steps that name them.

import { getJson, send } from "./api.js";
import { SAMPLES } from "./samples.js";
import { SAMPLE_LIBRARY, makeSampleLibrary } from "./upload.js";

export const SAMPLE_COLLECTION = "sample-photographs";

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
 * Resolves to false if the user has stopped it.
 * @param {Step[]} steps
 */
export async function stockFor(steps) {
  if (steps.some(({ values }) => values.collection === SAMPLE_COLLECTION))
    await fillSampleCollection();
  return !steps.some(({ values }) => values.library === SAMPLE_LIBRARY) || makeSampleLibrary();
}
