// The shapes that the modules' JSDoc comments name. Only the type checker reads this file.

/** The next four are as GET /v1/ops gives them. */
interface Param {
  name: string;
  type: string;
  default: string | number | boolean | null;
  help: string;
  min?: number;
  max?: number;
  choices?: string[];
}

interface OpInput {
  name: string;
  required: boolean;
  help: string;
}

interface Op {
  name: string;
  summary: string;
  measures: boolean;
  inputs: OpInput[];
  parameters: Param[];
  result: { name: string; type: string; help: string }[];
}

interface Catalogue {
  ops: Op[];
  output_parameters: Param[];
}

/** Parameters as the user wrote them. Those that are left at their default are absent. */
type Values = Record<string, string>;

interface Step {
  op: Op;
  values: Values;
  bypassed?: boolean;
}

interface Picture {
  file: File;
  bitmap: ImageBitmap;
  /** Where the daemon serves it, if it is a sample. */
  url?: string;
}

/** By the name of the input. */
type Pictures = Record<string, Picture | undefined>;

/** A POST that can be sent, or written out as code. */
interface Call {
  path: string;
  query: Values;
  /** A pipeline's steps, as JSON. */
  steps?: string;
  files: [string, Picture][];
}

type Result = Record<string, any>;

interface Stage {
  name: string;
  milliseconds: number;
  place?: string;
}

/** What came of running some steps. */
interface Outcome {
  steps: Step[];
  pictures: Pictures;
  /** One for each step. */
  results: Result[];
  after: ImageBitmap;
  /** Nothing else shows that bitmap. */
  ownsAfter?: boolean;
  /** The file that `after` was decoded from. */
  blob: Blob;
  /** PNG could not hold the picture, so `after` is an 8-bit copy. */
  reduced: boolean;
  stages: Stage[];
  device: string;
  roundTrip: number;
}

interface Point {
  x: number;
  y: number;
}

interface Size {
  width: number;
  height: number;
}

type Box = Point & Size;

/** A picture and its place in a scene. */
type Panel = Box & { bitmap: ImageBitmap; label: string };

interface Scene extends Size {
  /** Missing when there is a result alone, and `after` when there is an input alone. */
  before?: Panel;
  after?: Panel;
  other?: Panel;
  /** `before` and `after` lie on each other, and a divider parts them. */
  split?: boolean;
}

interface Library {
  name: string;
  tile_size: number;
  tiles: number;
}

/** A file on its way into a library, and what it is to be called there. */
interface Tile {
  name: string;
  blob: Blob;
}
