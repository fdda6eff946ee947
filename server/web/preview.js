// Runs steps for the screen: gets their picture and their results in the cheapest way that has both.

import { Problem } from "./api.js";
import { callOf, post } from "./call.js";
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
 * @param {Step[]} steps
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
 * @param {Step[]} steps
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

/** @param {Step[]} steps @param {Pictures} pictures @param {AbortSignal} signal */
async function askForPicture(steps, pictures, signal) {
  /** @param {Step[]} all */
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
    return asPng([...steps, { op: convert, values: { dtype: "u8" } }]);
  }
}

/** The last picture that was measured, which stays the same while the measuring step's sliders move. */
let measured = {
  /** @type {unknown[]} */
  source: [],
  /** @type {{after: ImageBitmap, blob: Blob, reduced: boolean} | null} */
  picture: null,
};

/**
 * The picture that the last step sees.
 * @param {Step[]} steps
 * @param {Pictures} pictures
 * @param {AbortSignal} signal
 */
async function pictureUnder(steps, pictures, signal) {
  const makers = steps.filter((step) => !step.op.measures);
  const { bitmap, file } = /** @type {Picture} */ (pictures.image);
  if (!makers.length) return { after: bitmap, blob: file, reduced: false };
  const { files, ...request } = callOf(makers, pictures, {});
  const source = [JSON.stringify(request), ...files.flat()];
  const same =
    source.length === measured.source.length &&
    source.every((part, i) => part === measured.source[i]);
  if (same && measured.picture) return measured.picture;
  const { after, blob, reduced } = await askForPicture(makers, pictures, signal);
  measured = { source, picture: { after, blob, reduced } };
  return { after, blob, reduced };
}

/**
 * The page draws the measurements that it knows, so that they stay sharp at any zoom. The daemon
 * draws any others.
 * @param {Step[]} steps
 * @param {Pictures} pictures
 * @param {AbortSignal} signal
 * @returns {Promise<Outcome>}
 */
export async function preview(steps, pictures, signal) {
  const { op } = steps[steps.length - 1];
  if (!op.measures || !canMark(op))
    return { steps, pictures, ownsAfter: true, ...(await askForPicture(steps, pictures, signal)) };
  const reply = await ask(steps, pictures, { format: "json" }, signal);
  return { steps, pictures, ...reply, ...(await pictureUnder(steps, pictures, signal)) };
}
