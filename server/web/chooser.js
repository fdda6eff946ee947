// The dialog in which an operation is chosen.

import { byId, el, fill } from "./dom.js";
import { FAMILIES } from "./hints.js";
import { findOp, state } from "./state.js";

const dialog = byId("chooser", HTMLDialogElement);
const search = byId("search", HTMLInputElement);
const list = byId("operations");

/** @returns {[string, Op[]][]} */
function families() {
  const known = Object.values(FAMILIES).flat();
  /** @type {[string, Op[]][]} */
  const named = Object.entries(FAMILIES).map(([title, names]) => [
    title,
    names.flatMap((name) => findOp(name) ?? []),
  ]);
  return [...named, ["More", state.catalogue.ops.filter((op) => !known.includes(op.name))]];
}

/**
 * Those whose names fit come first, so that Enter takes the likeliest.
 * @param {string} words
 */
function matching(words) {
  /** @param {Op} op */
  const rank = (op) =>
    [
      op.name === words,
      op.name.startsWith(words),
      `${op.name} ${op.summary}`.toLowerCase().includes(words),
    ].indexOf(true);
  return state.catalogue.ops.filter((op) => rank(op) >= 0).sort((a, b) => rank(a) - rank(b));
}

/** @param {Op} op */
function option(op) {
  const onclick = () => dialog.close(op.name);
  return el(
    "button",
    { type: "button", onclick },
    el("b", {}, op.name),
    " ",
    el("small", {}, op.summary),
  );
}

function render() {
  const words = search.value.trim().toLowerCase();
  /** @type {[string, Op[]][]} */
  const groups = words ? [["Found", matching(words)]] : families();
  fill(
    list,
    ...groups.flatMap(([title, ops]) =>
      ops.length ? [el("h3", {}, title), ...ops.map(option)] : [],
    ),
  );
  if (!list.childElementCount) fill(list, el("p", {}, "No operation fits that."));
}

search.addEventListener("input", render);
dialog.addEventListener("keydown", (event) => {
  const stops = [search, ...list.querySelectorAll("button")];
  const at = stops.findIndex((stop) => stop === event.target);
  if (event.key === "Enter" && at === 0) stops[1]?.click();
  else if (event.key === "ArrowDown") stops[at + 1]?.focus();
  else if (event.key === "ArrowUp") stops[at - 1]?.focus();
  // In a search box, Escape would only clear the text.
  else if (event.key === "Escape") dialog.close();
  else return;
  event.preventDefault();
});
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());

/**
 * Resolves to undefined if the user chooses none.
 * @returns {Promise<Op | undefined>}
 */
export function chooseOp() {
  search.value = dialog.returnValue = "";
  render();
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(findOp(dialog.returnValue))));
}
