// Every way in which the page's state changes. Each gives the fields that differ afterwards.

import { chooseColours } from "./colours.js";
import { labelIn, markingTool, modeOf, NEW_VISIT, pickAt, selectionOf } from "./state.js";
import { Tree } from "./tree.js";

/** @import { Drawing, Job, Open, Pick, Preferences, State, Tool } from "./state.js" */
/** @import { Classes, Entry, Hints, Layer, Learning, Reply } from "./types.js" */

/** @typedef {(state: State) => Partial<State>} Transition */

/** The label of a region that is still being made. */
const UNBORN = -1;

/** @type {(changes: Partial<Preferences>) => Transition} */
export const prefer = (changes) => () => changes;

/** @type {(isMenuOpen: boolean) => Transition} */
export const showMenu = (isMenuOpen) => () => ({ isMenuOpen });

/** @type {(note: {text: string}) => Transition} */
export const addNote =
  (note) =>
  ({ notes }) => ({ notes: [...notes.filter(({ text }) => text !== note.text), note] });

/** @type {(note: {text: string}) => Transition} */
export const dropNote =
  (note) =>
  ({ notes }) => ({ notes: notes.filter((each) => each !== note) });

// The folder

/** @type {(recipes: string[]) => Transition} */
export const learnRecipes = (recipes) => () => ({ recipes });

/** @type {(news: Entry[]) => Transition} */
export const learnEntries = (news) => (state) => {
  const entries = state.entries.slice(); // news may precede the list, and this keeps holes as holes
  for (const entry of news)
    if (entry.revision > (entries[entry.item]?.revision ?? -1)) entries[entry.item] = entry;
  return { entries };
};

/** @type {(classes: Classes) => Transition} */
export const learnClasses = (classes) => (state) =>
  classes.revision >= state.classes.revision ? { classes } : {};

/**
 * A new class has its key at once, before the server has given it a colour.
 * @type {(name: string) => Transition}
 */
export const expectClass =
  (name) =>
  ({ classes }) => ({
    classes: {
      ...classes,
      revision: classes.revision + 1,
      list: [...classes.list, { name, colour: [128, 128, 128] }],
    },
  });

/** After a change that was refused. @type {(classes: Classes) => Transition} */
export const restoreClasses = (classes) => () => ({ classes });

// Requests

/** @type {(job: Job) => Transition} */
export const startJob =
  (job) =>
  ({ jobs }) => ({ jobs: [...jobs, job] });

/**
 * Whatever was shown ahead of a request's answer goes, whether that was a result or an error.
 * @type {(id: string) => Transition}
 */
export const endJob = (id) => (state) => {
  const jobs = state.jobs.filter((job) => job.id !== id);
  const draft = state.draft?.job === id ? null : state.draft;
  const preview = state.preview?.job === id ? null : state.preview;
  const picks = state.picks.filter((each) => each.at !== id);
  return { jobs, draft, preview, picks: relabelled({ ...state, jobs, preview, picks }) };
};

/** @type {(stopped: string) => Transition} */
export const stop = (stopped) => () => ({ stopped });

// The image

/** @type {(item: number) => Transition} */
export const visit = (item) => () => ({ ...NEW_VISIT, item });

/** @type {(item: number, plane: number) => Transition} */
export const turnTo =
  (item, plane) =>
  ({ planes }) => ({ planes: { ...planes, [item]: plane }, hovered: 0 });

/** @type {(error: string) => Transition} */
export const failToOpen = (error) => () => ({ error });

/**
 * Show a reply, which tells where the picks that were `sent` with its request are now.
 * @type {(reply: Reply, bitmap: ImageBitmap | null, sent: Pick[]) => Transition}
 */
export const receive = (reply, bitmap, sent) => (state) => {
  const { scene: fresh, state: result } = reply;
  const base =
    fresh && bitmap
      ? { scene: fresh, bitmap, tree: fresh.tree && new Tree(fresh.tree) }
      : state.open;
  if (base?.scene.key !== result.key) return {};
  const open = { ...base, result, drawing: drawn(base, result) };
  const preview = state.preview && open.tree && previewed(open, state.preview, null);
  const located = new Map(sent.map(({ at }, index) => [at, reply.located[index]]));
  const picks = state.picks.map((each) => {
    const found = located.get(each.at);
    return found ? { at: found[0], label: found[1] } : each;
  });
  const tool = result.lacksSubject && modeOf(state) === "cutout" ? "select" : state.tool;
  const planes = { ...state.planes };
  if (planes[state.item] >= open.scene.planes) delete planes[state.item];
  const changes = { open, preview, tool, planes, error: "", hovered: 0 };
  return { ...changes, picks: relabelled({ ...state, ...changes, picks }) };
};

