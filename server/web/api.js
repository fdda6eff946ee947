// The way to the daemon: adds the key, waits out a busy spell, and turns problems into errors.

import { askForKey, currentKey } from "./key.js";

const BUSY_RETRIES = 2;

export class Problem extends Error {
  /** @param {string} detail @param {string} code */
  constructor(detail, code) {
    super(detail);
    this.code = code;
  }
}

/**
 * Relative to the page, so that a proxy may put the daemon under a prefix.
 * @param {string} path
 */
export const urlOf = (path) => new URL(path, document.baseURI).href;

/** @param {Response} response */
async function problemOf(response) {
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  const detail = body?.detail ?? `The server answered ${response.status} ${response.statusText}`;
  return new Problem(detail, body?.code ?? "");
}

/** @param {string} path @param {RequestInit} init @param {string} key */
async function attempt(path, init, key) {
  try {
    return await fetch(urlOf(path), {
      ...init,
      headers: key ? { Authorization: `Bearer ${key}` } : {},
    });
  } catch (error) {
    if (init.signal?.aborted) throw error;
    throw new Problem("The daemon did not answer. Is it still running?", "unreachable");
  }
}

/** @param {Response} response */
function retryAfter(response) {
  const seconds = Math.min(Number(response.headers.get("Retry-After")) || 1, 5);
  return new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
}

/**
 * Resolves to a successful response, or throws a Problem.
 * @param {string} path
 * @param {RequestInit} [init]
 */
export async function send(path, init = {}) {
  for (let retries = 0; ; ) {
    const key = currentKey();
    const response = await attempt(path, init, key);
    if (response.ok) return response;
    const problem = await problemOf(response);
    if (response.status === 401) {
      // The user may have given a key while this request was on its way.
      if (key === currentKey() && !(await askForKey(key ? problem.message : ""))) throw problem;
    } else if ([429, 503].includes(response.status) && retries++ < BUSY_RETRIES)
      await retryAfter(response);
    else throw problem;
  }
}

/** @param {string} path */
export const getJson = async (path) => (await send(path)).json();

/** @param {string} name */
export const libraryPath = (name) => `v1/libraries/${encodeURIComponent(name)}`;
