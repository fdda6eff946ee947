// Takes the result away: as a download, or as the code that asks for it.

import { callOf, checkComplete, post } from "./call.js";
import { byId, el, fill, saveFile } from "./dom.js";
import { field } from "./fields.js";
import { currentGraph, firstFileOf } from "./graph.js";
import { currentKey } from "./key.js";
import { Wanted, reporting } from "./notice.js";
import { KEY_VARIABLE, WRITERS } from "./snippets.js";
import { announce, state, watch } from "./state.js";
import { stem } from "./text.js";
import { zipOutputs } from "./zip.js";

/** @type {Record<string, string | undefined>} */
const EXTENSIONS = { jpeg: "jpg", dzi: "zip" };

const code = byId("code");
const download = byId("download", HTMLButtonElement);
const copy = byId("copy", HTMLButtonElement);

/**
 * Two screenshots, or two pasted pictures, often have one name, and the code must tell them apart.
 * @param {Call} call
 * @returns {Call}
 */
function withDistinctNames(call) {
  /** @param {Picture} picture */
  const clashes = ({ file, url }) =>
    !url &&
    call.files.some(
      ([, rival]) => !rival.url && rival.file !== file && rival.file.name === file.name,
    );
  /** @type {Call["files"]} */
  const files = call.files.map(([input, picture]) => {
    if (!clashes(picture)) return [input, picture];
    return [input, { ...picture, file: new File([picture.file], `${input}-${picture.file.name}`) }];
  });
  return { ...call, files };
}

/** The request for the download; null while there is nothing to ask for. */
function currentRequest() {
  const nodes = currentGraph();
  const op = nodes.at(-1)?.op;
  const first = state.pictures[firstFileOf(nodes)];
  if (!op || !first) return null;
  // The format is always named, so that the file's extension is known before the reply is.
  const format =
    state.output.format ?? (op.measures ? "json" : state.outcome?.reduced ? "npy" : "png");
  const name = `${stem(first.file.name)}-${op.name}.${EXTENSIONS[format] ?? format}`;
  const call = callOf(nodes, state.pictures, { ...state.output, format }, zipOutputs());
  return { call: withDistinctNames(call), name, format };
}

/**
 * What the code needs in order to run. Pasted pictures are on no disk, hence the buttons.
 * @param {Call} call
 */
function needs(call) {
  const own = call.files.flatMap(([, { file, url }]) => (url ? [] : file));
  const links = own.map((file) =>
    el(
      "button",
      {
        type: "button",
        class: "link",
        title: "Save this file",
        onclick: () => saveFile(file, file.name),
      },
      file.name,
    ),
  );
  const parts = [...links, ...(currentKey() ? [el("code", {}, `$${KEY_VARIABLE}`)] : [])];
  return parts.flatMap((part, i) => [i ? ", " : "Needs ", part]);
}

function render() {
  const request = currentRequest();
  const language =
    [...byId("languages").querySelectorAll("input")].find((radio) => radio.checked)?.value ??
    "curl";
  download.disabled = copy.disabled = !request;
  const text = request ? WRITERS[language](request.call, request.name, Boolean(currentKey())) : "";
  fill(
    code,
    ...text.split(/('[^'\n]*'|"[^"\n]*")/).map((part, i) => (i % 2 ? el("span", {}, part) : part)),
  );
  byId("download-format").textContent = request?.format.toUpperCase() ?? "";
  fill(byId("needs"), ...(request ? needs(request.call) : []));
}

async function save() {
  const request = currentRequest();
  if (!request || download.classList.contains("working")) return;
  checkComplete();
  if (zipOutputs()?.length === 0) throw new Wanted("Choose a step for the zip, under Output.");
  download.classList.add("working");
  try {
    saveFile(await (await post(request.call)).blob(), request.name);
  } finally {
    download.classList.remove("working");
  }
}

async function copyCode() {
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
  } catch {
    // Over plain HTTP, only localhost has navigator.clipboard.
    getSelection()?.selectAllChildren(code);
    if (!document.execCommand("copy"))
      throw new Error("The browser refused to copy. The code is selected.");
  }
  byId("copy-label").textContent = "Copied";
  setTimeout(() => (byId("copy-label").textContent = "Copy"), 1500);
}

export function showOutputFields() {
  // The preview always shows a file's first page.
  const hidden = ["embed", "page"];
  const params = state.catalogue.output_parameters.filter(({ name }) => !hidden.includes(name));
  fill(
    byId("output"),
    ...params.map((param) => field(undefined, param, state.output, () => announce("output"))),
  );
}

export function offerExports() {
  watch(["pictures", "steps", "values", "output", "outcome"], render);
  byId("languages").addEventListener("change", render);
  download.addEventListener("click", () => reporting(save()));
  copy.addEventListener("click", () => reporting(copyCode()));
}
