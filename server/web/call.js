// Turns a graph into a request. The preview, the download and the copied code all start from here.

import { send } from "./api.js";
import { activeSteps, filesOf, stepsOf } from "./graph.js";
import { Wanted } from "./notice.js";
import { wantedFiles } from "./sources.js";
import { state, takesTiles } from "./state.js";

/** Throws if the user has yet to give something. The daemon would say how to send it with curl. */
export function checkComplete() {
  const steps = activeSteps();
  const missing = wantedFiles(steps).find(
    ({ name, required }) => required && !state.pictures[name],
  );
  if (!steps.length) throw new Wanted("No step is at work. Add one, or end a bypass.");
  if (missing) throw new Wanted(`Choose a picture for \`${missing.name}\`. ${missing.help}`);
  if (steps.some(({ op, values }) => takesTiles(op) && !values.library))
    throw new Wanted("Choose a `library`, drop a folder of photographs here, or press Samples.");
}

/**
 * Whether an operation's own route can run the graph: one step, with each file under its input's name.
 * @param {GraphNode[]} nodes
 */
const isSingle = ([{ inputs, twin }, ...rest]) =>
  !rest.length && !twin && Object.entries(inputs).every(([input, origin]) => origin === input);

/**
 * @param {GraphNode[]} nodes
 * @param {Pictures} pictures
 * @param {Values} reply the reply's parameters
 * @param {{from: string, format?: string}[]} [outputs]
 * @returns {Call}
 */
export function callOf(nodes, pictures, reply, outputs) {
  /** @type {Call["files"]} */
  const files = [];
  for (const name of filesOf(nodes)) {
    const picture = pictures[name];
    if (picture) files.push([name, picture]);
  }
  const [{ op, values }] = nodes;
  if (isSingle(nodes) && !outputs)
    return { path: `v1/ops/${op.name}`, query: { ...values, ...reply }, lists: [], files };
  const steps = stepsOf(nodes, outputs?.map(({ from }) => from) ?? []);
  /** @type {Call["lists"]} */
  const lists = [["steps", JSON.stringify(steps)]];
  if (outputs) lists.push(["outputs", JSON.stringify(outputs)]);
  return { path: "v1/pipeline", query: reply, lists, files };
}

/** @param {Call} call */
export const targetOf = ({ path, query }) => `${path}?${new URLSearchParams(query)}`;

/**
 * Whether the one picture can be the whole body.
 * @param {Call} call
 */
export const isRaw = (call) => call.files.length === 1 && !call.lists.length;

/** @param {Call} call @param {AbortSignal} [signal] */
export function post(call, signal) {
  const form = new FormData();
  for (const [name, picture] of call.files) form.append(name, picture.file);
  for (const [name, json] of call.lists) form.append(name, json);
  const body = isRaw(call) ? call.files[0][1].file : form;
  return send(targetOf(call), { method: "POST", body, signal });
}
