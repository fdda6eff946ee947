// Tile libraries on the daemon: listing, filling and choosing them.

import { getJson, libraryPath, send } from "./api.js";
import { firstValues, reconcile } from "./hints.js";
import { stepOf } from "./sources.js";
import { announce, findLibrary, state, takesTiles } from "./state.js";

// Small enough for steady progress, and for a proxy's limit on bodies.
const BATCH_FILES = 100;
const BATCH_BYTES = 24e6;

/** @typedef {{added: number, duplicates: number, skipped: {name: string, reason: string}[]}} Counts */

export async function refreshLibraries() {
  state.libraries = (await getJson("v1/libraries")).libraries;
  announce("libraries");
}

/** @param {Tile[]} tiles */
function* batchesOf(tiles) {
  let [start, size] = [0, 0];
  for (const [i, { blob }] of tiles.entries()) {
    if (i > start && (i - start === BATCH_FILES || size + blob.size > BATCH_BYTES)) {
      yield tiles.slice(start, i);
      [start, size] = [i, 0];
    }
    size += blob.size;
  }
  if (start < tiles.length) yield tiles.slice(start);
}

/**
 * Counts in `counts`, which therefore tells how far it got if it fails or is aborted.
 * @param {string} library
 * @param {string} size of its tiles; empty for the usual one
 * @param {Tile[]} tiles
 * @param {Counts} counts
 * @param {(sent: number) => void} progress
 * @param {AbortSignal} signal
 */
export async function addTiles(library, size, tiles, counts, progress, signal) {
  let sent = 0;
  for (const batch of batchesOf(tiles)) {
    const body = new FormData();
    if (size) body.append("tile_size", size);
    for (const { name, blob } of batch) body.append("tiles", blob, name);
    const response = await send(`${libraryPath(library)}/tiles`, { method: "POST", body, signal });
    /** @type {Counts} */
    const { added, duplicates, skipped } = await response.json();
    counts.added += added;
    counts.duplicates += duplicates;
    counts.skipped.push(...skipped);
    progress((sent += batch.length));
  }
}

/**
 * Gives the library to a step that takes tiles. If there is none, one ends the chain.
 * @param {string} library
 * @param {Step} [step]
 */
export function useLibrary(library, step = state.steps.find(({ op }) => takesTiles(op))) {
  const op = state.catalogue.ops.find(takesTiles);
  if (!op) return;
  const first = firstValues(op, findLibrary(library));
  if (step) step.values = { ...(step.values.library ? {} : first), ...step.values, library };
  else state.steps = [...(state.untouched ? [] : state.steps), stepOf(op, first)];
  if (step) reconcile(step, "library", library);
  announce("steps");
}

/** @param {string} library */
export async function deleteLibrary(library) {
  await send(libraryPath(library), { method: "DELETE" });
  for (const { values } of state.steps) if (values.library === library) delete values.library;
  await refreshLibraries();
  announce("steps");
}
