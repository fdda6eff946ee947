// Files that are dropped or pasted. One or two are pictures; a folder, an archive or more are tiles.

import { activeSteps } from "./graph.js";
import { hiddenPart, isArchive, offerToUpload } from "./upload.js";
import { reporting } from "./notice.js";
import { setFile } from "./pictures.js";
import { SECOND, wantedFiles } from "./sources.js";

/** @param {FileSystemEntry} entry @returns {Promise<Tile[]>} */
async function filesUnder(entry) {
  const name = entry.fullPath.slice(1);
  // Only named, to be listed as skipped: it may be huge, or unreadable.
  if (hiddenPart(name)) return [{ name: entry.isFile ? name : `${name}/`, blob: new Blob() }];
  if (entry.isFile) {
    const file = /** @type {FileSystemFileEntry} */ (entry);
    return [{ name, blob: await new Promise(file.file.bind(file)) }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  // A reader gives a hundred entries at a time.
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const entries = await new Promise(reader.readEntries.bind(reader));
    if (!entries.length) return found.flat();
    found.push(...(await Promise.all(entries.map(filesUnder))));
  }
}

/** @param {EventTarget | null} target */
const slotAt = (target) => (target instanceof Element ? target.closest("[data-input]") : null);

/** The slot for the second of two files: the first that the steps need beside `image`. */
const secondSlot = () =>
  wantedFiles(activeSteps()).find(({ name, required }) => required && name !== "image")?.name ??
  SECOND;

/** @param {DataTransfer} transfer @param {EventTarget | null} target */
async function receive(transfer, target) {
  const files = [...transfer.files];
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (entries.some((entry) => entry.isDirectory))
    return offerToUpload((await Promise.all(entries.map(filesUnder))).flat());
  if (files.length > 2 || files.some(isArchive))
    return offerToUpload(files.map((file) => ({ name: file.name, blob: file })));
  const inputs =
    files.length === 2 ? ["image", secondSlot()] : [slotAt(target)?.getAttribute("data-input")];
  files.forEach((file, i) => setFile(inputs[i] ?? "image", file));
}

/**
 * Lights up what would take the drop.
 * @param {Element | null} target
 */
function aimAt(target) {
  for (const lit of document.querySelectorAll(".aimed"))
    if (lit !== target) lit.classList.remove("aimed");
  target?.classList.add("aimed");
}

export function acceptFiles() {
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    aimAt(slotAt(event.target) ?? document.getElementById("view"));
  });
  addEventListener("dragleave", (event) => event.relatedTarget || aimAt(null));
  addEventListener("drop", (event) => {
    aimAt(null);
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    reporting(receive(event.dataTransfer, event.target));
  });
  document.addEventListener("paste", (event) => {
    if (!event.clipboardData?.files.length) return;
    event.preventDefault();
    reporting(receive(event.clipboardData, document.activeElement));
  });
}
