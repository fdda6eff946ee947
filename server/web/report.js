// The cards under the picture that say what was measured and how long it took.

import { byId, el, fill } from "./dom.js";
import { hitsOf } from "./hits.js";
import { state, watch } from "./state.js";
import { bytes, count, dimensions, duration, number } from "./text.js";

const MOST_LISTED = 4;

/** @param {number[][]} rows */
function matrix(rows) {
  const texts = rows.map((row) => row.map((value) => value.toFixed(Math.abs(value) < 10 ? 4 : 1)));
  const width = Math.max(...texts.flat().map((text) => text.length));
  return texts.map((row) => row.map((text) => text.padStart(width)).join("  ")).join("\n");
}

/** @param {unknown} value @returns {string} */
function written(value) {
  if (value === null) return "none";
  if (typeof value === "number") return number(value);
  if (Array.isArray(value))
    return Array.isArray(value[0]) ? matrix(value) : value.map(written).join(" / ");
  if (typeof value !== "object") return String(value);
  return Object.entries(value ?? {})
    .map(([name, member]) => `${name} ${written(member)}`)
    .join(", ");
}

/**
 * Long lists are drawn on the picture, or left to the JSON download.
 * @param {unknown} value
 * @returns {boolean}
 */
function isShort(value) {
  if (typeof value === "string") return value.length < 80;
  if (!Array.isArray(value)) return value !== undefined;
  const fits = value.length > 0 && value.length <= MOST_LISTED;
  return (
    fits &&
    value.every((item) => typeof item === "number" || (Array.isArray(item) && isShort(item)))
  );
}

/** @param {string} name @param {string} text @param {string} [title] */
function fact(name, text, title) {
  return el(
    "div",
    { title, class: text.length > 18 ? "long" : undefined },
    el("dt", {}, name),
    el("dd", {}, text),
  );
}

/**
 * All cells' histograms in one.
 * @param {number[][]} histograms
 */
function chart(histograms) {
  const sums = histograms[0].map((_, bin) =>
    histograms.reduce((sum, counts) => sum + counts[bin], 0),
  );
  const most = Math.max(...sums, 1);
  const bars = sums.map((sum, bin) => {
    const bar = el("i", { title: `${bin}: ${number(sum)}` });
    bar.style.height = `${100 * Math.sqrt(sum / most)}%`;
    return bar;
  });
  const label = `A histogram of ${count(sums.length, "bin")}, on a square-root scale`;
  return el("div", { class: "histogram", role: "img", "aria-label": label, title: label }, ...bars);
}

/** @param {Outcome} outcome */
function results({ steps, results, after, blob }) {
  const facts = steps.map(({ op }, i) =>
    op.result
      .filter(({ name }) => isShort(results[i][name]))
      .map(({ name, help }) =>
        fact(steps.length > 1 ? `${op.name} ${name}` : name, written(results[i][name]), help),
      ),
  );
  const picture = [fact("picture", dimensions(after)), fact("as PNG", bytes(blob.size))];
  const made = !steps[steps.length - 1].op.measures;
  const histograms = results.find((result) => result.histograms?.length)?.histograms;
  return [
    el("dl", {}, ...facts.reverse().flat(), ...(made ? picture : [])),
    histograms && chart(histograms),
    ...steps.map(
      ({ op, values }, i) => op.name === "search" && hitsOf(values.collection, results[i].matches),
    ),
  ];
}

/** @param {Outcome} outcome */
function timings({ stages, device }) {
  const total = stages.reduce((sum, stage) => sum + stage.milliseconds, 0);
  const pieces = stages.map(({ name, milliseconds }) => {
    const piece = el("i", { "data-stage": name });
    piece.style.flexGrow = String((100 * milliseconds) / total);
    return piece;
  });
  const rows = stages.map(({ name, milliseconds, place }) =>
    el(
      "div",
      { "data-stage": name },
      el("dt", {}, name, place && el("small", {}, ` ${place}`)),
      el("dd", {}, duration(milliseconds)),
    ),
  );
  return [
    el("p", {}, el("b", {}, duration(total)), ` on ${device}`),
    el("div", { class: "bar", "aria-hidden": "true" }, ...pieces),
    el("dl", {}, ...rows),
  ];
}

export function showReports() {
  watch(["outcome"], () => {
    const nothing = () => [el("p", { class: "nothing" }, "Nothing yet")];
    fill(byId("results"), ...(state.outcome ? results(state.outcome) : nothing()));
    fill(byId("round-trip"), state.outcome && `${duration(state.outcome.roundTrip)} round trip`);
    fill(byId("timings"), ...(state.outcome ? timings(state.outcome) : nothing()));
  });
}
