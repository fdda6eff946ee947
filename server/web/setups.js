// A set-up is steps and samples as plain data, which is how examples and links hold them.

import { sample } from "./samples.js";
import { allowsBoth, changeOp, stepOf } from "./sources.js";
import { findOp, state } from "./state.js";

/** @param {string} name */
const isSlot = (name) => typeof name === "string" && /^[\w-]{1,64}$/.test(name) && !(name in {});

/** @param {StepSetup} setup @param {Step[]} earlier */
function stepFor([name, values = {}, sources = {}, flags = []], earlier) {
  const op = findOp(name);
  if (!op) throw new Error(`this daemon has no operation \`${name}\``);
  const step = stepOf(op, {});
  for (const [param, value] of Object.entries(values)) {
    if (!op.parameters.some((known) => known.name === param))
      throw new Error(`\`${name}\` has no parameter \`${param}\``);
    step.values[param] = String(value);
  }
  for (const [input, given] of Object.entries(sources)) {
    const source = typeof given === "number" ? earlier[given - 1] : given;
    const exists = typeof given === "number" ? source : given === false || isSlot(given);
    if (!exists || !isSlot(input)) throw new Error(`\`${name}\` takes a picture that is not there`);
    step.sources[input] = source;
  }
  step.both = flags.includes("both") && allowsBoth(op);
  step.bypassed = flags.includes("bypassed");
  changeOp(step, op);
  return step;
}

/**
 * Throws for what the daemon or the page does not know, since a link may hold anything.
 * @param {Setup} setup
 */
export function stepsFor(setup) {
  /** @type {Step[]} */
  const steps = [];
  for (const each of setup.steps) steps.push(stepFor(each, steps));
  return steps;
}

/** @param {Setup} setup @returns {Promise<Pictures>} */
export async function picturesFor({ samples }) {
  const slots = Object.keys(samples).filter(isSlot);
  const pictures = await Promise.all(slots.map((slot) => sample(String(samples[slot]))));
  return Object.fromEntries(slots.map((slot, i) => [slot, pictures[i]]));
}

/** @param {Step} step @returns {StepSetup} */
function setupOf({ op, values, sources, both, bypassed }) {
  const numbered = Object.entries(sources).map(([input, source]) => [
    input,
    typeof source === "object" ? state.steps.indexOf(source) + 1 : source,
  ]);
  const flags = [...(both ? ["both"] : []), ...(bypassed ? ["bypassed"] : [])];
  if (!numbered.length && !flags.length) return [op.name, values];
  return [op.name, values, Object.fromEntries(numbered), flags];
}

/**
 * The user's own pictures are no part of it.
 * @returns {Setup}
 */
export function currentSetup() {
  const samples = Object.entries(state.pictures).flatMap(([slot, picture]) =>
    picture?.sample ? [[slot, picture.sample]] : [],
  );
  return { steps: state.steps.map(setupOf), samples: Object.fromEntries(samples) };
}
