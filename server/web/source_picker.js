// The rows of a step's card that choose its pictures: a menu for each input, and `both`.

import { el } from "./dom.js";
import { field } from "./fields.js";
import { activeSteps } from "./graph.js";
import { SECOND, allowsBoth, inputsOf, sourceOf, wantedFiles } from "./sources.js";
import { state } from "./state.js";

/** @typedef {{label: string, source?: Source | false}} Choice the default has no source */

/** @param {Step} step */
const stepsBefore = (step) => state.steps.slice(0, state.steps.indexOf(step));

/** The pictures that have a slot, or that a bypassed step would want. */
function fileNames() {
  const held = Object.keys(state.pictures).filter((name) => state.pictures[name]);
  const wanted = wantedFiles(state.steps).flatMap(({ name, required }) => (required ? name : []));
  const chosen = state.steps.flatMap(({ sources }) => Object.values(sources));
  return [
    ...new Set([
      "image",
      ...held,
      ...wanted,
      ...chosen.flatMap((source) => (typeof source === "string" ? source : [])),
    ]),
  ];
}

/** @param {string[]} names that are taken */
function freeName(names) {
  for (let number = 2; ; number++)
    if (!names.includes(`picture${number}`)) return `picture${number}`;
}

/** @param {Step} step @param {string} name */
function fileLabel(step, name) {
  const changer = stepsBefore(step)
    .map(({ both, bypassed }) => both && !bypassed)
    .lastIndexOf(true);
  if (name === SECOND && changer >= 0) return `${name}, after step ${changer + 1}`;
  return `${name}: ${state.pictures[name]?.file.name ?? "no picture yet"}`;
}

/** @param {Step} step @param {number} index */
function stepLabel({ op, bypassed }, index) {
  const remark = bypassed ? ", bypassed" : op.measures ? ", as drawn" : "";
  return `step ${index + 1}: ${op.name}${remark}`;
}

/** @param {Step} step @param {OpInput} input @returns {Choice[]} */
function choicesOf(step, { name, required }) {
  const earlier = stepsBefore(step);
  const files = fileNames();
  const special =
    name === "draw"
      ? "what it measures"
      : name === "image" && earlier.length > 0 && "the step before";
  const others = files.filter((file) => special || file !== name);
  return [
    { label: special || fileLabel(step, name) },
    ...others.map((source) => ({ label: fileLabel(step, source), source })),
    ...earlier.map((source, index) => ({ label: stepLabel(source, index), source })),
    { label: "another picture…", source: freeName(files) },
    ...(required || special ? [] : [{ label: "none", source: /** @type {false} */ (false) }]),
  ];
}

/** @param {Step} step @param {OpInput} input @param {() => void} changed */
function sourceRow(step, input, changed) {
  const { name, help } = input;
  const choices = choicesOf(step, input);
  const chosen = choices.findIndex(({ source }) => source === step.sources[name]);
  /** @param {import("./fields.js").Binding} binding */
  const menu = ({ id, set }) => {
    const options = choices.map(({ label }) => el("option", {}, label));
    const select = el("select", { id, "aria-describedby": `${id}-help` }, ...options);
    select.selectedIndex = Math.max(chosen, 0);
    select.addEventListener("change", () => set(String(select.selectedIndex)));
    return select;
  };
  /** @param {string} index */
  const choose = (index) => {
    const { source } = choices[Number(index)];
    if (source === undefined) delete step.sources[name];
    else step.sources[name] = source;
    changed();
  };
  const values = chosen > 0 ? { [name]: String(chosen) } : {};
  return field(step, { name, type: "choice", default: 0, help }, values, choose, menu);
}

/** @param {Step} step @param {() => void} changed */
function bothRow(step, changed) {
  const help = `Does the same to ${SECOND}, which later steps then get in its place.`;
  const param = { name: "both", type: "boolean", default: false, help };
  return field(step, param, step.both ? { both: "true" } : {}, (text) => {
    step.both = text === "true";
    changed();
  });
}

/**
 * Whether a later step works on `other`, so that `both` may be wanted.
 * @param {Step} step
 */
const secondIsTakenAfter = (step) =>
  activeSteps().some(
    (later) =>
      stepsBefore(later).includes(step) &&
      inputsOf(later).some(({ name }) => name !== "draw" && sourceOf(later, name) === SECOND),
  );

/**
 * The rows for a step. Those that a plain chain has no use for get the class `advanced`.
 * @param {Step} step
 * @param {(name: string) => void} changed
 */
export function sourceRows(step, changed) {
  /** @param {HTMLElement} row @param {string} name @param {boolean} likely */
  const marked = (row, name, likely) => {
    row.dataset.source = name;
    row.classList.toggle("advanced", !likely && !row.classList.contains("given"));
    return row;
  };
  const first = state.steps[0] === step;
  // The values are left out, so that the rows stay put while one is typed.
  const rows = inputsOf({ ...step, values: {} }).map((input) => {
    const { name, required } = input;
    const likely = !first && (name === "draw" || (required && name !== "image"));
    return marked(
      sourceRow(step, input, () => changed(name)),
      name,
      likely,
    );
  });
  if (step.both || (allowsBoth(step.op) && state.pictures[SECOND]))
    rows.push(
      marked(
        bothRow(step, () => changed("both")),
        "both",
        secondIsTakenAfter(step),
      ),
    );
  return rows;
}
