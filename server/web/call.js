// Turns steps into a request. The preview, the download and the copied code all start from here.

import { send } from "./api.js";
import { Wanted } from "./notice.js";
import { inputsOf, takesTiles } from "./state.js";

/**
 * Throws if the user has yet to give something. The daemon would say how to send it with curl.
 * @param {Step[]} steps
 * @param {Pictures} pictures
 */
export function checkComplete(steps, pictures) {
  const missing = inputsOf(steps).find(({ name, required }) => required && !pictures[name]);
  if (!steps.length) throw new Wanted("No step is at work. Add one, or end a bypass.");
  if (missing) throw new Wanted(`Choose a picture for \`${missing.name}\`. ${missing.help}`);
  if (steps.some(({ op, values }) => takesTiles(op) && !values.library))
    throw new Wanted("Choose a `library`, drop a folder of photographs here, or press Samples.");
}

/**
 * The daemon takes "5" for 5, but copied code reads better without the quotes.
 * @param {Step} step
 */
function jsonOf({ op, values }) {
  const members = Object.entries(values).map(([name, text]) => {
    const type = op.parameters.find((param) => param.name === name)?.type;
    if (type === "boolean") return [name, text === "true"];
    const numeric =
      type !== "text" && Number.isFinite(Number(text)) && String(Number(text)) === text;
    return [name, numeric ? Number(text) : text];
  });
  return { op: op.name, ...Object.fromEntries(members) };
}

/** @param {Step[]} steps @param {Pictures} pictures @param {Values} output @returns {Call} */
export function callOf(steps, pictures, output) {
  /** @type {Call["files"]} */
  const files = [];
  for (const { name } of inputsOf(steps)) {
    const picture = pictures[name];
    if (picture) files.push([name, picture]);
  }
  if (steps.length > 1)
    return { path: "v1/pipeline", query: output, steps: JSON.stringify(steps.map(jsonOf)), files };
  return { path: `v1/ops/${steps[0].op.name}`, query: { ...steps[0].values, ...output }, files };
}

/** @param {Call} call */
export const targetOf = ({ path, query }) => `${path}?${new URLSearchParams(query)}`;

/**
 * Whether the one picture can be the whole body.
 * @param {Call} call
 */
export const isRaw = (call) => call.files.length === 1 && !call.steps;

/** @param {Call} call @param {AbortSignal} [signal] */
export function post(call, signal) {
  const form = new FormData();
  for (const [name, picture] of call.files) form.append(name, picture.file);
  if (call.steps) form.append("steps", call.steps);
  const body = isRaw(call) ? call.files[0][1].file : form;
  return send(targetOf(call), { method: "POST", body, signal });
}
