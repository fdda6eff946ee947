// The panel of pictures: a slot for each file that the steps take, or that holds a picture.

import { byId, contextOf, el, fill, icon, iconButton, pickFiles } from "./dom.js";
import { activeSteps, firstFileOf } from "./graph.js";
import { pictureOf, setFile, setPicture } from "./pictures.js";
import { SAMPLES, sample } from "./samples.js";
import { inputsOf, wantedFiles } from "./sources.js";
import { state, watch } from "./state.js";
import { bytes, dimensions, stem } from "./text.js";

const THUMBNAIL = 96;

/** @param {ImageBitmap} bitmap */
function thumbnail(bitmap) {
  const canvas = el("canvas", { width: THUMBNAIL, height: THUMBNAIL });
  const side = Math.min(bitmap.width, bitmap.height);
  const [x, y] = [(bitmap.width - side) / 2, (bitmap.height - side) / 2];
  const context = contextOf(canvas);
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, x, y, side, side, 0, 0, THUMBNAIL, THUMBNAIL);
  return canvas;
}

/** @typedef {OpInput & {unused?: boolean}} Slot */

/** @param {Slot} input @param {Picture} [picture] */
function fileButton({ name, required, help, unused }, picture) {
  const onclick = () => pickFiles({}, ([file]) => setFile(name, file));
  const facts = picture
    ? `${dimensions(picture.bitmap)} · ${bytes(picture.file.size)}`
    : `${required ? "Needed" : "Optional"}: drop, paste or browse`;
  return el(
    "button",
    { type: "button", class: "file", title: help, "data-key": `${name} file`, onclick },
    el("span", { class: "thumbnail" }, picture ? thumbnail(picture.bitmap) : icon("plus")),
    el("span", { class: "name" }, el("code", {}, name), " ", picture?.file.name),
    el("small", {}, unused ? "Not used by these steps" : facts),
  );
}

/** @param {string} input @param {string} name */
function sampleButton(input, name) {
  const attributes = {
    type: "button",
    class: "sample",
    title: name,
    "aria-pressed": String(state.pictures[input]?.sample === name),
    "data-key": `${input} ${name}`,
    onclick: () => setPicture(input, sample(name)),
  };
  return el("button", attributes, el("img", { src: `web/${name}`, alt: name, draggable: "false" }));
}

/** @param {string} input */
function reuseButton(input) {
  const button = iconButton("reuse", `Use the result as ${input}`, () => {
    if (!state.outcome) return;
    const { blob, pictures, steps } = state.outcome;
    const first = pictures[firstFileOf(steps)];
    const name = `${stem(first?.file.name ?? "")}-${steps[steps.length - 1].op.name}.png`;
    setPicture(input, pictureOf(blob, blob instanceof File ? blob.name : name));
  });
  button.dataset.key = `${input} reuse`;
  return button;
}

/** @param {Slot} input */
function slot(input) {
  const { name } = input;
  const picture = state.pictures[name];
  const clear = () => setPicture(name, undefined);
  return el(
    "div",
    {
      class: picture ? "slot" : "slot empty",
      role: "group",
      "aria-label": name,
      "data-input": name,
    },
    fileButton(input, picture),
    reuseButton(name),
    picture && name !== "image" && iconButton("close", `Remove ${name}`, clear),
    // A photograph is no use as a mask.
    name !== "mask" &&
      (name === "image" || !picture) &&
      el("div", { class: "samples" }, ...SAMPLES.map((file) => sampleButton(name, file))),
  );
}

/**
 * A picture that no step takes keeps its slot, so that it never vanishes without a word.
 * @returns {Slot[]}
 */
function slots() {
  const steps = activeSteps();
  const taken = wantedFiles(steps);
  // The values are left out, so that the form stays put while one is typed.
  const possible = wantedFiles(steps, (step) => inputsOf({ ...step, values: {} })).map(
    ({ name }) => name,
  );
  const held = Object.keys(state.pictures).filter((name) => state.pictures[name]);
  const others = [...new Set([...possible, ...held])].filter((name) => name !== "image");
  const unused = { required: false, help: "Choose another picture.", unused: true };
  const passedOver = steps.length > 0 && !possible.includes("image");
  return [
    { name: "image", required: true, help: "Choose a picture of your own.", unused: passedOver },
    ...others.map((name) => taken.find((input) => input.name === name) ?? { name, ...unused }),
  ];
}

/** The slots that are on the page, as JSON. */
let shown = "";

function render() {
  const panel = byId("inputs");
  const focused = document.activeElement;
  const [key, input] = ["key", "input"].map((name) =>
    focused?.closest(`[data-${name}]`)?.getAttribute(`data-${name}`),
  );
  shown = JSON.stringify(slots());
  fill(panel, ...slots().map(slot));
  // The buttons are new, and a keyboard's place among them must not be lost.
  /** @param {unknown} wanted */
  const find = (wanted) =>
    [...panel.querySelectorAll("button")].find((b) => b.dataset.key === wanted);
  if (input) (find(key ?? "") ?? find(`${input} file`))?.focus();
}

export function offerInputs() {
  watch(["pictures", "steps"], render);
  watch(["values"], () => JSON.stringify(slots()) !== shown && render());
}
