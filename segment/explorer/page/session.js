// Holds the page's state, and does what a user asks: by a transition, a request, or both.

import { Client } from "./client.js";
import {
  countOf,
  hintsOf,
  isEditing,
  listed,
  markingOf,
  markingTool,
  modeOf,
  pickAt,
  planeOf,
  selectionOf,
  START,
} from "./state.js";
import * as to from "./transitions.js";

/** @import { Pick, State, Tool } from "./state.js" */
/** @import { Channel, Hints } from "./types.js" */

const NOTE_TIME = 10_000;

/** Have the browser save a file. @param {{name: string, content: Uint8Array<ArrayBuffer>}} file */
function offer({ name, content }) {
  const href = URL.createObjectURL(new Blob([content]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export class Session {
  state = START;
  /** They are called after each change. @type {((state: State) => void)[]} */
  watchers = [];

  /** Ends once all that was asked of images so far has been answered. */
  #answered = Promise.resolve();
  /** Ends once the replies that have come are shown. A picture takes a while to decode. */
  #shown = Promise.resolve();
  /** The latest version of each image that another tab has made. @type {Map<number, number>} */
  #heard = new Map();

  /** @param {Channel} channel */
  constructor(channel) {
    this.client = new Client(channel, (news) => this.#hear(news));
  }

  /** The only place where the state changes. @param {to.Transition[]} transitions */
  apply(...transitions) {
    for (const transition of transitions) this.state = { ...this.state, ...transition(this.state) };
    for (const watch of this.watchers) watch(this.state);
  }

  /** @param {string} text */
  note(text) {
    const note = { text };
    this.apply(to.addNote(note));
    setTimeout(() => this.apply(to.dropNote(note)), NOTE_TIME);
  }

  /**
   * Ask for anything but an image's state. If it fails, the reply is null and a note says why.
   * @param {string} ask
   * @param {object} details
   * @param {string} words What to show while it takes long.
   */
  async request(ask, details = {}, words = "") {
    const id = this.client.nextId();
    this.apply(to.startJob({ id, item: -1, ask, words }));
    const reply = await this.client.ask(ask, details, id);
    this.apply(to.endJob(id));
    this.#noteAll(reply);
    return reply.error ? null : reply;
  }

  async list() {
    const reply = await this.request("list");
    if (!reply) return;
    const { entries, classes, recipes, learning } = reply;
    this.apply(to.learnEntries(entries), to.learnClasses(classes), to.learnRecipes(recipes));
    this.apply(to.followLearning(learning));
  }

  /** @param {number | undefined} item */
  go(item) {
    if (item === undefined || !listed(this.state).some((entry) => entry.item === item)) return;
    if (item === this.state.item && !this.state.error) return;
    this.settle();
    this.apply(to.visit(item));
    this.#refresh();
  }

  /** @param {1 | -1} step */
  step(step) {
    const entries = listed(this.state);
    this.go(entries[entries.findIndex(({ item }) => item === this.state.item) + step]?.item);
  }

  /** @param {number} plane */
  goToPlane(plane) {
    const { open, item } = this.state;
    if (!open || plane < 0 || plane >= open.scene.planes) return;
    this.apply(to.turnTo(item, plane));
    this.#refresh();
  }

  /** @param {Tool} tool */
  use(tool) {
    this.apply(to.useTool(tool));
    this.#refresh();
  }

  /** Keep the count that the slider shows. */
  settle() {
    const { preview, open, item } = this.state;
    if (!preview || preview.job) return;
    if (preview.count === open?.result.count && !isEditing(this.state, item))
      this.apply(to.dropPreview);
    else this.#edit({ action: "recut", count: preview.count }, [], to.sendPreview);
  }

  /** @param {1 | -1} step */
  stepCount(step) {
    const count = countOf(this.state);
    const stops = this.state.open?.tree?.stops ?? [];
    const next =
      step > 0 ? stops.find((each) => each > count) : stops.findLast((each) => each < count);
    if (next === undefined) return;
    this.apply(to.slide(next));
    this.settle();
  }

  /** Go to so many regions in all, with those that were edited. @param {number} total */
  setTotal(total) {
    const { tree, result } = this.state.open ?? {};
    if (!tree || !result) return;
    const nearest = tree.nearest(total, result);
    if (nearest.total !== total)
      this.note(`This image cannot have ${total} regions here; the nearest is ${nearest.total}`);
    this.apply(to.slide(nearest.count));
    this.settle();
  }

  merge() {
    const picks = selectionOf(this.state);
    if (picks.length > 1) this.#edit({ action: "merge" }, picks, () => to.keepFirstPick);
  }

  split() {
    const picks = selectionOf(this.state);
    if (picks.length === 1) this.#edit({ action: "split" }, picks);
  }

  remove() {
    const picks = selectionOf(this.state);
    if (picks.length) this.#edit({ action: "remove" }, picks, () => to.clearPicks);
  }

  /**
   * Put the selected regions in a class, or choose it for marking. A new one joins the list.
   * @param {string} name
   */
  classify(name) {
    if (name && !this.state.classes.list.some((each) => each.name === name)) {
      this.apply(to.expectClass(name));
      this.changeClasses("add", name);
    }
    const picks = selectionOf(this.state);
    if (picks.length) this.#edit({ action: "classify", name }, picks);
    if (name && modeOf(this.state) === "learn") this.apply(to.chooseClass(name));
  }

  /**
   * Mark the chosen class, or rub marks out: along a stroke, or for the region at its start.
   * @param {"mark" | "name" | "unmark"} action
   * @param {number[][]} points
   * @param {number} scale The screen's pixels for each of the picture's.
   */
  async mark(action, points, scale) {
    const name = markingOf(this.state)?.name;
    const pick = pickAt(this.state, points[0]);
    if (!name) this.note("Name a class first, in the side panel");
    else if (action !== "name")
      await this.#edit({ action, name, points, radius: this.state.radius / scale });
    else if (pick.label) await this.#edit({ action: "classify", name }, [pick]);
  }

  confirm() {
    if (!this.state.open?.result.isConfirmed) this.#edit({ action: "confirm" });
  }

  /** Go to the mode for learning. */
  teach() {
    if (this.state.open && modeOf(this.state) !== "learn") this.use(markingTool(this.state));
  }

  /** Learn from all edits so far, and label the images. @param {"classes" | "objects"} task */
  async learn(task) {
    if (this.state.learning.phase === "fitting") return; // or a key could end minutes of tuning
    await this.#answered;
    await this.request("learn", { item: this.state.item, task });
  }

  async saveModel() {
    const reply = await this.request("save_model", {}, "Saving the model");
    if (reply?.folder) this.apply(to.noteSavedModel(reply.folder));
    else if (reply) offer(reply);
  }

  /**
   * @param {"add" | "move" | "remove"} change
   * @param {string} name
   */
  async changeClasses(change, name, step = 0) {
    if (await this.request("change_classes", { change, name, step })) return;
    const reply = await this.request("list");
    if (reply) this.apply(to.restoreClasses(reply.classes));
  }

  /**
   * Paint for the first selected region, or else for a new one, which is then selected.
   * @param {"add" | "brush" | "erase"} action
   * @param {number[][]} points
   * @param {number} scale The screen's pixels for each of the picture's.
   */
  paint(action, points, scale) {
    const { radius, spread, spreads, tool } = this.state;
    const picks = tool === "brush" ? selectionOf(this.state).slice(0, 1) : [];
    const stroke = {
      action,
      points,
      radius: action === "add" ? 0 : radius / scale,
      spread: spreads ? spread / scale : 0,
    };
    const isNew = action !== "erase" && !picks.length;
    return this.#edit(stroke, picks, isNew ? to.pickNewRegion : undefined);
  }

  /** @param {Partial<Hints>} changes */
  hint(changes) {
    const hints = { ...hintsOf(this.state), ...changes };
    return this.#edit({ action: "hints", ...hints }, [], (id) => to.sendHints(hints, id));
  }

  /** Take back a cut-out's last click, or with none left, its box. */
  dropLastHint() {
    const { inside, outside, box } = hintsOf(this.state);
    const points = [...inside, ...outside].map(String);
    const last = this.state.clicks.map(String).findLast((each) => points.includes(each));
    const stays = (/** @type {number[]} */ point) => String(point) !== (last ?? points.at(-1));
    if (points.length) this.hint({ inside: inside.filter(stays), outside: outside.filter(stays) });
    else if (box) this.hint({ box: null });
  }

  /** @param {string} name */
  useRecipe(name) {
    this.#edit({ action: "recipe", name }, [], undefined, `Cutting by the ${name} recipe`);
  }

  /** @param {"undo" | "redo"} action */
  travel(action) {
    const can = this.state.open?.result[action === "undo" ? "canUndo" : "canRedo"];
    if (can || isEditing(this.state, this.state.item)) this.#edit({ action });
  }

  /** @param {string} kind */
  async download(kind) {
    const { item, dataset } = this.state;
    this.apply(to.showMenu(false));
    await this.#answered;
    const details = { item, kind, images: dataset };
    const reply = await this.request("download", details, "Preparing the download");
    if (reply) offer(reply);
  }

  /**
   * Send an edit at once. The server keeps their order, and finds the picks' regions in its turn.
   * @param {object} action
   * @param {Pick[]} picks
   * @param {(id: string) => to.Transition} [ahead] What to show before its answer comes.
   */
  #edit(action, picks = [], ahead = undefined, words = "Working") {
    const { open, scope, jobs, item } = this.state;
    if (!open) return Promise.resolve();
    if (picks.length && jobs.some((job) => job.item === item && job.action === "recipe")) {
      this.note("The regions are being cut anew, so nothing was changed. Try again once they show");
      return Promise.resolve();
    }
    const id = this.client.nextId();
    if (ahead) this.apply(ahead(id));
    const target = { picks: picks.map(({ at }) => at), plane: planeOf(this.state), scope };
    return this.#ask("edit", id, { ...action, ...target, version: open.result.version }, words);
  }

  /** Ask for the shown image, if what the page has is not what it should show. */
  #refresh() {
    const { open, item, jobs, error, stopped } = this.state;
    if (item < 0 || error || stopped) return;
    if (jobs.some((job) => job.item === item && job.ask === "show")) return;
    const isCurrent =
      open?.scene.plane === planeOf(this.state) &&
      open.result.version >= (this.#heard.get(item) ?? 0) &&
      (modeOf(this.state) !== "cutout" || open.result.subject);
    if (isCurrent) return;
    const words = open ? "Loading" : "Finding the regions";
    this.#ask("show", this.client.nextId(), { plane: this.state.planes[item] }, words);
  }

  /**
   * Ask for something whose reply is the shown image's state.
   * @param {"show" | "edit"} ask
   * @param {string} id
   * @param {{action?: string, [key: string]: unknown}} details
   * @param {string} words
   */
  #ask(ask, id, details, words) {
    const { item, open, picks } = this.state;
    const view = {
      item,
      has: open?.scene.key,
      subject: modeOf(this.state) === "cutout",
      selected: picks.map(({ at }) => at),
    };
    this.apply(to.startJob({ id, item, ask, action: details.action, words }));
    const done = this.client
      .ask(ask, { ...details, ...view }, id)
      .then((reply) => (this.#shown = this.#shown.then(() => this.#take(reply, id, picks))));
    this.#answered = Promise.all([this.#answered, done]).then(() => {});
    return done;
  }

  /**
   * @param {any} reply
   * @param {string} id
   * @param {Pick[]} picks Those that went with its request.
   */
  async #take(reply, id, picks) {
    const { item = -1, ask = "" } = this.state.jobs.find((job) => job.id === id) ?? {};
    const picture = item === this.state.item && reply.scene?.picture;
    const bitmap = picture ? await createImageBitmap(new Blob([picture])) : null;
    const { open, entries } = this.state;
    const isShown = item === this.state.item;
    if (!reply.error) {
      const shown = isShown ? [to.receive(reply, bitmap, picks)] : [];
      this.apply(to.learnEntries([reply.entry]), ...shown, to.endJob(id));
      if (open && open.bitmap !== this.state.open?.bitmap) open.bitmap.close();
      this.#noteAll(reply, isShown ? "" : `${entries[item].title}: `);
    } else if (ask === "edit") {
      this.apply(to.endJob(id));
      const error = reply.isLost ? `Your last edit may not be saved. ${reply.error}` : reply.error;
      this.#noteAll({ ...reply, error }, isShown ? "" : `${entries[item].title}: `);
    } else
      this.apply(...(isShown ? [to.visit(item), to.failToOpen(reply.error)] : []), to.endJob(id));
    this.#refresh();
  }

  /** @param {{notes?: string[], error?: string}} message */
  #noteAll({ notes = [], error }, prefix = "") {
    for (const text of error ? [...notes, error] : notes) this.note(prefix + text);
  }

  /** @param {any} message */
  #hear(message) {
    const { news, entry } = message;
    if (news === "closed") return this.apply(to.stop(message.error));
    if (news === "classes") return this.apply(to.learnClasses(message.classes));
    if (news === "learning") return this.apply(to.followLearning(message.learning));
    this.apply(to.learnEntries([entry]));
    this.#noteAll(message);
    if (this.state.item < 0 && this.state.recipes.length) this.go(entry.item);
    if (entry.isRemoved && entry.item === this.state.item) {
      const others = listed(this.state);
      const next = others.find(({ item }) => item > entry.item) ?? others.at(-1);
      this.apply(to.visit(next?.item ?? -1));
    }
    if (news === "edited" && message.tab !== this.client.name) {
      this.#heard.set(entry.item, message.version);
      if (message.word) this.note(message.word);
    }
    this.#refresh();
  }
}
