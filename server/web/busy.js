// Says, with a bar over the picture, that something is on its way.

import { byId } from "./dom.js";

let pending = 0;

/** @param {boolean} starts whether some work starts or ends */
export function countWork(starts) {
  pending += starts ? 1 : -1;
  byId("view").setAttribute("aria-busy", String(pending > 0));
}

/**
 * @template T
 * @param {() => Promise<T>} work
 */
export async function whileBusy(work) {
  countWork(true);
  try {
    return await work();
  } finally {
    countWork(false);
  }
}
