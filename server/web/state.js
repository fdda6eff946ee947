// What the user has chosen. Modules change it, and then announce which part they changed.

/**
 * "steps" is their list and their inputs, and "values" the parameters within one.
 * @typedef {"pictures" | "steps" | "values" | "output" | "libraries" | "outcome"} Topic
 */

export const state = {
  /** @type {Catalogue} */
  catalogue: { ops: [], output_parameters: [] },
  /** @type {Pictures} */
  pictures: {},
  /** @type {Step[]} */
  steps: [],
  /** The steps are still those that the page opened with, and none of the user's work. */
  untouched: false,
  /**
   * The parameters of a download.
   * @type {Values}
   */
  output: {},
  /** @type {Library[]} */
  libraries: [],
  /**
   * What the last run gave; null if it failed.
   * @type {Outcome | null}
   */
  outcome: null,
};

/** @type {{topics: Topic[], listener: () => void}[]} */
const subscriptions = [];

/** @param {Topic[]} topics @param {() => void} listener */
export function watch(topics, listener) {
  subscriptions.push({ topics, listener });
}

/** @param {Topic[]} changed */
export function announce(...changed) {
  for (const { topics, listener } of subscriptions)
    if (topics.some((topic) => changed.includes(topic))) listener();
}

/** @param {string} name */
export const findOp = (name) => state.catalogue.ops.find((op) => op.name === name);

/** @param {string} [name] */
export const findLibrary = (name) => state.libraries.find((library) => library.name === name);

/** @param {Op} op */
export const takesTiles = (op) => op.inputs.some((input) => input.name === "tiles");
