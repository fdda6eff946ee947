// Starts the page, and runs the steps whenever they or the pictures change.

import { getJson } from "./api.js";
import { countWork, whileBusy } from "./busy.js";
import { checkComplete } from "./call.js";
import { byId } from "./dom.js";
import { acceptFiles } from "./drop.js";
import { loadFirstExample, offerExamples } from "./examples.js";
import { offerExports, showOutputFields } from "./export.js";
import { currentGraph } from "./graph.js";
import { offerThemes, showDevices } from "./header.js";
import { offerInputs } from "./inputs.js";
import { askForKey } from "./key.js";
import { keepUp } from "./latest.js";
import { refreshLibraries } from "./libraries.js";
import { followLink, keepLink } from "./link.js";
import { clearNotice, reporting, showNotice } from "./notice.js";
import { preview } from "./preview.js";
import { showReports } from "./report.js";
import { announce, state, watch } from "./state.js";
import { offerSteps } from "./steps.js";
import { startViewer } from "./viewer.js";
import { offerZip } from "./zip.js";

/** @param {AbortSignal} signal */
async function run(signal) {
  checkComplete();
  return preview(currentGraph(), state.pictures, signal);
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
  offerExamples();
  if (!(await followLink())) await loadFirstExample();
}

function connect() {
  clearNotice();
  whileBusy(load).catch((error) => showNotice(error, connect));
}

offerThemes();
offerInputs();
offerSteps();
offerExports();
offerZip();
showReports();
startViewer();
acceptFiles();
keepLink();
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
