// What result.js, which the daemon writes into the zip, defines.

declare const pyramid: { width: number; height: number; side: number };
declare const result: {
  cells: { tile: number; name: string; x: number; y: number; width: number; height: number }[];
};
