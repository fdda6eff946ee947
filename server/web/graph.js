// Makes a graph of the steps that are at work, and writes it as a pipeline's `steps`.

import { SECOND, inputsOf, sourceOf } from "./sources.js";
import { state } from "./state.js";

export const activeSteps = () => state.steps.filter((step) => !step.bypassed);

/**
 * The name of a step's picture, in a request and in a zip.
 * @param {Step} step
 */
export const nameOf = (step) => `${state.steps.indexOf(step) + 1}-${step.op.name}`;

/**
 * A node for each active step, with every input resolved. Later edits leave the nodes alone.
 * @returns {GraphNode[]}
 */
export function currentGraph() {
  /** @type {Map<Step, GraphNode>} */
  const nodes = new Map();
  /** @type {Origin} */
  let second = SECOND;
  for (const step of activeSteps()) {
    /** @type {GraphNode} */
    const node = { op: step.op, values: { ...step.values }, name: nameOf(step), inputs: {} };
    for (const { name, required } of inputsOf(step)) {
      const source = sourceOf(step, name);
      const origin =
        typeof source === "object" ? nodes.get(source) : source === SECOND ? second : source;
      const absent = typeof origin === "string" && !state.pictures[origin];
      if (origin && (required || !absent)) node.inputs[name] = origin;
    }
    if (step.both)
      second = node.twin = { ...node, name: SECOND, inputs: { ...node.inputs, image: second } };
    nodes.set(step, node);
  }
  return [...nodes.values()];
}

/**
 * The part of a graph that ends in one of its nodes, or in a twin.
 * @param {GraphNode[]} nodes
 * @param {GraphNode} last
 */
export function graphUpTo(nodes, last) {
  const index = nodes.findIndex((node) => node === last || node.twin === last);
  return [...nodes.slice(0, index), last];
}

/**
 * Follows a picture back to its file, and gives the nodes on the way. A drawing comes from the
 * picture that it is drawn on.
 * @param {Origin} origin
 * @returns {{file: string, nodes: GraphNode[]}}
 */
export function lineageOf(origin) {
  if (typeof origin === "string") return { file: origin, nodes: [] };
  const { file, nodes } = lineageOf(origin.inputs.draw ?? origin.inputs.image);
  return { file, nodes: [...nodes, origin] };
}

/**
 * The file that the last step's `image` comes from, which the page shows as Before.
 * @param {GraphNode[]} nodes
 */
export const firstFileOf = (nodes) => lineageOf(nodes.at(-1)?.inputs.image ?? "image").file;

/** @param {GraphNode[]} nodes */
const originsOf = (nodes) =>
  nodes.flatMap(({ inputs, twin }) => [inputs, twin?.inputs ?? {}].flatMap(Object.values));

/**
 * The names of the files to send. The daemon takes a lone file for `image`, so no other goes alone.
 * @param {GraphNode[]} nodes
 * @returns {string[]}
 */
export function filesOf(nodes) {
  const names = new Set(originsOf(nodes).filter((origin) => typeof origin === "string"));
  return [...(names.size === 1 ? new Set(["image", ...names]) : names)];
}

/**
 * The daemon takes "5" for 5, but copied code reads better without the quotes.
 * @param {GraphNode} node
 */
function typedValues({ op, values }) {
  const members = Object.entries(values).map(([name, text]) => {
    const type = op.parameters.find((param) => param.name === name)?.type;
    if (type === "boolean") return [name, text === "true"];
    const numeric =
      type !== "text" && Number.isFinite(Number(text)) && String(Number(text)) === text;
    return [name, numeric ? Number(text) : text];
  });
  return Object.fromEntries(members);
}

/**
 * A graph as the objects of `steps`. An input is written only where the daemon would take another
 * picture, and a step has an `as` only if something names it.
 * @param {GraphNode[]} nodes
 * @param {string[]} outputs the names that the request's `outputs` use
 * @returns {Record<string, unknown>[]}
 */
export function stepsOf(nodes, outputs) {
  const named = new Set(outputs);
  /** @type {Map<string, Origin>} */
  const latest = new Map(filesOf(nodes).map((name) => [name, name]));
  /** @type {Origin} */
  let previous = "image";
  const steps = nodes.map((node) => {
    const { op, inputs, twin } = node;
    /** @type {Record<string, unknown>} */
    const step = { op: op.name };
    for (const input of new Set([...op.inputs.map(({ name }) => name), ...Object.keys(inputs)])) {
      const origin = inputs[input];
      const implied = input === "image" ? previous : latest.get(input);
      if (origin === implied || (twin && input === SECOND)) continue;
      step[input] = typeof origin === "object" ? origin.name : (origin ?? false);
      if (typeof origin === "object") named.add(origin.name);
    }
    previous = op.measures && !inputs.draw ? inputs.image : node;
    if (twin) latest.set(SECOND, twin);
    return { ...step, ...typedValues(node), ...(twin && { both: true }) };
  });
  // A twin has its name from `both`.
  named.delete(SECOND);
  return steps.map((step, i) => (named.has(nodes[i].name) ? { ...step, as: nodes[i].name } : step));
}
