// Ready-made pictures and steps. Only those whose operations the daemon has are offered.

import { blankCanvas, byId, el, fill } from "./dom.js";
import { reporting } from "./notice.js";
import { arrival, pictureOf, replacePictures, sample } from "./pictures.js";
import { blobOf } from "./preview.js";
import { stepOf } from "./sources.js";
import { announce, findOp, state, watch } from "./state.js";
import { stem } from "./text.js";
import { SAMPLE_LIBRARY, makeSampleLibrary } from "./upload.js";
import { setMode } from "./viewer.js";

/** @typedef {(context: CanvasRenderingContext2D, bitmap: ImageBitmap) => void} Painter */

/**
 * @typedef {object} Example
 * @property {string} title
 * @property {string} image a sample
 * @property {[string, Values, Record<string, string | number>?][]} steps each with its operation, its
 *   values and its sources. A number stands for that step, counting from 1
 * @property {import("./scene.js").Mode} mode
 * @property {Painter} [alter] makes a second picture from the sample
 * @property {() => Promise<boolean>} [prepare] false stops the example
 */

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

/** @type {Example[]} */
const EXAMPLES = [
  {
    title: "Brushwork",
    image: "coffee.png",
    steps: [["open", { element: "slash", size: "15" }]],
    mode: "split",
  },
  {
    title: "Photomosaic",
    image: "coffee.png",
    steps: [
      [
        "mosaic",
        { library: SAMPLE_LIBRARY, columns: "60", min_distance: "3", blend: "0.6", flip: "true" },
      ],
    ],
    mode: "result",
    prepare: makeSampleLibrary,
  },
  {
    title: "Keypoints",
    image: "cat.jpg",
    steps: [["surf", { hessian_threshold: "1300", descriptors: "none" }]],
    mode: "result",
  },
  {
    title: "Matching",
    image: "astronaut.jpg",
    steps: [["match", { hessian_threshold: "2000" }]],
    mode: "result",
    alter: tilted,
  },
  {
    title: "What changed?",
    image: "astronaut.jpg",
    steps: [
      ["absdiff", {}],
      ["close", { size: "9" }],
      ["threshold", { value: "12" }],
      ["regions", { min_area: "50" }, { draw: "other" }],
    ],
    mode: "beside",
    alter: retouched,
  },
  {
    title: "Table",
    image: "table.jpg",
    steps: [
      ["threshold", {}],
      ["invert", {}],
      ["open", { element: "hline", size: "41" }],
      ["open", { element: "vline", size: "41" }, { image: 2 }],
      ["combine", {}, { other: 3 }],
    ],
    mode: "split",
  },
  {
    title: "Comic",
    image: "astronaut.jpg",
    steps: [
      ["blur", { sigma: "1.2" }],
      ["threshold", { method: "adaptive", size: "9", offset: "4" }],
      ["combine", { mode: "multiply" }, { other: 1 }],
    ],
    mode: "split",
  },
  {
    title: "Sketch",
    image: "astronaut.jpg",
    steps: [
      ["gray", {}],
      ["gradient", { element: "ellipse" }],
      ["invert", {}],
    ],
    mode: "split",
  },
  {
    title: "Texture",
    image: "cat.jpg",
    steps: [["lbp", { radius: "2" }]],
    mode: "split",
  },
];

/** @param {Example} example @returns {Promise<Pictures>} */
async function picturesFor({ image, alter }) {
  const original = await sample(image);
  if (!alter) return { image: original };
  const context = blankCanvas(original.bitmap);
  alter(context, original.bitmap);
  // toBlob would wait until the browser is idle, which can take a second.
  const copy = await pictureOf(
    blobOf(context.canvas.toDataURL()),
    `${stem(image)}-${alter.name}.png`,
  );
  return { image: original, other: copy };
}

/** @param {Example} example */
function stepsFor(example) {
  /** @type {Step[]} */
  const steps = [];
  for (const [name, values, sources = {}] of example.steps) {
    const step = stepOf(/** @type {Op} */ (findOp(name)), { ...values });
    for (const [input, source] of Object.entries(sources))
      step.sources[input] = typeof source === "number" ? steps[source - 1] : source;
    steps.push(step);
  }
  return steps;
}

/**
 * For the `image` of each example that needs its own pair, the user's picture that it displaced.
 * @type {WeakMap<Picture, Picture | undefined>}
 */
const displaced = new WeakMap();

function usersImage() {
  const { image } = state.pictures;
  if (image && displaced.has(image)) return displaced.get(image);
  return image?.url ? undefined : image;
}

/**
 * The example that was asked for last.
 * @type {Example | undefined}
 */
let wanted;

/** @param {Example} example */
async function load(example) {
  wanted = example;
  if (example.prepare && !(await example.prepare())) return;
  const pictures = await picturesFor(example);
  await arrival("image");
  if (wanted !== example) return;
  if (example.alter) displaced.set(/** @type {Picture} */ (pictures.image), usersImage());
  else pictures.image = usersImage() ?? pictures.image;
  replacePictures(pictures);
  state.steps = stepsFor(example);
  setMode(example.mode);
  announce("pictures", "steps");
}

/** Offers the examples and loads the first, so that the page is never empty. */
export async function offerExamples() {
  const possible = EXAMPLES.filter((example) => example.steps.every(([name]) => findOp(name)));
  const buttons = possible.map((example) =>
    el("button", { type: "button", onclick: () => reporting(load(example)) }, example.title),
  );
  fill(byId("examples"), ...buttons);
  if (!possible.length) return;
  await load(possible[0]);
  state.untouched = wanted === possible[0];
  watch(["steps", "values"], () => (state.untouched = false));
}
