// Tells which photograph a cell of a mosaic is.

import { libraryPath, send } from "./api.js";
import { byId, contextOf, el, fill } from "./dom.js";
import { clamp, count, messageOf, number } from "./text.js";

/** @typedef {{tile: number, name: string, cost: number, flipped: boolean}} Cell */

const card = byId("tile");

export class Cells {
  /** The index of the cell that the card describes, or -1. */
  chosen = -1;
  /**
   * The cells that have the chosen one's tile. Every frame draws them.
   * @type {number[]}
   */
  twins = [];

  /**
   * Null unless the picture is a mosaic.
   * @param {Outcome | null} outcome
   */
  static of(outcome) {
    const last = (outcome?.steps.length ?? 0) - 1;
    return outcome?.results[last].cells
      ? new Cells(outcome.results[last], outcome.steps[last].values.library)
      : null;
  }

  /** @param {Result} result @param {string} library */
  constructor(result, library) {
    /** @type {Cell[]} */
    this.list = result.cells;
    /** @type {number} */
    this.columns = result.columns;
    /** @type {number} */
    this.rows = result.rows;
    /** @type {number} */
    this.side = result.tile_size + result.gap;
    this.library = library;
  }

  /**
   * -1 outside the mosaic.
   * @param {Point} point in its pixels
   */
  indexAt({ x, y }) {
    const [column, row] = [Math.floor(x / this.side), Math.floor(y / this.side)];
    return column >= 0 && column < this.columns && row >= 0 && row < this.rows
      ? row * this.columns + column
      : -1;
  }

  /** @param {number} index @returns {Box} */
  boxOf(index) {
    const { side, columns } = this;
    return {
      x: (index % columns) * side,
      y: Math.floor(index / columns) * side,
      width: side,
      height: side,
    };
  }

  /** @param {number} dx @param {number} dy */
  step(dx, dy) {
    const column = clamp((this.chosen % this.columns) + dx, 0, this.columns - 1);
    const row = clamp(Math.floor(this.chosen / this.columns) + dy, 0, this.rows - 1);
    this.choose(row * this.columns + column);
  }

  /** @param {number} index */
  choose(index) {
    this.chosen = index;
    const cell = this.list[index];
    this.twins = cell ? this.list.flatMap(({ tile }, i) => (tile === cell.tile ? [i] : [])) : [];
    if (!cell) return fill(card);
    const photograph = el("canvas", {
      width: 1,
      height: 1,
      role: "img",
      "aria-label": "The stored tile",
    });
    const where = `Column ${(index % this.columns) + 1}, row ${Math.floor(index / this.columns) + 1}`;
    const facts = el(
      "figcaption",
      {},
      el("b", {}, cell.name || `Tile ${cell.tile}`),
      el("span", {}, `Tile ${cell.tile}, used ${count(this.twins.length, "time")}`),
      el("span", {}, where + (cell.flipped ? ", mirrored" : "")),
      el("span", {}, `Cost ${number(cell.cost)}`),
    );
    fill(card, photograph, facts);
    this.fetchTile(cell.tile, photograph).catch((error) =>
      facts.append(el("span", {}, messageOf(error))),
    );
  }

  /**
   * An <img> could not send the key.
   * @param {number} id
   * @param {HTMLCanvasElement} canvas
   */
  async fetchTile(id, canvas) {
    const response = await send(`${libraryPath(this.library)}/tiles/${id}?format=png`);
    const bitmap = await createImageBitmap(await response.blob());
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
    contextOf(canvas).drawImage(bitmap, 0, 0);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import("./marks.js").Placement} at
   * @param {number} hovered
   */
  draw(context, at, hovered) {
    /** @param {number[]} indices @param {string} colour @param {number} width */
    const frame = (indices, colour, width) => {
      const path = new Path2D();
      const side = this.side * at.scale;
      for (const { x, y } of indices.filter((i) => i >= 0).map((i) => this.boxOf(i)))
        path.rect(at.x + x * at.scale, at.y + y * at.scale, side, side);
      Object.assign(context, { strokeStyle: "#000a", lineWidth: width + 2 }).stroke(path);
      Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke(path);
    };
    frame(this.twins, "#4cc9ff", 1.5);
    frame([hovered], "#fff", 1.5);
    frame([this.chosen], "#ffc247", 3);
  }
}
