// The pictures that the page brings along. A name is a file's, or with `~` a copy that is altered.

import { send, urlOf } from "./api.js";
import { blankCanvas } from "./dom.js";
import { pictureOf } from "./pictures.js";
import { blobOf } from "./preview.js";
import { stem } from "./text.js";

export const SAMPLES = ["coffee.png", "astronaut.jpg", "cat.jpg", "rocket.jpg"];

/** @typedef {(context: CanvasRenderingContext2D, bitmap: ImageBitmap) => void} Painter */

/** @type {Painter} */
function tilted(context, bitmap) {
  const { width, height } = bitmap;
  context.fillStyle = "#20242c";
  context.fillRect(0, 0, width, height);
  context.translate(width / 2, height / 2);
  context.transform(0.68, 0.22, -0.26, 0.66, 0, 0);
  context.drawImage(bitmap, -width / 2, -height / 2);
}

/** @type {Painter} */
function retouched(context, bitmap) {
  context.drawImage(bitmap, 0, 0);
  const patches = [
    [130, 345, 82, 82, 420, 30],
    [278, 335, 56, 44, 150, 440],
    [356, 20, 40, 110, 40, 60],
  ];
  for (const [x, y, width, height, toX, toY] of patches)
    context.drawImage(bitmap, x, y, width, height, toX, toY, width, height);
}

/** @type {Painter} */
function detail(context, bitmap) {
  const { width, height } = bitmap;
  context.translate(width / 2, height / 2);
  context.rotate(0.3);
  context.drawImage(bitmap, -0.9 * width, -0.8 * height, 2 * width, 2 * height);
}

const PAINTERS = new Map([tilted, retouched, detail].map((painter) => [painter.name, painter]));

/** @param {string} name @returns {Promise<Picture>} */
export async function sample(name) {
  const [file, alteration] = name.split("~");
  const path = `web/${encodeURIComponent(file)}`;
  const original = await pictureOf(await (await send(path)).blob(), file);
  const painter = PAINTERS.get(alteration);
  if (!painter) return { ...original, url: urlOf(path), sample: file };
  const context = blankCanvas(original.bitmap);
  painter(context, original.bitmap);
  // toBlob would wait until the browser is idle, which can take a second.
  const altered = blobOf(context.canvas.toDataURL());
  return { ...(await pictureOf(altered, `${stem(file)}-${alteration}.png`)), sample: name };
}
