// The message over the picture.

import { Problem } from "./api.js";
import { whileBusy } from "./busy.js";
import { byId, el, fill, iconButton } from "./dom.js";
import { messageOf } from "./text.js";

/** Nothing went wrong, but the user has yet to give something. */
export class Wanted extends Error {}

const notice = byId("notice");

export const clearNotice = () => fill(notice);

/** @param {unknown} error @param {() => unknown} [retry] offered where trying again could help */
export function showNotice(error, retry) {
  const passing = [
    "unreachable",
    "unauthorized",
    "queue_full",
    "too_many_queued",
    "not_ready",
    "deadline_exceeded",
    "",
  ];
  const worthRetrying = retry && error instanceof Problem && passing.includes(error.code);
  // The daemon puts names between backticks.
  const parts = messageOf(error).split(/`([^`]*)`/);
  notice.classList.toggle("wanted", error instanceof Wanted);
  fill(
    notice,
    el("p", {}, ...parts.map((part, i) => (i % 2 ? el("code", {}, part) : part))),
    worthRetrying && el("button", { type: "button", onclick: retry }, "Try again"),
    iconButton("close", "Dismiss", clearNotice),
  );
}

/**
 * Shows that the work goes on, and its error if it fails.
 * @param {Promise<unknown>} work
 */
export const reporting = (work) => whileBusy(() => work).catch((error) => showNotice(error));
