// The picture, with the overlay and the user's marks above it.

import { colourOf } from "./colours.js";
import { block, drawing, element } from "./dom.js";
import { describe } from "./measures.js";
import { packed, Painter } from "./painter.js";
import {
  brushFits,
  classColours,
  drawingOf,
  hintsOf,
  isBrush,
  markingOf,
  modeOf,
} from "./state.js";
import { Viewport } from "./viewport.js";

/** @import { Session } from "./session.js" */

const WHITE = [255, 255, 255];
const NO_CLASS = [128, 128, 128];
const SELECTED = [255, 235, 0];

export class Stage {
  view = new Viewport();
  /** What the pointer is drawing, in [row, column]. @type {{stroke?: number[][], box?: number[]}} */
  gesture = {};
  /** @type {{x: number, y: number} | null} */
  pointer = null;

  #session;
  #photo = element("canvas");
  #overlay = element("canvas", { className: "overlay" });
  #marks = drawing("svg", { class: "marks" });
  #tip = block("tip");
  #painter = new Painter(this.#overlay);
  /** @type {Record<string, unknown[]>} */
  #drawn = {};
  #isDue = false;
  root = block("stage", this.#photo, this.#overlay, this.#marks, this.#tip);

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    session.watchers.push(() => this.update());
    new ResizeObserver(([{ contentRect }]) => {
      Object.assign(this.view, { width: contentRect.width || 1, height: contentRect.height || 1 });
      if (this.view.isFitted) this.view.fit();
      this.update();
    }).observe(this.root);
  }

