// Draws labels at the screen's resolution, so that a frame costs the same for any picture.

/** @import { Layer, Runs } from "./types.js" */
/** @import { Viewport } from "./viewport.js" */

const MOST_CELLS = 1_600_000;
const SQUARE = 8;
const SQUARE_COLOURS = [
  [250, 250, 250],
  [214, 216, 220],
];

/**
 * A label's fill and outline, as `packed` gives them.
 * @typedef {(label: number) => [number, number]} Style
 */

/**
 * @param {ArrayLike<number>} rgb
 * @param {number} opacity
 */
export const packed = (rgb, opacity) =>
  rgb[0] | (rgb[1] << 8) | (rgb[2] << 16) | (Math.round(255 * Math.min(opacity, 1)) << 24);

export class Painter {
  #canvas;
  #context;
  #image = new ImageData(1, 1);
  #density = 1;
  /** Each cell's node; or past the nodes, the place of its own label among `#painted`. */
  #cells = new Int32Array(0);
  #nodes = new Int32Array(0);
  /** @type {number[]} */
  #painted = [];
  /** @type {unknown[]} */
  #seen = [];

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  }

  /**
   * @param {Viewport} view
   * @param {Runs} nodes
   * @param {Layer} layer
   * @param {Style} style
   */
  regions(view, nodes, layer, style) {
    const labels = this.#labelsOfCells(view, nodes, layer);
    const [fills, lines] = [new Int32Array(labels.length), new Int32Array(labels.length)];
    /** @type {Map<number, [number, number]>} */
    const styles = new Map([[-1, [0, 0]]]);
    labels.forEach((label, index) => {
      const found = styles.get(label) ?? style(label);
      styles.set(label, found);
      [fills[index], lines[index]] = found;
    });
    const [cells, width, out] = [
      this.#cells,
      this.#image.width,
      new Int32Array(this.#image.data.buffer),
    ];
    for (let cell = 0; cell < cells.length - width; cell++) {
      const own = cells[cell];
      out[cell] = fills[own];
      if (cells[cell + 1] === own && cells[cell + width] === own) continue;
      const other = labels[cells[cell + 1]] !== labels[own] ? cells[cell + 1] : cells[cell + width];
      if (labels[other] === labels[own] || !own || !other || (cell + 1) % width === 0) continue;
      out[cell] = lines[own] >>> 24 > lines[other] >>> 24 ? lines[own] : lines[other];
    }
    out.copyWithin(cells.length - width, cells.length - 2 * width);
    this.#context.putImageData(this.#image, 0, 0);
  }

  /**
   * A chequerboard over the picture, wherever and as far as the cut-out is transparent.
   * @param {Viewport} view
   * @param {Runs} alpha From 0 to 255.
   * @param {number} opacity
   */
  subject(view, alpha, opacity) {
    if (view.width !== this.#seen[0] || view.height !== this.#seen[1]) this.#resize(view);
    this.#seen = [view.width, view.height]; // the cells hold no labels now
    view.resample(alpha, this.#cells, this.#image.width, this.#density);
    const [cells, width, out] = [
      this.#cells,
      this.#image.width,
      new Int32Array(this.#image.data.buffer),
    ];
    const shades = SQUARE_COLOURS.map((rgb) =>
      Int32Array.from({ length: 256 }, (_, own) => packed(rgb, (opacity * (255 - own)) / 255)),
    );
    const side = Math.round(SQUARE * this.#density);
    const across = Uint8Array.from({ length: width }, (_, x) => Math.floor(x / side) & 1);
    for (let cell = 0, y = 0; cell < cells.length; y++) {
      const down = Math.floor(y / side) & 1;
      for (let x = 0; x < width; x++, cell++)
        out[cell] = cells[cell] < 0 ? 0 : shades[across[x] ^ down][cells[cell]];
    }
    this.#context.putImageData(this.#image, 0, 0);
  }

  /**
   * The label that each value of `#cells` stands for. 0 is off the picture, and 1 is no node.
   * @param {Viewport} view
   * @param {Runs} nodes
   * @param {Layer} layer
   */
  #labelsOfCells(view, nodes, { ofNodes, paint }) {
    const now = [view.width, view.height, view.x, view.y, view.scale, nodes, paint];
    const changed = now.findIndex((each, index) => each !== this.#seen[index]);
    this.#seen = now;
    if (changed === 0 || changed === 1) this.#resize(view);
    const width = this.#image.width;
    if (changed >= 0 && changed < 6) {
      view.resample(
        { ...nodes, values: nodes.values.map((node) => node + 1) },
        this.#nodes,
        width,
        this.#density,
      );
    }
    if (changed >= 0) {
      this.#painted = [...new Set(paint.values)];
      const places = new Map(this.#painted.map((label, place) => [label, label < 0 ? -1 : place]));
      const [cells, hosts] = [this.#cells, this.#nodes];
      view.resample(
        { ...paint, values: paint.values.map((label) => places.get(label) ?? -1) },
        cells,
        width,
        this.#density,
      );
      for (let cell = 0; cell < cells.length; cell++) {
        cells[cell] = cells[cell] < 0 ? hosts[cell] + 1 : cells[cell] + ofNodes.length + 2;
      }
    }
    const labels = new Int32Array(ofNodes.length + this.#painted.length + 2);
    labels[0] = -1;
    labels.set(ofNodes, 2);
    labels.set(this.#painted, ofNodes.length + 2);
    return labels;
  }

  /** @param {Viewport} view */
  #resize({ width, height }) {
    this.#density = Math.min(devicePixelRatio, Math.sqrt(MOST_CELLS / (width * height)));
    this.#canvas.width = Math.max(Math.round(width * this.#density), 2);
    this.#canvas.height = Math.max(Math.round(height * this.#density), 2);
    this.#image = new ImageData(this.#canvas.width, this.#canvas.height);
    this.#cells = new Int32Array(this.#canvas.width * this.#canvas.height);
    this.#nodes = new Int32Array(this.#cells.length);
  }
}
