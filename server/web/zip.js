// The choice of the steps whose pictures go into a zip, which becomes a request's `outputs`.

import { byId, el, fill } from "./dom.js";
import { field } from "./fields.js";
import { activeSteps, nameOf } from "./graph.js";
import { announce, state, watch } from "./state.js";

/**
 * The steps that the user has unticked.
 * @type {WeakSet<Step>}
 */
const omitted = new WeakSet();

/** @type {Values} */
const options = {};

/** The request's `outputs`; undefined unless the download is a zip. */
export function zipOutputs() {
  if (state.output.format !== "zip") return undefined;
  const steps = activeSteps().filter((step) => !omitted.has(step));
  return steps.map((step) => ({ from: nameOf(step), format: options.pictures }));
}

function formatRow() {
  const formats = state.catalogue.output_parameters.find(({ name }) => name === "format")?.choices;
  const choices = formats?.filter((format) => !["json", "zip", "dzi"].includes(format));
  const help = "The format of the pictures in the zip.";
  const param = { name: "pictures", type: "choice", default: null, help, choices };
  return field(undefined, param, options, () => announce("output"));
}

/** @param {Step} step */
function stepSwitch(step) {
  const onchange = () => {
    if (!omitted.delete(step)) omitted.add(step);
    announce("output");
  };
  const box = el("input", {
    type: "checkbox",
    role: "switch",
    checked: !omitted.has(step),
    onchange,
  });
  return el("label", {}, box, nameOf(step));
}

function render() {
  const steps = { class: "zipped", role: "group", "aria-label": "Steps in the zip" };
  fill(byId("zip"), formatRow(), el("div", steps, ...activeSteps().map(stepSwitch)));
}

export function offerZip() {
  watch(["steps"], render);
  watch(["output"], () => (byId("zip").hidden = state.output.format !== "zip"));
}
