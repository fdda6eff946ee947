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
  needs?: string;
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

/** Where a picture comes from: a file, by the name of its slot, or an earlier step. */
type Source = string | Step;

/** A card in the list of steps. */
interface Step {
  op: Op;
  values: Values;
  /** The user's choices, by input. False keeps an optional input from the step. */
  sources: Record<string, Source | false>;
  both?: boolean;
  bypassed?: boolean;
}

/** A picture in a graph: a file, by its name, or the node that makes it. */
type Origin = string | GraphNode;

/** A step as it is run. */
interface GraphNode {
  op: Op;
  values: Values;
  /** The name of its picture. */
  name: string;
  /** Every picture that it takes, `draw` included. */
  inputs: Record<string, Origin>;
  /** Under `both`, the same operation on `other`. */
  twin?: GraphNode;
}

interface Picture {
  file: File;
  bitmap: ImageBitmap;
  /** Where the daemon serves it, if it is a sample. */
  url?: string;
  /** The name by which a link can ask for it. */
  sample?: string;
}

/** A step's operation, values, sources and flags. A number stands for that step, from 1. */
type StepSetup = [string, Values?, Record<string, string | number | false>?, string[]?];

interface Setup {
  steps: StepSetup[];
  /** Their names, by slot. */
  samples: Record<string, string>;
}

/** The files, by the names of their slots. */
type Pictures = Record<string, Picture | undefined>;

/** A POST that can be sent, or written out as code. */
interface Call {
  path: string;
  query: Values;
  /** A pipeline's `steps` and `outputs`, by name, as JSON. */
  lists: [string, string][];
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
  steps: GraphNode[];
  pictures: Pictures;
  /** The result of each step. */
  results: Result[];
  after: ImageBitmap;
  /** The picture that the last step matched its `image` with. */
  other?: ImageBitmap;
  /** Nothing else shows the bitmap `after`. */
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
  tile_height: number;
  tiles: number;
}

/** A file on its way into a library, and what it is to be called there. */
interface Tile {
  name: string;
  blob: Blob;
}
