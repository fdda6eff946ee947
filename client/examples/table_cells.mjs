// Straightens a scan, and prints the cells of its table row by row: node table_cells.mjs SCAN

import { readFile } from "node:fs/promises";

/** @typedef {{x: number, y: number, width: number, height: number}} Cell */

const smalti = process.env.SMALTI_URL ?? "http://localhost:8770";
const steps = [
  { op: "deskew" },
  { op: "threshold" },
  { op: "invert", as: "ink" },
  { op: "open", element: "hline", size: 41, as: "rules" },
  { op: "open", image: "ink", element: "vline", size: 41 },
  { op: "combine", other: "rules", mode: "max", as: "grid" },
  { op: "fill_holes" },
  { op: "absdiff", other: "grid" },
  { op: "regions", connectivity: 4, min_area: 100 },
];

const body = new FormData();
body.set("image", new Blob([await readFile(process.argv[2])]));
body.set("steps", JSON.stringify(steps));
const reply = await fetch(`${smalti}/v1/pipeline`, { method: "POST", body });
/** @type {{detail?: string, result: {regions: Cell[]}}} */
const { detail, result } = await reply.json();
if (!reply.ok) throw new Error(detail);

/** @type {Cell[][]} */
const rows = [];
for (const cell of result.regions.sort((a, b) => a.y - b.y)) {
  const row = rows.at(-1);
  if (row && cell.y < row[0].y + row[0].height / 2) row.push(cell);
  else rows.push([cell]);
}
for (const row of rows) console.log(JSON.stringify(row.sort((a, b) => a.x - b.x)));
