// Starts the page, and runs the steps whenever they or the pictures change.

import { getJson } from "./api.js";
import { countWork, whileBusy } from "./busy.js";
import { byId } from "./dom.js";
import { acceptFiles } from "./drop.js";
import { offerExamples } from "./examples.js";
import { offerExports, showOutputFields } from "./export.js";
import { offerThemes, showDevices } from "./header.js";
import { offerInputs } from "./inputs.js";
import { askForKey } from "./key.js";
import { keepUp } from "./latest.js";
import { refreshLibraries } from "./libraries.js";
import { Wanted, clearNotice, reporting, showNotice } from "./notice.js";
import { preview } from "./preview.js";
import { showReports } from "./report.js";
import { activeSteps, announce, inputsOf, state, takesTiles, watch } from "./state.js";
import { offerSteps } from "./steps.js";
import { startViewer } from "./viewer.js";

/** @param {AbortSignal} signal */
async function run(signal) {
  const steps = activeSteps();
  const missing = inputsOf(steps).find(({ name, required }) => required && !state.pictures[name]);
  if (!steps.length) throw new Wanted("No step is at work. Add one, or end a bypass.");
  if (missing) throw new Wanted(`Choose a picture for \`${missing.name}\`. ${missing.help}`);
  if (steps.some(({ op, values }) => takesTiles(op) && !values.library))
    throw new Wanted("Choose a `library`, drop a folder of photographs here, or press Samples.");
  return preview(steps, state.pictures, signal);
}

/** @param {Outcome | null} outcome */
function show(outcome) {
  const old = state.outcome;
  state.outcome = outcome;
  announce("outcome");
  // A drag makes bitmaps faster than the collector frees them.
  if (old?.ownsAfter) old.after.close();
}

/** @type {() => void} */
const refresh = keepUp(run, {
  done(outcome) {
    clearNotice();
    show(outcome);
  },
  failed(error) {
    showNotice(error, refresh);
    show(null);
  },
  busy: countWork,
});

async function load() {
  state.catalogue = await getJson("v1/ops");
  showOutputFields();
  await Promise.all([showDevices(), refreshLibraries()]);
  await offerExamples();
}

function connect() {
  clearNotice();
  whileBusy(load).catch((error) => showNotice(error, connect));
}

offerThemes();
offerInputs();
offerSteps();
offerExports();
showReports();
startViewer();
acceptFiles();
watch(["pictures", "steps", "values"], refresh);
byId("change-key").addEventListener("click", async () => {
  const given = await askForKey("");
  announce("output");
  if (given && state.steps.length) reporting(refreshLibraries().then(refresh));
  else if (given) connect();
});
for (const button of document.querySelectorAll("[data-closes]"))
  button.addEventListener("click", () =>
    button.closest("dialog")?.close(button.getAttribute("data-closes") ?? ""),
  );
connect();
