// Shows the Deep Zoom pyramid beside it, and names the photograph under the pointer. It is no
// module and fetches nothing, since a page that is opened from the disk may do neither.
"use strict";

{
  const HINT = "Scroll or pinch to zoom, and point at a photograph for its name";
  const [MOST_IMAGES, MOST_SCALE, KEY_ZOOM, KEY_PAN] = [400, 4, 1.5, 80];

  const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const caption = /** @type {HTMLElement} */ (document.querySelector("p"));
  const lastLevel = Math.ceil(Math.log2(Math.max(pyramid.width, pyramid.height)));

  /** Where the mosaic's corner is in the window, and the size there of one of its pixels. */
  const view = { x: 0, y: 0, scale: 0 };
  /** @type {Map<string, HTMLImageElement>} by path, the least recently drawn first */
  const images = new Map();
  /** @type {Map<number, {x: number, y: number}>} the pointers that are down */
  const held = new Map();
  /** @type {(typeof result.cells)[number] | undefined} */
  let chosen;
  let frame = 0;

  const redraw = () => (frame ||= requestAnimationFrame(draw));

  /** @param {string} path @param {boolean} loads whether to ask for one that is not there */
  function imageAt(path, loads) {
    let image = images.get(path);
    if (!image && !loads) return undefined;
    image ??= Object.assign(new Image(), { onload: redraw, src: path });
    images.delete(path);
    images.set(path, image);
    if (images.size > MOST_IMAGES) images.delete(images.keys().next().value ?? "");
    return image;
  }

  /**
   * The indices of the tiles that show along one side.
   * @param {number} corner @param {number} room @param {number} length @param {number} span
   */
  function* visible(corner, room, length, span) {
    const end = Math.min(length, (room - corner) / view.scale);
    for (let i = Math.max(0, Math.floor(-corner / view.scale / span)); i * span < end; i++) yield i;
  }

  /**
   * Edges go on whole pixels, or seams would show.
   * @param {number} x @param {number} y
   */
  const onCanvas = (x, y) =>
    [view.x + x * view.scale, view.y + y * view.scale].map((at) =>
      Math.round(at * devicePixelRatio),
    );

  /** @param {number} level @param {boolean} loads */
  function drawLevel(level, loads) {
    const { width, height } = pyramid;
    const span = pyramid.side * 2 ** (lastLevel - level);
    for (const row of visible(view.y, innerHeight, height, span)) {
      for (const column of visible(view.x, innerWidth, width, span)) {
        const image = imageAt(`mosaic_files/${level}/${column}_${row}.jpeg`, loads);
        const [x, y] = [column * span, row * span];
        const [left, top] = onCanvas(x, y);
        const [right, bottom] = onCanvas(Math.min(x + span, width), Math.min(y + span, height));
        if (image?.naturalWidth) context.drawImage(image, left, top, right - left, bottom - top);
      }
    }
  }

  /** Coarser levels stand in for tiles that have not come yet. */
  function draw() {
    frame = 0;
    canvas.width = innerWidth * devicePixelRatio;
    canvas.height = innerHeight * devicePixelRatio;
    const sharp = Math.min(0, Math.ceil(Math.log2(view.scale * devicePixelRatio))) + lastLevel;
    for (let level = 0; level <= sharp; level++) drawLevel(level, level === sharp);
    caption.textContent = chosen ? chosen.name || `Tile ${chosen.tile}` : HINT;
    if (!chosen) return;
    const [left, top] = onCanvas(chosen.x, chosen.y);
    const [right, bottom] = onCanvas(chosen.x + chosen.width, chosen.y + chosen.height);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 2 });
    context.strokeRect(left, top, right - left, bottom - top);
  }

  /**
   * What fits is centred, and the rest leaves no margin.
   * @param {number} at @param {number} spare
   */
  const confined = (at, spare) => (spare > 0 ? spare / 2 : Math.min(0, Math.max(spare, at)));

  /** @param {number} dx @param {number} dy */
  function pan(dx, dy) {
    view.x = confined(view.x + dx, innerWidth - pyramid.width * view.scale);
    view.y = confined(view.y + dy, innerHeight - pyramid.height * view.scale);
    redraw();
  }

  /** @param {number} factor @param {{x: number, y: number}} about */
  function zoom(factor, about = { x: innerWidth / 2, y: innerHeight / 2 }) {
    const fitting = Math.min(innerWidth / pyramid.width, innerHeight / pyramid.height);
    const scale = Math.max(fitting, Math.min(MOST_SCALE, view.scale * factor));
    const growth = view.scale ? scale / view.scale - 1 : 0;
    view.scale = scale;
    pan((view.x - about.x) * growth, (view.y - about.y) * growth);
  }

  /** @param {{x: number, y: number}} point in the window */
  function choose(point) {
    const [x, y] = [(point.x - view.x) / view.scale, (point.y - view.y) / view.scale];
    chosen = result.cells.find(
      (cell) => y >= cell.y && y < cell.y + cell.height && x >= cell.x && x < cell.x + cell.width,
    );
    redraw();
  }

  /** @param {PointerEvent} event */
  function move({ pointerId, x, y }) {
    const before = held.get(pointerId);
    if (!before) return choose({ x, y });
    const other = [...held.values()].find((each) => each !== before);
    const apart = other ? Math.hypot(before.x - other.x, before.y - other.y) : 0;
    if (other && apart) zoom(Math.hypot(x - other.x, y - other.y) / apart, other);
    else pan(x - before.x, y - before.y);
    held.set(pointerId, { x, y });
  }

  /** @type {Record<string, (() => void) | undefined>} */
  const KEYS = {
    "+": () => zoom(KEY_ZOOM),
    "=": () => zoom(KEY_ZOOM),
    "-": () => zoom(1 / KEY_ZOOM),
    ArrowLeft: () => pan(KEY_PAN, 0),
    ArrowRight: () => pan(-KEY_PAN, 0),
    ArrowUp: () => pan(0, KEY_PAN),
    ArrowDown: () => pan(0, -KEY_PAN),
    Enter: () => choose({ x: innerWidth / 2, y: innerHeight / 2 }),
  };

  canvas.onpointerdown = ({ pointerId, x, y }) => {
    canvas.setPointerCapture(pointerId);
    held.set(pointerId, { x, y });
    choose({ x, y });
  };
  canvas.onpointermove = move;
  canvas.onlostpointercapture = ({ pointerId }) => held.delete(pointerId);
  canvas.ondblclick = (event) => zoom(2, event);
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / (event.deltaMode ? 10 : 300)), event);
  };
  addEventListener("keydown", ({ key }) => KEYS[key]?.());
  addEventListener("resize", () => zoom(1));
  zoom(1);
}
