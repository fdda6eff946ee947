// Makes pictures of files, and gives them to the inputs.

import { Problem, send } from "./api.js";
import { reporting } from "./notice.js";
import { announce, state } from "./state.js";
import { messageOf } from "./text.js";

/**
 * Whether the browser might ignore an EXIF orientation that the daemon applies. Chromium does so in
 * any WebP, and in a PNG that has it after the pixels or behind a prefix.
 * @param {ArrayBuffer} data
 */
function mayBeTurned(data) {
  /** @param {number} at */
  const tag = (at) => String.fromCharCode(...new Uint8Array(data.slice(at, at + 4)));
  if (tag(0) === "RIFF") return tag(8) === "WEBP";
  if (tag(0) !== "\x89PNG") return false;
  const view = new DataView(data);
  // A chunk is its length, its name, its data and a checksum.
  for (let at = 8; at + 12 <= data.byteLength; at += 12 + view.getUint32(at))
    if (tag(at + 4) === "eXIf") return true;
  return false;
}

/**
 * The daemon converts what the browser cannot show, such as TIFF and NPY, or would show otherwise.
 * @param {File} file
 * @param {ArrayBuffer} data its bytes
 */
async function bitmapOf(file, data) {
  const bitmap = !mayBeTurned(data) && (await createImageBitmap(file).catch(() => null));
  if (bitmap) return bitmap;
  const response = await send("v1/ops/convert?dtype=u8&format=png", { method: "POST", body: file });
  return createImageBitmap(await response.blob());
}

/** @param {Blob} blob @param {string} name @returns {Promise<Picture>} */
export async function pictureOf(blob, name) {
  try {
    // A copy, because a browser refuses to send a file that has changed since it was picked.
    const data = await blob.arrayBuffer();
    if (!data.byteLength) throw new Error("the file is empty");
    const file = new File([data], name);
    return { file, bitmap: await bitmapOf(file, data) };
  } catch (error) {
    throw new Problem(`${name}: ${messageOf(error)}`, "unreadable");
  }
}

/** What each input was last given, so that a slow file cannot replace a later one. */
const awaited = new Map();

/** @param {string} input @param {Promise<Picture> | undefined} coming */
async function receive(input, coming) {
  awaited.set(input, coming);
  const picture = await coming;
  if (awaited.get(input) !== coming) return;
  state.pictures = { ...state.pictures, [input]: picture };
  announce("pictures");
}

/** @param {string} input @param {Promise<Picture> | undefined} coming */
export const setPicture = (input, coming) => reporting(receive(input, coming));

/**
 * Resolves once the input has what it was last given, or that has failed.
 * @param {string} input
 */
export const arrival = (input) => Promise.allSettled([awaited.get(input)]);

/**
 * Sets all inputs at once, and leaves the announcing to the caller.
 * @param {Pictures} pictures
 */
export function replacePictures(pictures) {
  awaited.clear();
  state.pictures = pictures;
}

/** @param {string} input @param {File} file */
export const setFile = (input, file) => setPicture(input, pictureOf(file, file.name));
