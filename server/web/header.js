// The bar at the top: the daemon's devices, and the choice of light or dark.

import { getJson } from "./api.js";
import { byId } from "./dom.js";
import { recall, remember } from "./memory.js";

const root = document.documentElement;

export function offerThemes() {
  root.dataset.theme = recall("localStorage", "theme");
  byId("theme").addEventListener("click", () => {
    const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || usual) === "dark" ? "light" : "dark";
    // Going back to the system's theme means following the system again.
    root.dataset.theme = next === usual ? "" : next;
    remember("localStorage", "theme", root.dataset.theme);
  });
}

export async function showDevices() {
  /** @type {{devices: {id: string, name: string, state: string}[]}} */
  const { devices } = await getJson("v1/devices");
  const chip = byId("devices");
  chip.textContent =
    devices[0].name + (devices.length > 1 ? ` and ${devices.length - 1} more` : "");
  chip.title = devices.map(({ id, name, state }) => `${id}: ${name}, ${state}`).join("\n");
  chip.classList.toggle(
    "unwell",
    devices.some(({ state }) => state !== "ready"),
  );
}
