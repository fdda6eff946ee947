// The dialog that names a library, shows it filling, and says what was left out.

import { CROP_COUNT, cropsOfSamples } from "./crops.js";
import { byId, el, fill } from "./dom.js";
import { addTiles, refreshLibraries, useLibrary } from "./libraries.js";
import { reporting } from "./notice.js";
import { findLibrary, state } from "./state.js";
import { bytes, count, messageOf, number } from "./text.js";

export const SAMPLE_LIBRARY = "sample-crops";
const LISTED = 200;

const dialog = byId("upload", HTMLDialogElement);
const nameBox = byId("library-name", HTMLInputElement);
const sizeBox = byId("library-size", HTMLInputElement);
const progress = byId("upload-progress", HTMLProgressElement);

/** @typedef {import("./libraries.js").Counts} Counts */

/** @param {{name: string}} file */
export const isArchive = ({ name }) => /\.(zip|tar|tgz|tar\.gz)$/i.test(name);

/**
 * A path as far as its first hidden file, or folder with its slash. What the user picked, which
 * comes first, never counts as hidden.
 * @param {string} path
 */
export const hiddenPart = (path) => path.match(/^.*?\/\.[^/]*\/?/s)?.[0];

/** @param {Tile} tile */
function reasonToSkip({ name, blob }) {
  if (hiddenPart(name)) return "hidden";
  // A folder of photographs often holds films, which would take long to send in vain.
  if (/^(video|audio)\//.test(blob.type)) return "not a picture";
  return blob.size ? "" : "empty";
}

/**
 * Parts what is worth sending from the rest, in which a hidden folder counts once.
 * @param {Tile[]} all
 */
function sift(all) {
  const tiles = [];
  /** @type {Map<string, string>} */
  const reasons = new Map();
  for (const tile of all) {
    const reason = reasonToSkip(tile);
    if (reason) reasons.set(hiddenPart(tile.name) ?? tile.name, reason);
    else tiles.push(tile);
  }
  return { tiles, skipped: [...reasons].map(([name, reason]) => ({ name, reason })) };
}

/** @param {Counts["skipped"]} skipped */
function countSkipped(skipped) {
  const folders = skipped.filter(({ name }) => name.endsWith("/")).length;
  const files = skipped.length - folders;
  const parts = [files && count(files, "file"), folders && count(folders, "folder")];
  return parts.filter(Boolean).join(" and ");
}

/** @param {Tile[]} tiles */
function suggestName([first, second]) {
  const folder = first.name.includes("/") && first.name.split("/")[0];
  const archive = !second && isArchive(first) && first.name.replace(/(\.tar)?\.\w+$/i, "");
  return (folder || archive || "").replace(/^\.+/, "") || "photos";
}

/** @param {"naming" | "sending" | "done"} phase @param {string} status */
function show(phase, status) {
  dialog.dataset.phase = phase;
  nameBox.disabled = sizeBox.disabled = phase !== "naming";
  byId("upload-status").textContent = status;
  byId("upload-close").textContent = { naming: "Cancel", sending: "Stop", done: "Done" }[phase];
  if (phase !== "naming") byId("upload-close").focus();
}

/** @param {string} name @param {string} status */
function open(name, status) {
  nameBox.value = name;
  sizeBox.value = "";
  progress.removeAttribute("value");
  fill(byId("upload-skipped"));
  fill(byId("upload-error"));
  fill(
    byId("library-names"),
    ...state.libraries.map((library) => el("option", { value: library.name })),
  );
  show("naming", status);
  dialog.showModal();
}

/** @param {Counts} counts */
function showCounts({ added, duplicates, skipped }) {
  const parts = [`Added ${count(added, "tile")}.`];
  if (duplicates) parts.push(`${number(duplicates)} had been added before.`);
  if (skipped.length) parts.push(`Skipped ${countSkipped(skipped)}:`);
  show("done", parts.join(" "));
  const items = skipped
    .slice(0, LISTED)
    .map(({ name, reason }) => el("li", {}, el("b", {}, name), " ", reason));
  fill(byId("upload-skipped"), ...items);
}

/**
 * Resolves to whether the library now has any of these tiles.
 * @param {string} name
 * @param {Tile[]} all
 */
async function upload(name, all) {
  const { tiles, skipped } = sift(all);
  const counts = { added: 0, duplicates: 0, skipped };
  const stop = new AbortController();
  /** @param {number} sent */
  const advance = (sent) => {
    progress.value = sent / tiles.length || 0;
    show("sending", `Sent ${number(sent)} of ${count(tiles.length, "file")}`);
  };
  dialog.addEventListener("close", () => stop.abort(), { once: true });
  fill(byId("upload-error"));
  advance(0);
  try {
    await addTiles(name, sizeBox.value, tiles, counts, advance, stop.signal);
    showCounts(counts);
  } catch (error) {
    // Sending again is harmless, since the daemon stores equal files once.
    if (!stop.signal.aborted) {
      show("naming", `Added ${count(counts.added, "tile")}.`);
      fill(byId("upload-error"), messageOf(error));
    }
  }
  await refreshLibraries();
  return counts.added + counts.duplicates > 0;
}

/** @param {Tile[]} tiles @param {(name: string) => void} then */
function uploadOnSubmit(tiles, then) {
  byId("upload-form").onsubmit = (event) => {
    event.preventDefault();
    const name = nameBox.value.trim();
    reporting(upload(name, tiles).then((filled) => filled && then(name)));
  };
}

/** @param {Tile[]} all @param {Step} [step] the one that is to use the library */
export function offerToUpload(all, step) {
  if (dialog.open) return;
  if (!all.length) throw new Error("That folder is empty.");
  const { tiles, skipped } = sift(all);
  const reasons = [...new Set(skipped.map(({ reason }) => reason))].sort().join(", ");
  const rest = skipped.length ? `. Skipping ${countSkipped(skipped)} (${reasons}).` : "";
  if (!tiles.length) throw new Error(`There is nothing to add${rest}`);
  const size = tiles.reduce((sum, tile) => sum + tile.blob.size, 0);
  uploadOnSubmit(all, (name) => useLibrary(name, step));
  open(suggestName(tiles), `${count(tiles.length, "file")}, ${bytes(size)}${rest}`);
  nameBox.select();
}

/** Resolves to whether the library is there to be used. */
export async function makeSampleLibrary() {
  await refreshLibraries();
  if ((findLibrary(SAMPLE_LIBRARY)?.tiles ?? 0) >= CROP_COUNT) return true;
  const tiles = await cropsOfSamples();
  if (dialog.open) return false;
  uploadOnSubmit(tiles, useLibrary);
  open(SAMPLE_LIBRARY, "");
  const filled = await upload(SAMPLE_LIBRARY, tiles);
  if (dialog.dataset.phase === "done") dialog.close();
  return filled;
}
