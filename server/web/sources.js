// Where each step's pictures come from, and the edits of the list that keep those choices valid.
// A choice holds the earlier step itself, so it needs no name and survives a change of order.

import { state } from "./state.js";

/** The picture that `both` acts on beside `image`. */
export const SECOND = "other";

/** @type {OpInput} */
const DRAW = {
  name: "draw",
  required: false,
  help: "The picture to draw the result on, which later steps then get. It has the size of image.",
};

/** @param {Op} op @param {Values} values @returns {Step} */
export const stepOf = (op, values) => ({ op, values, sources: {} });

/**
 * The pictures that an operation can take. Tiles are not among them, as they come from a library.
 * `absdiff` needs either `other` or `value`, which /v1/ops cannot say.
 * @param {Op} op
 * @param {Values} [values]
 * @returns {OpInput[]}
 */
function inputsOfOp(op, values = {}) {
  const inputs = op.inputs.flatMap((input) => {
    if (input.name === SECOND && values.reference) return [];
    if (!input.needs) return input.name === "tiles" ? [] : [input];
    const [name, value] = input.needs.split("=");
    return values[name] === value ? [{ ...input, required: !op.measures }] : [];
  });
  if (op.measures) return [...inputs, DRAW];
  if (op.name !== "absdiff") return inputs;
  if (values.value) return inputs.filter(({ name }) => name !== SECOND);
  return inputs.map((input) => (input.name === SECOND ? { ...input, required: true } : input));
}

/**
 * Whether an operation makes a picture of one input, as `both` demands.
 * @param {Op} op
 */
export const allowsBoth = (op) =>
  !op.measures && inputsOfOp(op).every(({ name, required }) => name === "image" || !required);

/**
 * The inputs of a step. Under `both`, `other` is no second input.
 * @param {Step} step
 */
export const inputsOf = ({ op, values, both }) =>
  inputsOfOp(op, values).filter(({ name }) => !both || name !== SECOND);

/**
 * The picture that reaches a step from above. A step that measures hands on what it measured,
 * unless it was told where to draw.
 * @param {Step} step
 * @returns {Source}
 */
function handedTo(step) {
  const before = state.steps[state.steps.indexOf(step) - 1];
  if (!before) return "image";
  return before.op.measures && !before.sources.draw ? imageOf(before) : before;
}

/** @param {Step} step */
const imageOf = (step) => step.sources.image || handedTo(step);

/**
 * The source that an input really has, or false for none. A bypassed step stands for its `image`.
 * @param {Step} step
 * @param {string} input
 */
export function sourceOf(step, input) {
  let source =
    input === "image" ? imageOf(step) : (step.sources[input] ?? (input !== "draw" && input));
  while (typeof source === "object" && source.bypassed) source = imageOf(source);
  return source;
}

/**
 * The files that these steps ask for, each once. A file that the user chose is required.
 * @param {Step[]} steps
 * @param {(step: Step) => OpInput[]} [inputs]
 */
export function wantedFiles(steps, inputs = inputsOf) {
  /** @type {Map<string, OpInput>} */
  const files = new Map();
  /** @param {OpInput} file */
  const want = (file) => files.get(file.name)?.required || files.set(file.name, file);
  for (const step of steps) {
    for (const { name, required, help } of inputs(step)) {
      const source = sourceOf(step, name);
      if (typeof source === "string")
        want({ name: source, required: required || name in step.sources, help });
    }
    if (step.both)
      want({ name: SECOND, required: true, help: "A step with `both` acts on it too." });
  }
  return [...files.values()];
}

/** Forgets each choice that says what the default says, so that the cards stay plain. */
function dropDefaults() {
  for (const step of state.steps)
    for (const [input, source] of Object.entries(step.sources))
      if (source === (input === "image" ? handedTo(step) : input)) delete step.sources[input];
}

/** @param {Step} step @param {Step} old @param {Source} source takes the place of `old` */
function redirect({ sources }, old, source) {
  for (const input of Object.keys(sources)) if (sources[input] === old) sources[input] = source;
}

/**
 * Removes a step. The steps that took its picture take its `image`, as when it is bypassed.
 * @param {number} index
 */
export function removeStep(index) {
  const [step, next] = state.steps.slice(index);
  const image = imageOf(step);
  if (next) next.sources.image ??= image;
  for (const later of state.steps) redirect(later, step, image);
  state.steps.splice(index, 1);
  dropDefaults();
}

/**
 * Swaps a step with the next. Two links of one chain change places in it, and steps on different
 * branches keep their pictures. An input that would then name a later step takes that one's `image`.
 * @param {number} index
 */
export function swapSteps(index) {
  const [first, second, next] = state.steps.slice(index);
  const image = imageOf(first);
  if ((second.sources.image ?? first) === first) {
    second.sources.image = image;
    delete first.sources.image;
  } else {
    first.sources.image = image;
    if (next) next.sources.image = imageOf(next);
  }
  redirect(second, first, image);
  state.steps.splice(index, 2, second, first);
  dropDefaults();
}

/**
 * Gives a step another operation, and keeps the choices that still apply.
 * @param {Step} step
 * @param {Op} op
 */
export function changeOp(step, op) {
  step.op = op;
  step.both &&= allowsBoth(op);
  const names = inputsOfOp(op).map(({ name }) => name);
  for (const input of Object.keys(step.sources))
    if (!names.includes(input)) delete step.sources[input];
}
