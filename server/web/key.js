// The API key, and the dialog that asks for it. It is kept until the tab is closed.

import { byId } from "./dom.js";
import { recall, remember } from "./memory.js";

const dialog = byId("key-dialog", HTMLDialogElement);
const input = byId("key", HTMLInputElement);

let key = recall("sessionStorage", "key");

/**
 * Requests that are refused together share one question.
 * @type {Promise<boolean> | null}
 */
let question = null;

export const currentKey = () => key;

/**
 * Resolves to whether a key was given.
 * @param {string} complaint what was wrong with the last one
 */
export function askForKey(complaint) {
  question ??= new Promise((resolve) => {
    byId("key-complaint").textContent = complaint;
    byId("forget-key").hidden = !key;
    dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) key = dialog.returnValue === "use" ? input.value.trim() : "";
      remember("sessionStorage", "key", key);
      input.value = "";
      question = null;
      resolve(dialog.returnValue === "use");
    };
    dialog.showModal();
  });
  return question;
}
