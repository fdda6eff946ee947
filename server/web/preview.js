// Runs steps for the screen: gets their picture and their results in the cheapest way that has both.

import { Problem } from "./api.js";
import { callOf, post } from "./call.js";
import { graphUpTo } from "./graph.js";
import { canMark } from "./marks.js";
import { findOp } from "./state.js";

/** @param {string} header Server-Timing @returns {Stage[]} */
function stagesOf(header) {
  return [...header.matchAll(/([\w-]+);dur=([\d.]+)(?:;desc="?([^,"]*))?/g)].map(
    ([, name, milliseconds, place]) => ({ name, milliseconds: Number(milliseconds), place }),
  );
}

/** @param {string} url a data URL of a PNG */
export function blobOf(url) {
  const text = atob(url.slice(url.indexOf(",") + 1));
  const data = new Uint8Array(text.length);
  for (let i = 0; i < data.length; i++) data[i] = text.charCodeAt(i);
  return new Blob([data], { type: "image/png" });
}

/**
 * A picture's headers hold the last step's scalars, and no more.
 * @param {GraphNode[]} steps
 */
function needsJson(steps) {
  return steps.some(({ op }, i) =>
    op.result.some(({ type }) => i < steps.length - 1 || type === "array" || type === "object"),
  );
}

/**
 * @param {Response} response
 * @param {number} stepCount
 * @returns {Promise<{blob?: Blob, results: Result[]}>}
 */
async function read(response, stepCount) {
  if (response.headers.get("Content-Type")?.startsWith("image/")) {
    const last = JSON.parse(response.headers.get("Smalti-Result") ?? "{}");
    return { blob: await response.blob(), results: [...Array(stepCount - 1).fill({}), last] };
  }
  const reply = await response.json();
  const earlier = (reply.steps ?? [])
    .slice(0, -1)
    .map((/** @type {Result} */ step) => step.result ?? {});
  return {
    blob: reply.image.url && blobOf(reply.image.url),
    results: [...earlier, reply.result ?? {}],
  };
}

/**
 * @param {GraphNode[]} steps
 * @param {Pictures} pictures
 * @param {Values} output
 * @param {AbortSignal} signal
 */
async function ask(steps, pictures, output, signal) {
  const start = performance.now();
  const response = await post(callOf(steps, pictures, output), signal);
  return {
    ...(await read(response, steps.length)),
    stages: stagesOf(response.headers.get("Server-Timing") ?? ""),
    device: response.headers.get("Smalti-Device") ?? "",
    roundTrip: performance.now() - start,
  };
}

/** @param {GraphNode[]} steps @param {Pictures} pictures @param {AbortSignal} signal */
async function askForPicture(steps, pictures, signal) {
  /** @param {GraphNode[]} all */
  const asPng = async (all) => {
    const reply = await ask(
      all,
      pictures,
      { [needsJson(all) ? "embed" : "format"]: "png" },
      signal,
    );
    const blob = /** @type {Blob} */ (reply.blob);
    return { ...reply, blob, after: await createImageBitmap(blob), reduced: all !== steps };
  };
  try {
    return await asPng(steps);
  } catch (error) {
    const convert = findOp("convert");
    if (!(error instanceof Problem && error.code === "unencodable" && convert)) throw error;
    const inputs = { image: steps[steps.length - 1] };
    return asPng([...steps, { op: convert, values: { dtype: "u8" }, name: "8-bit", inputs }]);
  }
}

/** @typedef {{after: ImageBitmap, blob: Blob, reduced: boolean}} Shown */

/**
 * The pictures under the last marks, by input, with the request that made each. They stay the same
 * while the measuring step's sliders move.
 * @type {Map<string, {request: unknown[], picture: Shown}>}
 */
const cache = new Map();

/**
 * The picture that the last step has for one of its inputs.
 * @param {string} input
 * @param {GraphNode[]} steps
 * @param {Pictures} pictures
 * @param {AbortSignal} signal
 * @returns {Promise<Shown>}
 */
async function pictureFor(input, steps, pictures, signal) {
  const origin = steps[steps.length - 1].inputs[input];
  if (typeof origin === "string") {
    const { bitmap, file } = /** @type {Picture} */ (pictures[origin]);
    return { after: bitmap, blob: file, reduced: false };
  }
  const makers = graphUpTo(steps, origin);
  const { files, ...call } = callOf(makers, pictures, {});
  const request = [JSON.stringify(call), ...files.flat()];
  const known = cache.get(input);
  if (
    known?.request.length === request.length &&
    request.every((part, i) => part === known.request[i])
  )
    return known.picture;
  const { after, blob, reduced } = await askForPicture(makers, pictures, signal);
  const picture = { after, blob, reduced };
  cache.set(input, { request, picture });
  return picture;
}

/**
 * The page draws the measurements that it knows, so that they stay sharp at any zoom. The daemon
 * draws any others.
 * @param {GraphNode[]} steps
 * @param {Pictures} pictures
 * @param {AbortSignal} signal
 * @returns {Promise<Outcome>}
 */
export async function preview(steps, pictures, signal) {
  const { op, inputs } = steps[steps.length - 1];
  if (!op.measures || !canMark(op))
    return { steps, pictures, ownsAfter: true, ...(await askForPicture(steps, pictures, signal)) };
  const reply = await ask(steps, pictures, { format: "json" }, signal);
  const [under, other] = await Promise.all([
    pictureFor(inputs.draw ? "draw" : "image", steps, pictures, signal),
    reply.results[steps.length - 1].matches && inputs.other
      ? pictureFor("other", steps, pictures, signal)
      : undefined,
  ]);
  return { steps, pictures, ...reply, ...under, other: other?.after };
}
