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
const progress = byId("upload-progress", HTMLProgressElement);

/** @typedef {import("./libraries.js").Tally} Tally */

/** @param {{name: string}} file */
export const isArchive = ({ name }) => /\.(zip|tar|tgz|tar\.gz)$/i.test(name);

/**
 * A folder of photographs often holds films, which would take long to send in vain.
 * @param {Tile} tile
 */
const isFilm = ({ blob }) => /^(video|audio)\//.test(blob.type);

/** @param {Tile[]} tiles */
function suggestName([first, second]) {
  const folder = first.name.includes("/") && first.name.split("/")[0];
  const archive = !second && isArchive(first) && first.name.replace(/(\.tar)?\.\w+$/i, "");
  return (folder || archive || "").replace(/^\.+/, "") || "photos";
}

/** @param {"naming" | "sending" | "done"} phase @param {string} status */
function show(phase, status) {
  dialog.dataset.phase = phase;
  nameBox.disabled = phase !== "naming";
  byId("upload-status").textContent = status;
  byId("upload-close").textContent = { naming: "Cancel", sending: "Stop", done: "Done" }[phase];
  if (phase !== "naming") byId("upload-close").focus();
}

/** @param {string} name @param {string} status */
function open(name, status) {
  nameBox.value = name;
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

/** @param {Tally} tally */
function showTally({ added, duplicates, skipped }) {
  const parts = [`Added ${count(added, "tile")}.`];
  if (duplicates) parts.push(`${number(duplicates)} had been added before.`);
  if (skipped.length) parts.push(`Skipped ${count(skipped.length, "file")}:`);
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
  const tiles = all.filter((tile) => !isFilm(tile));
  const skipped = all.filter(isFilm).map((tile) => ({ name: tile.name, reason: "not a picture" }));
  const tally = { added: 0, duplicates: 0, skipped };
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
    await addTiles(name, tiles, tally, advance, stop.signal);
    showTally(tally);
  } catch (error) {
    // Sending again is harmless, since the daemon stores equal files once.
    if (!stop.signal.aborted) {
      show("naming", `Added ${count(tally.added, "tile")}.`);
      fill(byId("upload-error"), messageOf(error));
    }
  }
  await refreshLibraries();
  return tally.added + tally.duplicates > 0;
}

/** @param {Tile[]} tiles @param {(name: string) => void} then */
function uploadOnSubmit(tiles, then) {
  byId("upload-form").onsubmit = (event) => {
    event.preventDefault();
    const name = nameBox.value.trim();
    reporting(upload(name, tiles).then((filled) => filled && then(name)));
  };
}

/** @param {Tile[]} tiles @param {Step} [step] the one that is to use the library */
export function offerToUpload(tiles, step) {
  if (dialog.open) return;
  if (!tiles.length) throw new Error("That folder is empty.");
  const size = tiles.reduce((sum, tile) => sum + tile.blob.size, 0);
  uploadOnSubmit(tiles, (name) => useLibrary(name, step));
  open(suggestName(tiles), `${count(tiles.length, "file")}, ${bytes(size)}`);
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
