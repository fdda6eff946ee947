// Tiles for someone who has no folder of photographs at hand: small crops of the samples.
// They are PPMs in tar archives, since a browser takes seconds to encode and send 1,000 files.

import { blankCanvas } from "./dom.js";
import { SAMPLES, sample } from "./samples.js";
import { stem } from "./text.js";

const CROPS = 250; // of each sample
const SIDE = 64;
const BLOCK = 512; // tar's unit

export const CROP_COUNT = CROPS * SAMPLES.length;

/** @param {string} text */
const ascii = (text) => new TextEncoder().encode(text);

/**
 * The same crops each time, so that making the library again adds nothing.
 * @param {number} seed
 */
function randomNumbers(seed) {
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}

/** @param {ImageData} image */
function ppmOf({ data, width, height }) {
  const header = ascii(`P6 ${width} ${height} 255\n`);
  const file = new Uint8Array(header.length + 3 * width * height);
  file.set(header);
  for (let from = 0, to = header.length; from < data.length; from++)
    if (from % 4 < 3) file[to++] = data[from];
  return file;
}

/**
 * A file with its ustar header and its padding.
 * @param {string} name
 * @param {Uint8Array} file
 */
function tarMember(name, file) {
  const [SIZE, CHECKSUM, TYPE, MAGIC] = [124, 148, 156, 257];
  const member = new Uint8Array(BLOCK * (1 + Math.ceil(file.length / BLOCK)));
  member.set(ascii(name));
  member.set(ascii(file.length.toString(8).padStart(11, "0")), SIZE);
  member.set(ascii(" ".repeat(8)), CHECKSUM);
  member.set(ascii("0"), TYPE);
  member.set(ascii("ustar\x0000"), MAGIC);
  const sum = member.subarray(0, BLOCK).reduce((total, byte) => total + byte);
  member.set(ascii(`${sum.toString(8).padStart(6, "0")}\0`), CHECKSUM);
  member.set(file, BLOCK);
  return member;
}

/** @param {Picture} picture @param {() => number} random @returns {Tile} */
function cropsOf({ bitmap, file }, random) {
  const context = blankCanvas({ width: SIDE, height: SIDE });
  context.imageSmoothingQuality = "medium";
  const members = Array.from({ length: CROPS }, () => {
    const side = Math.round(48 * 5.5 ** random());
    const [x, y] = [bitmap.width, bitmap.height].map((whole) =>
      Math.floor(random() * (whole - side)),
    );
    context.drawImage(bitmap, x, y, side, side, 0, 0, SIDE, SIDE);
    const name = `${stem(file.name)}/${side}px-at-${x}-${y}.ppm`;
    return tarMember(name, ppmOf(context.getImageData(0, 0, SIDE, SIDE)));
  });
  return {
    name: `${stem(file.name)}.tar`,
    blob: new Blob([...members, new Uint8Array(2 * BLOCK)]),
  };
}

/** An archive for each sample. */
export async function cropsOfSamples() {
  const random = randomNumbers(20011);
  return (await Promise.all(SAMPLES.map(sample))).map((picture) => cropsOf(picture, random));
}
