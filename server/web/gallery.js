// The examples, as data.

import { currentSetup } from "./setups.js";
import { SAMPLE_COLLECTION } from "./stock.js";
import { SAMPLE_LIBRARY } from "./upload.js";

/**
 * `labels` name the two pictures that are shown.
 * @typedef {Setup & {title: string, mode: import("./scene.js").Mode, labels?: string[]}} Example
 */

/** @type {Example[]} */
export const EXAMPLES = [
  {
    title: "Brushwork",
    samples: { image: "coffee.png" },
    steps: [["open", { element: "slash", size: "15" }]],
    mode: "split",
  },
  {
    title: "Photomosaic",
    samples: { image: "coffee.png" },
    steps: [
      [
        "mosaic",
        { library: SAMPLE_LIBRARY, columns: "60", min_distance: "3", blend: "0.6", flip: "true" },
      ],
    ],
    mode: "result",
  },
  {
    title: "Keypoints",
    samples: { image: "cat.jpg" },
    steps: [["surf", { hessian_threshold: "1300", descriptors: "none" }]],
    mode: "result",
  },
  {
    title: "Matching",
    samples: { image: "astronaut.jpg", other: "astronaut.jpg~tilted" },
    steps: [["match", { hessian_threshold: "2000" }]],
    mode: "result",
    labels: ["Original", "Tilted"],
  },
  {
    title: "What changed?",
    samples: { image: "astronaut.jpg", other: "astronaut.jpg~retouched" },
    steps: [
      ["absdiff", {}],
      ["close", { size: "9" }],
      ["threshold", { value: "12" }],
      ["regions", { min_area: "50" }, { draw: "other" }],
    ],
    mode: "beside",
    labels: ["Original", "Retouched"],
  },
  {
    title: "Visual test",
    samples: { image: "old.png", other: "new.png" },
    steps: [["diff", { ignore: "550,0,90,48", max_fraction: "0.001" }]],
    mode: "beside",
    labels: ["Old screenshot", "Where the new one differs"],
  },
  {
    title: "Inspection",
    samples: { image: "good.jpg", other: "part.jpg" },
    steps: [
      ["normalize", { method: "match" }],
      ["align", { fill: "other", refine: "true", max_keypoints: "2000" }],
      ["normalize", { method: "match" }],
      ["absdiff", { threshold: "35", output: "mask" }],
      ["open", { size: "5" }],
      ["regions", {}, { draw: "other" }],
    ],
    mode: "beside",
    labels: ["Good part", "This part's defects"],
  },
  {
    title: "Search",
    samples: { image: "astronaut.jpg~detail" },
    steps: [["search", { collection: SAMPLE_COLLECTION }]],
    mode: "result",
    labels: ["Query", "Query"],
  },
  {
    title: "Scan",
    samples: { image: "crooked.jpg" },
    steps: [["deskew"], ["threshold"]],
    mode: "beside",
    labels: ["As scanned", "Straight, in black and white"],
  },
  {
    title: "HEIC",
    samples: { image: "phone.heic" },
    steps: [["resize", { width: "256", height: "256", fit: "cover", gravity: "smart" }]],
    mode: "beside",
    labels: ["From the phone", "Thumbnail"],
  },
  {
    title: "Table",
    samples: { image: "table.jpg" },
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
    samples: { image: "astronaut.jpg" },
    steps: [
      ["blur", { sigma: "1.2" }],
      ["threshold", { method: "adaptive", size: "9", offset: "4" }],
      ["combine", { mode: "multiply" }, { other: 1 }],
    ],
    mode: "split",
  },
  {
    title: "Sketch",
    samples: { image: "astronaut.jpg" },
    steps: [
      ["gray", {}],
      ["gradient", { element: "ellipse" }],
      ["invert", {}],
    ],
    mode: "split",
  },
  {
    title: "Texture",
    samples: { image: "cat.jpg" },
    steps: [["lbp", { radius: "2" }]],
    mode: "split",
  },
];

/** @param {Setup} setup */
const outline = ({ steps, samples }) =>
  JSON.stringify([steps.map(([name]) => name), Object.entries(samples).sort()]);

/** An example's labels hold for as long as its pictures and its operations do. */
export function currentLabels() {
  const current = outline(currentSetup());
  return EXAMPLES.find((example) => outline(example) === current)?.labels;
}
