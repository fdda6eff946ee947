// The panel of steps: a card for each, with the form for its operation.

import { chooseOp } from "./chooser.js";
import { byId, el, fill, icon, iconButton } from "./dom.js";
import { field } from "./fields.js";
import { firstValues, reconcile } from "./hints.js";
import { libraryControl } from "./library_picker.js";
import { announce, findLibrary, state, takesTiles, watch } from "./state.js";

const list = byId("steps");

/**
 * The steps whose help is open.
 * @type {WeakSet<Step>}
 */
const explained = new WeakSet();

/** @param {Op} op @param {string} [library] @returns {Step} */
const newStep = (op, library) => ({
  op,
  values: firstValues(op, findLibrary(library) ?? state.libraries[0]),
});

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
  const old = state.steps[index];
  const step = (state.steps[index] = newStep(op));
  // From erode to dilate, say, the element stays.
  if (JSON.stringify(old?.op.parameters) === JSON.stringify(op.parameters))
    step.values = old.values;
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
    const button = tool(name, label, () => steps.splice(to, 0, ...steps.splice(index, 1)), to);
    button.disabled = !steps[to];
    return button;
  };
  const reset = tool(
    "reset",
    "Reset",
    () => (step.values = newStep(step.op, step.values.library).values),
  );
  reset.disabled = !step.op.parameters.length;
  if (steps.length === 1 && !step.bypassed) return [reset];
  const bypass = tool("bypass", "Bypass", () => (step.bypassed = !step.bypassed));
  bypass.setAttribute("aria-pressed", String(Boolean(step.bypassed)));
  const remove = tool("close", "Remove", () => steps.splice(index, 1), Math.max(index - 1, 0));
  return [
    reset,
    mover("up", "Move up", index - 1),
    mover("down", "Move down", index + 1),
    bypass,
    remove,
  ];
}

/** @param {Step} step */
function helpButton(step) {
  const button = iconButton("help", "Explain the parameters", () => {
    if (!explained.delete(step)) explained.add(step);
    button.setAttribute("aria-pressed", String(explained.has(step)));
    button.closest("li")?.classList.toggle("explained", explained.has(step));
  });
  button.setAttribute("aria-pressed", String(explained.has(step)));
  return button;
}

/** @param {Step} step */
function fieldsOf(step) {
  const { op, values } = step;
  /** @param {Param} param @returns {HTMLElement} */
  const rowOf = (param) => {
    const control = param.name === "library" && takesTiles(op) ? libraryControl(step) : undefined;
    return field(op.name, param, values, (text) => follow(param.name, text), control);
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
  const fields = fieldsOf(step);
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
    el("div", { class: "summary" }, el("p", {}, op.summary), fields.length > 0 && helpButton(step)),
    el("div", { class: "fields" }, ...fields),
  );
  item.classList.toggle("bypassed", Boolean(step.bypassed));
  item.classList.toggle("explained", explained.has(step));
  return item;
}

export function offerSteps() {
  // Some sliders reach as far as the picture does.
  watch(["steps", "libraries", "pictures"], () => fill(list, ...state.steps.map(card)));
  byId("add-step").addEventListener("click", () => choose(state.steps.length));
}
