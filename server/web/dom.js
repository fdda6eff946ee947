// Builds elements. Text only ever becomes text nodes, so no file name can turn into markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Attributes that are functions become listeners, and false or undefined ones are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} [attributes]
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`the page lacks #${id}`);
  return /** @type {T} */ (/** @type {Element} */ (element));
}

/** @param {string} name of a symbol in index.html */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.appendChild(document.createElementNS(namespace, "use")).setAttribute("href", `#i-${name}`);
  svg.setAttribute("aria-hidden", "true");
  return svg;
}

/** @param {string} name @param {string} label @param {() => unknown} onclick */
export function iconButton(name, label, onclick) {
  const attributes = { type: "button", class: "icon", "aria-label": label, title: label, onclick };
  return el("button", attributes, icon(name));
}

let lastId = 0;

export const uniqueId = () => `id${++lastId}`;

/** @param {Size} size */
export function blankCanvas({ width, height }) {
  return contextOf(el("canvas", { width, height }), { willReadFrequently: true });
}

/** @param {HTMLCanvasElement} canvas @param {CanvasRenderingContext2DSettings} [settings] */
export function contextOf(canvas, settings) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", settings));
}

/**
 * Opens the browser's file picker. If the user cancels, `then` is not called.
 * @param {{multiple?: boolean, webkitdirectory?: boolean}} options
 * @param {(files: File[]) => unknown} then
 */
export function pickFiles(options, then) {
  const input = el("input", { type: "file", ...options });
  input.addEventListener("change", () => input.files?.length && then([...input.files]));
  input.click();
}

/** @param {Blob} blob @param {string} name */
export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  // Nothing tells a page when the browser has read the blob.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