/** @type {(tool: Tool) => Transition} */
export const useTool = (tool) => (state) => {
  if (modeOf({ tool }) === "regions") return { tool, hovered: 0 };
  if (modeOf({ tool }) === "learn") {
    const showsPanel = state.showsPanel || modeOf(state) !== "learn"; // its controls are there
    return { tool, hovered: 0, picks: [], showsPanel };
  }
  // Regions are out of sight in a cut-out, so none may stay selected.
  return state.open?.scene.planes === 1 ? { tool, hovered: 0, picks: [] } : {};
};

// The selection

/** @type {(hovered: number) => Transition} */
export const hover = (hovered) => () => ({ hovered });

/** @type {(point: number[], isAdding: boolean) => Transition} */
export const pick = (point, isAdding) => (state) => {
  const made = pickAt(state, point);
  const picks = isAdding ? state.picks : [];
  const others = picks.filter(({ label }) => label !== made.label);
  return { picks: made.label && others.length === picks.length ? [...picks, made] : others };
};

/**
 * Select the regions of a class that this plane shows.
 * @type {(name: string) => Transition}
 */
export const pickClass = (name) => (state) => {
  if (!state.open || modeOf(state) === "cutout") return {};
  const { scene, result } = state.open;
  const classes = new Map(result.classes);
  const picks = new Map();
  for (const starts of [scene.nodes.starts, result.paint.starts]) {
    for (const pixel of starts) {
      const label = labelIn(scene, result, pixel);
      const at = scene.plane * scene.rows * scene.columns + pixel;
      if (classes.get(label) === name) picks.set(label, { at, label });
    }
  }
  return { picks: [...picks.values()] };
};

/** @type {(job: string) => Transition} */
export const pickNewRegion = (job) => () => ({ picks: [{ at: job, label: UNBORN }] });

/** After a merge, the first stands for them all. @type {Transition} */
export const keepFirstPick = (state) => ({ picks: selectionOf(state).slice(0, 1) });

/** @type {Transition} */
export const clearPicks = () => ({ picks: [] });

// The slider

/**
 * Show another count at once, with no word to the server.
 * @type {(count: number) => Transition}
 */
export const slide =
  (count) =>
  ({ open, preview }) =>
    open?.tree
      ? { preview: previewed(open, { count, job: "" }, preview), picks: [], hovered: 0 }
      : {};

/** @type {(job: string) => Transition} */
export const sendPreview =
  (job) =>
  ({ preview }) => ({ preview: preview && { ...preview, job } });

/** @type {Transition} */
export const dropPreview = () => ({ preview: null });

// Learning

/** Choosing a class puts the eraser down. @type {(marking: string) => Transition} */
export const chooseClass = (marking) => (state) => ({
  marking,
  tool: state.tool === "unmark" ? markingTool(state) : state.tool,
});

/** @type {(learning: Learning) => Transition} */
export const followLearning = (learning) => (state) =>
  learning.revision > state.learning.revision
    ? { learning, savedModel: learning.phase === "fitting" ? null : state.savedModel }
    : {};

/** @type {(savedModel: string) => Transition} */
export const noteSavedModel = (savedModel) => () => ({ savedModel });

// The cut-out

/** @type {(hints: Hints, job: string) => Transition} */
export const sendHints = (hints, job) => (state) => {
  const known = new Set(state.clicks.map(String));
  const points = [...hints.inside, ...hints.outside];
  const present = new Set(points.map(String));
  const clicks = [
    ...state.clicks.filter((point) => present.has(String(point))),
    ...points.filter((point) => !known.has(String(point))),
  ];
  return { draft: { ...hints, job }, clicks };
};

/**
 * @param {Omit<Open, "result" | "drawing">} open
 * @param {Layer} layer
 * @returns {Drawing}
 */
function drawn({ scene, tree }, layer) {
  return { layer, colours: chooseColours(scene, tree, layer.ofNodes) };
}

/**
 * @param {Open} open
 * @param {{count: number, job: string}} wanted
 * @param {Drawing | null} earlier A preview of the same result, whose paint serves again.
 */
function previewed(open, { count, job }, earlier) {
  const { result, tree } = open;
  const kept = new Set(result.kept);
  const own = (/** @type {number} */ label) => (label > 0 && !kept.has(label) ? -1 : label);
  const paint = earlier?.layer.paint ?? { ...result.paint, values: result.paint.values.map(own) };
  const ofNodes = tree?.recut(count, result.ofNodes, kept) ?? result.ofNodes;
  return { count, job, ...drawn(open, { ofNodes, paint }) };
}

/**
 * The picks with the labels that are drawn at their pixels, less those whose region has gone.
 * @param {State} state
 */
function relabelled(state) {
  const { rows = 1, columns = 1, plane = 0 } = state.open?.scene ?? {};
  const follow = (/** @type {Pick} */ each) => {
    if (typeof each.at === "string") return each;
    const row = Math.floor(each.at / columns) - plane * rows;
    return row < 0 || row >= rows ? each : pickAt(state, [row, each.at % columns]);
  };
  return state.picks.map(follow).filter(({ label }) => label);
}
