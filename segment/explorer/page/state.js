// All that the page knows, and what follows from it. Only `transitions.js` makes a new state.

import { runAt } from "./viewport.js";

/** @import { Tree } from "./tree.js" */
/** @import { Classes, Entry, Hints, Layer, Learning, Result, Scene } from "./types.js" */

/** @typedef {keyof typeof MODES} Tool */

/** The mode that each tool belongs to. */
const MODES = /** @type {const} */ ({
  select: "regions",
  add: "regions",
  brush: "regions",
  erase: "regions",
  mark: "learn",
  name: "learn",
  unmark: "learn",
  inside: "cutout",
  outside: "cutout",
  box: "cutout",
});

/**
 * A selected region. Numbers change, so it is held by one of its pixels: a flat index over all
 * planes. Until a new region has come back, the id of the request that makes it stands for that.
 * @typedef {{at: number | string, label: number}} Pick
 */

/**
 * A request that has no answer yet.
 * @typedef {{id: string, item: number, ask: string, action?: string, words: string}} Job
 */

/**
 * Labels to draw, with each one's place in the palette.
 * @typedef {{layer: Layer, colours: Map<number, number>}} Drawing
 */

/**
 * @typedef {object} Open
 * @property {Scene} scene
 * @property {Result} result
 * @property {Drawing} drawing
 * @property {ImageBitmap} bitmap
 * @property {Tree | null} tree
 */

/**
 * What the user sets, and nothing else changes.
 * @typedef {object} Preferences
 * @property {number} radius The brush's, on the screen.
 * @property {number} spread How far past its rim the brush may reach, on the screen.
 * @property {boolean} spreads
 * @property {"frame" | "track"} scope Of a merge or deletion in a time-lapse.
 * @property {"edited" | "all"} dataset The images that a data set takes.
 * @property {boolean} coloursByClass
 * @property {{regions: number, learn: number, cutout: number}} opacity
 * @property {boolean} showsOverlay
 * @property {boolean} showsPanel
 */

/**
 * @typedef {object} Work
 * @property {Entry[]} entries By their numbers.
 * @property {string[]} recipes Empty until the first list has come.
 * @property {Classes} classes
 * @property {string} stopped Why the server cannot be reached, or "".
 * @property {Job[]} jobs
 * @property {number} item The image that is shown, or −1.
 * @property {Record<number, number>} planes The one that was last asked for, in each image.
 * @property {Tool} tool
 * @property {string} marking The class that was last chosen for marking.
 * @property {Learning} learning
 * @property {string | null} savedModel The folder that holds the latest model, once it is saved.
 * @property {{text: string}[]} notes
 */

/**
 * What holds only while one image is shown.
 * @typedef {object} Visit
 * @property {Open | null} open
 * @property {string} error Why the image cannot be shown, or "".
 * @property {(Drawing & {count: number, job: string}) | null} preview The slider's regions.
 * @property {(Hints & {job: string}) | null} draft A cut-out's clicks that are on their way.
 * @property {number[][]} clicks A cut-out's clicks on this visit, in order.
 * @property {Pick[]} picks
 * @property {number} hovered
 * @property {boolean} isMenuOpen
 * @typedef {Readonly<Preferences & Work & Visit>} State
 */

/** @type {Visit} */
export const NEW_VISIT = {
  open: null,
  error: "",
  preview: null,
  draft: null,
  clicks: [],
  picks: [],
  hovered: 0,
  isMenuOpen: false,
};

/** @type {State} */
export const START = {
  radius: 8,
  spread: 16,
  spreads: true,
  scope: "frame",
  dataset: "edited",
  coloursByClass: false,
  opacity: { regions: 0.35, learn: 0.4, cutout: 0.92 },
  showsOverlay: true,
  showsPanel: true,
  entries: [],
  recipes: [],
  classes: { revision: -1, list: [], failure: "" },
  stopped: "",
  jobs: [],
  item: -1,
  planes: {},
  tool: "select",
  marking: "",
  learning: {
    revision: -1,
    phase: "",
    words: "",
    done: 0,
    total: 0,
    learned: "",
    error: "",
    notes: [],
    whyNoTuning: "",
  },
  savedModel: null,
  notes: [],
  ...NEW_VISIT,
};

/** @param {{tool: Tool}} state */
export const modeOf = ({ tool }) => MODES[tool];

/** Whether a tool draws strokes. @param {string} tool */
export const isBrush = (tool) => ["brush", "erase", "mark", "unmark"].includes(tool);

