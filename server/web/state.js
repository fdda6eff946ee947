// What the user has chosen. Modules change it, and then announce which part they changed.

/**
 * "steps" is their list, and "values" the parameters within one.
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
   * Null when the last run failed.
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

/**
 * A copy, which later changes leave alone.
 * @returns {Step[]}
 */
export function activeSteps() {
  const active = state.steps.filter((step) => !step.bypassed);
  return active.map(({ op, values }) => ({ op, values: { ...values } }));
}

/** @param {string} name */
export const findOp = (name) => state.catalogue.ops.find((op) => op.name === name);

/** @param {string} [name] */
export const findLibrary = (name) => state.libraries.find((library) => library.name === name);

/** @param {Op} op */
export const takesTiles = (op) => op.inputs.some((input) => input.name === "tiles");

/**
 * `absdiff` needs either `other` or `value`, which /v1/ops cannot say.
 * @param {Step} step
 */
function inputsOfStep({ op, values }) {
  if (op.name !== "absdiff") return op.inputs;
  if (values.value) return op.inputs.filter(({ name }) => name !== "other");
  return op.inputs.map((input) => (input.name === "other" ? { ...input, required: true } : input));
}

/**
 * The pictures that these steps take, each once. Tiles come from a library.
 * @param {Step[]} steps
 */
export function inputsOf(steps) {
  /** @type {Map<string, OpInput>} */
  const inputs = new Map();
  for (const input of steps.flatMap(inputsOfStep))
    if (input.name !== "tiles" && !inputs.get(input.name)?.required) inputs.set(input.name, input);
  return [...inputs.values()];
}
