// Tells which photograph a cell of a mosaic is.

import { libraryPath, send } from "./api.js";
import { byId, contextOf, el, fill } from "./dom.js";
import { count, messageOf, number } from "./text.js";

/** @typedef {{tile: number, name: string, cost: number, flipped: boolean} & Box} Cell */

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
    this.gap = result.gap;
    /** From one cell that is not quartered to the next. */
    this.pitch = { x: result.tile_size + result.gap, y: result.tile_height + result.gap };
    this.library = library;
  }

  /**
   * A cell has the gap after it. -1 outside the mosaic.
   * @param {Point} point in its pixels
   */
  indexAt({ x, y }) {
    return this.list.findIndex(
      (cell) =>
        y >= cell.y &&
        y < cell.y + cell.height + this.gap &&
        x >= cell.x &&
        x < cell.x + cell.width + this.gap,
    );
  }

  /**
   * Chooses a neighbour, if there is one.
   * @param {number} dx
   * @param {number} dy
   */
  step(dx, dy) {
    const { x, y, width, height } = this.list[this.chosen];
    const index = this.indexAt({
      x: x + (dx > 0 ? width + this.gap : dx),
      y: y + (dy > 0 ? height + this.gap : dy),
    });
    if (index >= 0) this.choose(index);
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
    const [column, row] = [cell.x / this.pitch.x, cell.y / this.pitch.y].map(Math.floor);
    const where = `Column ${column + 1}, row ${row + 1}`;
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
    /** @param {number[]} indices @param {string} colour @param {number} line */
    const frame = (indices, colour, line) => {
      const path = new Path2D();
      for (const { x, y, width, height } of indices.flatMap((i) => this.list[i] ?? []))
        path.rect(at.x + x * at.scale, at.y + y * at.scale, width * at.scale, height * at.scale);
      Object.assign(context, { strokeStyle: "#000a", lineWidth: line + 2 }).stroke(path);
      Object.assign(context, { strokeStyle: colour, lineWidth: line }).stroke(path);
    };
    frame(this.twins, "#4cc9ff", 1.5);
    frame([hovered], "#fff", 1.5);
    frame([this.chosen], "#ffc247", 3);
  }
}
