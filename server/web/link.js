// Keeps the steps in the page's address, so that they survive a reload and can be shared. They go
// after the #, which a browser sends to no server.

import { byId } from "./dom.js";
import { reporting } from "./notice.js";
import { replacePictures } from "./pictures.js";
import { SAMPLES } from "./samples.js";
import { currentSetup, picturesFor, stepsFor } from "./setups.js";
import { announce, state, watch } from "./state.js";
import { stockFor } from "./stock.js";
import { messageOf } from "./text.js";
import { currentMode, setMode } from "./viewer.js";

// Browsers refuse an address that changes more often, as it would under a slider.
const PAUSE = 400; // milliseconds

let [pausing, pending] = [false, false];

function write() {
  if ((pending = pausing) || state.untouched) return;
  const { steps, samples } = currentSetup();
  const parts = { steps: JSON.stringify(steps), samples: JSON.stringify(samples) };
  history.replaceState(null, "", `#${new URLSearchParams({ ...parts, view: currentMode() })}`);
  pausing = true;
  setTimeout(() => {
    pausing = false;
    if (pending) write();
  }, PAUSE);
}

/**
 * Resolves to whether the address has steps. The user's own pictures stay, and a sample
 * stands in for an `image` that the link cannot hold.
 */
export async function followLink() {
  const parts = new URLSearchParams(location.hash.slice(1));
  if (!parts.has("steps")) return false;
  try {
    const steps = JSON.parse(parts.get("steps") ?? "");
    const own = Object.entries(state.pictures).filter(([, picture]) => picture && !picture.sample);
    const samples = { image: SAMPLES[0], ...JSON.parse(parts.get("samples") ?? "{}") };
    const made = stepsFor({ steps, samples });
    await stockFor(made);
    replacePictures({ ...(await picturesFor({ steps, samples })), ...Object.fromEntries(own) });
    state.steps = made;
  } catch (error) {
    throw new Error(`The link cannot be followed: ${messageOf(error)}`);
  }
  setMode(parts.get("view") ?? "");
  announce("pictures", "steps");
  return true;
}

export function keepLink() {
  watch(["steps", "values"], () => (state.untouched = false));
  // An example is marked as untouched just after it has been announced.
  watch(["pictures", "steps", "values"], () => state.steps.length && queueMicrotask(write));
  byId("modes").addEventListener("change", () => state.steps.length && write());
  addEventListener("hashchange", () => reporting(followLink()));
}
