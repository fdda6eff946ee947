// A control for each type of parameter in /v1/ops.

import { el, uniqueId } from "./dom.js";
import { spanOf } from "./hints.js";

/**
 * @typedef {object} Binding
 * @property {Param} param
 * @property {Step} [step] the step that has the parameter, if any
 * @property {string} id for the control that the label names
 * @property {string} value empty for the default
 * @property {(text: string) => void} set
 */

/** @param {Param} param */
const defaultOf = (param) => String(param.default ?? "");

/** @param {Binding} binding */
const common = ({ id }) => ({ id, "aria-describedby": `${id}-help` });

/** @param {Binding} binding */
function textBox(binding) {
  const box = el("input", {
    ...common(binding),
    type: "text",
    value: binding.value,
    placeholder: defaultOf(binding.param) || "–",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  box.addEventListener("input", () => binding.set(box.value.trim()));
  return box;
}

/** @param {Binding} binding */
function sliderAndBox(binding) {
  const { param } = binding;
  const span = spanOf(binding.step, param);
  const slider = el("input", { type: "range", ...span, "aria-label": param.name });
  const box = textBox(binding);
  // A phone's keypad has neither the x of a size nor a minus sign.
  if (param.type !== "size" && (param.min ?? -1) >= 0) box.inputMode = "decimal";
  const follow = () => {
    const value = parseFloat(box.value || defaultOf(param));
    slider.value = String(Number.isNaN(value) ? span.min : value);
    slider.style.setProperty(
      "--filled",
      String((slider.valueAsNumber - span.min) / (span.max - span.min)),
    );
  };
  slider.addEventListener("input", () => {
    box.value = slider.value;
    follow();
    binding.set(slider.value);
  });
  box.addEventListener("input", follow);
  follow();
  return el("div", { class: "slider" }, slider, box);
}

/** @param {Binding} binding */
function toggle(binding) {
  const checked = (binding.value || defaultOf(binding.param)) === "true";
  const input = el("input", { ...common(binding), type: "checkbox", role: "switch", checked });
  input.addEventListener("change", () => binding.set(String(input.checked)));
  return input;
}

/** @param {Binding} binding */
function menu(binding) {
  const { param } = binding;
  const select = el(
    "select",
    common(binding),
    param.default === null && el("option", { value: "" }, "automatic"),
    ...(param.choices ?? []).map((choice) => el("option", {}, choice)),
  );
  select.value = binding.value || defaultOf(param);
  select.addEventListener("change", () => binding.set(select.value));
  return select;
}

/** @type {Record<string, ((binding: Binding) => HTMLElement) | undefined>} */
const CONTROLS = {
  integer: sliderAndBox,
  number: sliderAndBox,
  size: sliderAndBox,
  boolean: toggle,
  choice: menu,
};

/**
 * A labelled control that keeps `values` up to date. A default is never put there, since some
 * parameters exclude others that are given.
 * @param {Step | undefined} step
 * @param {Param} param
 * @param {Values} values
 * @param {(text: string) => void} changed
 * @param {(binding: Binding) => HTMLElement} [control] in place of the usual one for the type
 */
export function field(step, param, values, changed, control = CONTROLS[param.type] ?? textBox) {
  const id = uniqueId();
  /** @param {string} text */
  const set = (text) => {
    if (text === "" || text === defaultOf(param)) delete values[param.name];
    else values[param.name] = text;
    row.classList.toggle("given", param.name in values);
    changed(text);
  };
  const row = el(
    "div",
    { class: param.name in values ? "field given" : "field" },
    el("label", { for: id, title: param.help }, param.name),
    control({ param, step, id, value: values[param.name] ?? "", set }),
    el("small", { id: `${id}-help`, class: "help" }, param.help),
  );
  return row;
}