  update() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#draw();
    });
  }

  /**
   * @param {string} part
   * @param {unknown[]} causes
   */
  #isStale(part, ...causes) {
    const { width, height, x, y, scale } = this.view;
    const [last, now] = [this.#drawn[part], [width, height, x, y, scale, ...causes]];
    this.#drawn[part] = now;
    return now.some((each, index) => each !== last?.[index]);
  }

  #draw() {
    const { state } = this.#session;
    const { open, preview, item, tool, opacity, picks, hovered, classes, coloursByClass } = state;
    const [view, mode, layer] = [this.view, modeOf(state), drawingOf(state)?.layer];
    this.root.dataset.tool = tool;
    this.root.classList.toggle("empty", !open);
    if (!open || !layer) return void delete this.root.dataset.drawn;
    const { scene, result, bitmap } = open;
    if (
      view.rows !== scene.rows ||
      view.columns !== scene.columns ||
      (this.#isStale("item", item) && view.isFitted)
    ) {
      Object.assign(view, { rows: scene.rows, columns: scene.columns }).fit();
    }
    if (this.#isStale("photo", bitmap)) this.#drawPhoto(bitmap);
    const subject = mode === "cutout" ? result.subject : null;
    this.#overlay.hidden = !state.showsOverlay || (mode === "cutout" && !subject);
    const selected = picks.map(({ label }) => label).join();
    const colouring = (coloursByClass || mode === "learn") && classes;
    const causes = [layer, mode, tool === "name", opacity[mode], selected, hovered, colouring];
    if (this.#isStale("overlay", ...causes)) {
      const style = mode === "learn" ? this.#marksStyle() : this.#style(scene.palette);
      if (subject) this.#painter.subject(view, subject.alpha, opacity.cutout);
      else this.#painter.regions(view, scene.nodes, layer, style);
      this.root.dataset.drawn = preview
        ? `count ${preview.count}`
        : `${result.key} ${result.version}`;
    }
    this.#drawMarks();
    this.#drawTip();
  }

  /**
   * @param {Int32Array} palette
   * @returns {import("./painter.js").Style}
   */
  #style(palette) {
    const { state } = this.#session;
    const { opacity, hovered, coloursByClass } = state;
    const selected = new Set(state.picks.map(({ label }) => label));
    const [colours, ofClasses] = [drawingOf(state)?.colours ?? new Map(), classColours(state)];
    return (label) => {
      if (label === 0) return [0, 0];
      const ofClass = ofClasses.get(label);
      const colour = coloursByClass ? (ofClass ?? NO_CLASS) : colourOf(palette, colours, label);
      if (selected.has(label)) {
        const lighter = Array.from(colour, (each) => (each + 255) / 2);
        return [packed(lighter, 0.25 + opacity.regions), packed(SELECTED, 1)];
      }
      const emphasis = !coloursByClass ? 1 : ofClass ? 1.5 : 0.3;
      const strength =
        opacity.regions * emphasis * (selected.size ? 0.55 : 1) + (label === hovered ? 0.12 : 0);
      return [packed(colour, strength), packed(WHITE, Math.min(0.25 + 2 * strength, 0.9))];
    };
  }

  /**
   * A person's marks are strong and outlined, and a model's classes faint.
   * @returns {import("./painter.js").Style}
   */
  #marksStyle() {
    const { state } = this.#session;
    const { opacity, hovered, tool, open } = state;
    const [named, colours] = [new Set(open?.result.named), classColours(state)];
    return (label) => {
      const colour = colours.get(label);
      const lift = label && label === hovered ? 0.2 : 0;
      if (!colour) return [packed(WHITE, lift), packed(WHITE, label && tool === "name" ? 0.6 : 0)];
      if (named.has(label)) return [packed(colour, 1.8 * opacity.learn), packed(WHITE, 1)];
      return [
        packed(colour, opacity.learn + lift),
        packed(colour, Math.min(2 * opacity.learn, 0.9)),
      ];
    };
  }

  /** @param {ImageBitmap} bitmap */
  #drawPhoto(bitmap) {
    const { width, height, x, y, scale, rows, columns } = this.view;
    Object.assign(this.#photo, {
      width: width * devicePixelRatio,
      height: height * devicePixelRatio,
    });
    const context = /** @type {CanvasRenderingContext2D} */ (this.#photo.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.imageSmoothingEnabled = scale < 4;
    context.imageSmoothingQuality = "medium";
    context.drawImage(bitmap, x, y, columns * scale, rows * scale);
  }

  #drawMarks() {
    const { state } = this.#session;
    const { tool, radius, spread, spreads } = state;
    const { x, y, scale } = this.view;
    const place = (/** @type {number[]} */ [row, column]) => [
      x + (column + 0.5) * scale,
      y + (row + 0.5) * scale,
    ];
    const hints = modeOf(state) === "cutout" ? hintsOf(state) : null;
    const box = this.gesture.box ?? hints?.box;
    const marks = [];
    if (box) {
      const [top, left, bottom, right] = box;
      marks.push(
        drawing("rect", {
          x: x + left * scale,
          y: y + top * scale,
          width: (right - left) * scale,
          height: (bottom - top) * scale,
        }),
      );
    }
    for (const side of /** @type {const} */ (["inside", "outside"])) {
      for (const [cx, cy] of hints?.[side].map(place) ?? [])
        marks.push(drawing("circle", { class: side, cx, cy, r: 6 }));
    }
    const { stroke } = this.gesture;
    const reach = tool === "brush" && spreads ? radius + spread : 0;
    const colour = tool === "mark" ? markingOf(state)?.colour : null;
    const paint = { stroke: `rgb(${(colour ?? WHITE).join(" ")})` };
    if (stroke) {
      const points = [stroke[0], ...stroke].flatMap(place).join(" ");
      marks.push(drawing("polyline", { class: "reach", points, "stroke-width": 2 * reach }));
      marks.push(drawing("polyline", { points, "stroke-width": 2 * radius, ...paint }));
    }
    if (this.pointer && state.open) {
      const { x: cx, y: cy } = this.pointer;
      const { scene, result } = state.open;
      const fits =
        tool === "add"
          ? scene.findsObjects
          : tool === "brush" && !stroke && brushFits(state, this.view.pixelAt(this.pointer));
      const outer = Math.max(reach, fits ? result.clickReach * scale : 0);
      if (outer) marks.push(drawing("circle", { class: "ring reach", cx, cy, r: outer }));
      if (isBrush(tool))
        marks.push(drawing("circle", { class: "ring", cx, cy, r: radius, ...paint }));
    }
    this.#marks.replaceChildren(...marks);
  }

  #drawTip() {
    const { open, hovered } = this.#session.state;
    const lines = open && this.pointer && hovered ? describe(open, hovered) : null;
    this.#tip.hidden = !lines;
    if (!lines || !this.pointer) return;
    this.#tip.replaceChildren(lines);
    const { x, y } = this.pointer;
    const left = x + 220 > this.view.width ? x - 16 - this.#tip.offsetWidth : x + 16;
    const top = y + 200 > this.view.height ? y - 16 - this.#tip.offsetHeight : y + 16;
    this.#tip.style.translate = `${left}px ${top}px`;
  }
}
