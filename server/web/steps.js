// The panel of steps: a card for each, with the form for its operation.

import { chooseOp } from "./chooser.js";
import { byId, el, fill, icon, iconButton } from "./dom.js";
import { field } from "./fields.js";
import { firstValues, reconcile } from "./hints.js";
import { libraryControl } from "./library_picker.js";
import { sourceRows } from "./source_picker.js";
import { changeOp, removeStep, stepOf, swapSteps } from "./sources.js";
import { announce, findLibrary, state, takesTiles, watch } from "./state.js";

const list = byId("steps");

/**
 * The parts of a card that a button opens. `name` is the card's class while the part is open, and
 * `steps` holds the steps that have it open.
 * @typedef {{name: string, icon: string, label: string, steps: WeakSet<Step>}} Disclosure
 */

/** @type {Disclosure} */
const HELP = {
  name: "explained",
  icon: "help",
  label: "Explain the parameters",
  steps: new WeakSet(),
};
/** @type {Disclosure} */
const INPUTS = {
  name: "expanded",
  icon: "branch",
  label: "Choose the inputs",
  steps: new WeakSet(),
};

/** @param {Op} op @param {string} [library] */
const startingValues = (op, library) => firstValues(op, findLibrary(library) ?? state.libraries[0]);

/**
 * The cards are made anew, so the focus must be put back.
 * @param {number} index
 * @param {string} [label]
 */
function changed(index, label) {
  announce("steps");
  const buttons = [...(list.children[index]?.querySelectorAll("button") ?? [])];
  (buttons.find((button) => button.title === label && !button.disabled) ?? buttons[0])?.focus();
}

/** @param {number} index past the last step, to add one */
async function choose(index) {
  const op = await chooseOp();
  if (!op) return;
  const step = (state.steps[index] ??= stepOf(op, startingValues(op)));
  // From erode to dilate, say, the element stays.
  if (JSON.stringify(step.op.parameters) !== JSON.stringify(op.parameters))
    step.values = startingValues(op);
  changeOp(step, op);
  changed(index);
}

/** @param {Step} step @param {number} index */
function tools(step, index) {
  const { steps } = state;
  /**
   * @param {string} name
   * @param {string} label
   * @param {() => unknown} act
   * @param {number} [then]
   */
  const tool = (name, label, act, then = index) =>
    iconButton(name, label, () => {
      act();
      changed(then, label);
    });
  /** @param {string} name @param {string} label @param {number} to */
  const mover = (name, label, to) => {
    const button = tool(name, label, () => swapSteps(Math.min(index, to)), to);
    button.disabled = !steps[to];
    return button;
  };
  const reset = tool(
    "reset",
    "Reset",
    () => (step.values = startingValues(step.op, step.values.library)),
  );
  reset.disabled = !step.op.parameters.length;
  if (steps.length === 1 && !step.bypassed) return [reset];
  const bypass = tool("bypass", "Bypass", () => (step.bypassed = !step.bypassed));
  bypass.setAttribute("aria-pressed", String(Boolean(step.bypassed)));
  const remove = tool("close", "Remove", () => removeStep(index), Math.max(index - 1, 0));
  return [
    reset,
    mover("up", "Move up", index - 1),
    mover("down", "Move down", index + 1),
    bypass,
    remove,
  ];
}

/** @param {Step} step @param {Disclosure} disclosure */
function disclosureButton(step, { name, icon, label, steps }) {
  const button = iconButton(icon, label, () => {
    if (!steps.delete(step)) steps.add(step);
    button.setAttribute("aria-pressed", String(steps.has(step)));
    button.closest("li")?.classList.toggle(name, steps.has(step));
  });
  button.setAttribute("aria-pressed", String(steps.has(step)));
  return button;
}

/** @param {Step} step @param {number} index */
function sourceFields(step, index) {
  return sourceRows(step, (name) => {
    const row = () =>
      [...list.children[index].querySelectorAll("div")].find((div) => div.dataset.source === name);
    announce("steps");
    // A row that is back at its default must not vanish from under the user.
    if (row()?.classList.contains("advanced") && !INPUTS.steps.has(step)) {
      INPUTS.steps.add(step);
      render();
    }
    row()?.querySelector("label")?.control?.focus();
  });
}

/** @param {Step} step */
function fieldsOf(step) {
  const { op, values } = step;
  /** @param {Param} param @returns {HTMLElement} */
  const rowOf = (param) => {
    const control = param.name === "library" && takesTiles(op) ? libraryControl(step) : undefined;
    return field(step, param, values, (text) => follow(param.name, text), control);
  };
  /** @param {string} name @param {string} text */
  const follow = (name, text) => {
    const before = { ...values };
    reconcile(step, name, text);
    // Only the rows that gave way are made anew, since the user may be dragging in this one.
    for (const [i, param] of op.parameters.entries())
      if (values[param.name] !== before[param.name]) rows[i].replaceWith((rows[i] = rowOf(param)));
    announce("values");
  };
  const rows = op.parameters.map(rowOf);
  return rows;
}

/** @param {Step} step @param {number} index */
function card(step, index) {
  const { op } = step;
  const sources = sourceFields(step, index);
  const hidesRows = sources.some((row) => row.classList.contains("advanced"));
  const buttons = (hidesRows ? [INPUTS, HELP] : [HELP]).map((part) => disclosureButton(step, part));
  const name = {
    type: "button",
    class: "op",
    title: "Change the operation",
    onclick: () => choose(index),
  };
  const item = el(
    "li",
    { class: "step", "aria-label": `Step ${index + 1}: ${op.name}` },
    el("header", {}, el("button", name, op.name, icon("chevron")), ...tools(step, index)),
    el("div", { class: "summary" }, el("p", {}, op.summary), ...buttons),
    el("div", { class: "fields" }, ...sources, ...fieldsOf(step)),
  );
  item.classList.toggle("bypassed", Boolean(step.bypassed));
  item.classList.toggle("branch", "image" in step.sources);
  for (const { name, steps } of [INPUTS, HELP]) item.classList.toggle(name, steps.has(step));
  return item;
}

const render = () => fill(list, ...state.steps.map(card));

export function offerSteps() {
  // The menus name the pictures, and some sliders reach as far as a picture does.
  watch(["steps", "libraries", "pictures"], render);
  byId("add-step").addEventListener("click", () => choose(state.steps.length));
}