/** A rank is at most 2. Images that no model has labelled come last, in their own order. */
const UNRANKED = 3;

/** The images in the strip's order: the least sure first. @param {State} state */
export const listed = ({ entries }) =>
  entries
    .filter((entry) => !entry.isRemoved)
    .sort((one, other) => (one.rank ?? UNRANKED) - (other.rank ?? UNRANKED));

/** The least sure image that no one has worked on, but for the shown one. @param {State} state */
export const leastSure = (state) =>
  listed(state).find(({ item, rank, work }) => rank !== null && !work && item !== state.item);

/**
 * Counted objects are marked by a click, and all else by painting.
 * @param {State} state
 * @returns {Tool}
 */
export const markingTool = ({ open }) => (open?.scene.findsObjects ? "name" : "mark");

/** The class that a mark gives: the chosen one, or else the first. @param {State} state */
export const markingOf = ({ classes, marking }) =>
  classes.list.find(({ name }) => name === marking) ?? classes.list.at(0);

/** @param {State} state */
export const planeOf = ({ planes, item, open }) => planes[item] ?? open?.scene.plane ?? 0;

/** @param {State} state */
export const drawingOf = ({ preview, open }) => preview ?? open?.drawing;

/** Where the slider stands. @param {State} state */
export const countOf = ({ preview, open }) => preview?.count ?? open?.result.count ?? 0;

/** One pick for each selected region. @param {State} state */
export function selectionOf({ picks }) {
  const regions = new Map();
  for (const pick of picks) if (!regions.has(pick.label)) regions.set(pick.label, pick);
  return /** @type {Pick[]} */ ([...regions.values()]);
}

/**
 * @param {State} state
 * @returns {Hints}
 */
export function hintsOf({ draft, open }) {
  const { inside = [], outside = [], box = null } = draft ?? open?.result.subject ?? {};
  return { inside, outside, box };
}

/**
 * Whether an image has edits on their way.
 * @param {State} state
 * @param {number} item
 */
export const isEditing = ({ jobs }, item) =>
  jobs.some((job) => job.ask === "edit" && job.item === item);

/**
 * Where the shown image's edits are. It is "saved" only if all that were made are on disk.
 * @param {State} state
 * @returns {"" | "stopped" | "failed" | "saving" | "saved" | "unstored"}
 */
export function savingOf(state) {
  const entry = state.entries[state.item];
  if (state.stopped) return "stopped";
  if (entry?.failure) return "failed";
  if (isEditing(state, state.item)) return "saving";
  if (!state.open || !entry) return "";
  if (!entry.isStored) return "unstored";
  return state.preview ? "saving" : "saved";
}

/**
 * The label at a flat index into one plane.
 * @param {Scene} scene
 * @param {Layer} layer
 * @param {number} pixel
 */
export function labelIn({ nodes }, { ofNodes, paint }, pixel) {
  const own = paint.values[runAt(paint, pixel)];
  return own >= 0 ? own : (ofNodes[nodes.values[runAt(nodes, pixel)]] ?? 0);
}

/**
 * The pick of what is drawn at a [row, column]. Its label is 0 if nothing is.
 * @param {State} state
 * @param {number[]} point
 * @returns {Pick}
 */
export function pickAt(state, [row, column]) {
  const layer = drawingOf(state)?.layer;
  if (!state.open || !layer) return { at: -1, label: 0 };
  const { scene } = state.open;
  const { rows, columns, plane } = scene;
  if (row < 0 || row >= rows || column < 0 || column >= columns) return { at: -1, label: 0 };
  const pixel = row * columns + column;
  return { at: plane * rows * columns + pixel, label: labelIn(scene, layer, pixel) };
}

/**
 * Whether a click with the brush at a [row, column] fits an object, and does not paint a dab.
 * @param {State} state
 * @param {number[]} point
 */
export function brushFits(state, point) {
  const { open, spreads, picks } = state;
  if (!open?.scene.findsObjects || !spreads || pickAt(state, point).label) return false;
  const [target] = picks;
  return !target || (target.label > 0 && !open.result.table.labels.includes(target.label));
}

/**
 * The [red, green, blue] of each label that has a class.
 * @param {State} state
 */
export function classColours({ open, classes }) {
  const colours = new Map(classes.list.map(({ name, colour }) => [name, colour]));
  return new Map(open?.result.classes.map(([label, name]) => [label, colours.get(name)]));
}
