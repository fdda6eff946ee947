// The control for a step's `library`: a menu of them, and the ways to make one.

import { el, icon, iconButton, pickFiles } from "./dom.js";
import { deleteLibrary, useLibrary } from "./libraries.js";
import { reporting } from "./notice.js";
import { state } from "./state.js";
import { count } from "./text.js";
import { SAMPLE_LIBRARY, makeSampleLibrary, offerToUpload } from "./upload.js";

/** @param {Step} step */
function sources(step) {
  /** @param {File[]} files */
  const offer = async (files) =>
    offerToUpload(
      files.map((file) => ({ name: file.webkitRelativePath || file.name, blob: file })),
      step,
    );
  /** @param {File[]} files */
  const upload = (files) => reporting(offer(files));
  const samples = async () => (await makeSampleLibrary()) && useLibrary(SAMPLE_LIBRARY, step);
  /**
   * @param {string} name
   * @param {string} label
   * @param {string} title
   * @param {() => unknown} onclick
   */
  const button = (name, label, title, onclick) =>
    el("button", { type: "button", title, onclick }, icon(name), label);
  return el(
    "div",
    { class: "sources" },
    button("folder", "Folder", "Make a library of a folder", () =>
      pickFiles({ webkitdirectory: true }, upload),
    ),
    button("plus", "Files", "Make a library of pictures or archives", () =>
      pickFiles({ multiple: true }, upload),
    ),
    button("tiles", "Samples", "Make a library of crops of the samples", () =>
      reporting(samples()),
    ),
  );
}

/** @param {Step} step @returns {(binding: import("./fields.js").Binding) => HTMLElement} */
export const libraryControl = (step) => (binding) => {
  const select = el(
    "select",
    { id: binding.id, "aria-describedby": `${binding.id}-help` },
    el("option", { value: "" }, state.libraries.length ? "choose one" : "none yet"),
    ...state.libraries.map(({ name, tiles }) =>
      el("option", { value: name }, `${name} (${count(tiles, "tile")})`),
    ),
  );
  const remove = iconButton("bin", "Delete this library", () => {
    if (confirm(`Delete the library “${select.value}” and all its tiles from the daemon?`))
      reporting(deleteLibrary(select.value));
  });
  select.value = binding.value;
  remove.disabled = !select.value;
  select.addEventListener("change", () => {
    remove.disabled = !select.value;
    binding.set(select.value);
  });
  return el(
    "div",
    { class: "library" },
    el("div", { class: "choice" }, select, remove),
    sources(step),
  );
};
