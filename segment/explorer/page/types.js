// What the server sends. `views.py` and `document.py` make it.

/**
 * A map whose pixels, in raster order, take `values[i]` from `starts[i]` on. −1 is none.
 * @typedef {{starts: Int32Array, values: Int32Array}} Runs
 */

/**
 * A label for each node, and the pixels that have one of their own.
 * @typedef {{ofNodes: Int32Array, paint: Runs}} Layer
 */

/**
 * Points as [row, column], and a box as [top, left, bottom, right].
 * @typedef {{inside: number[][], outside: number[][], box: number[] | null}} Hints
 */

/**
 * @typedef {object} TreeData
 * @property {Int32Array} parents
 * @property {Float64Array} sizes Of the leaves.
 * @property {Int32Array} colours Each leaf's place in the palette.
 * @property {number} least
 * @property {number} most
 */

/**
 * What no edit changes, for one plane.
 * @typedef {object} Scene
 * @property {string} key
 * @property {number} rows
 * @property {number} columns
 * @property {number} plane
 * @property {number} planes
 * @property {number} frames Over which the planes are shared out.
 * @property {string} recipe
 * @property {number[]} spacing
 * @property {string | null} unit
 * @property {Int32Array} palette
 * @property {Uint8Array<ArrayBuffer>} picture
 * @property {Runs} nodes
 * @property {Int32Array} pairs The nodes that touch, two by two.
 * @property {TreeData | null} tree
 * @property {Record<string, string>} exports Each download's title, by its name.
 */

/**
 * @typedef {object} Edits
 * @property {string} version
 * @property {{labels: Int32Array, areas: Float64Array, means: Float64Array, channels: string[]}} table
 * @property {[number, string][]} classes
 * @property {number[]} kept The labels that the slider leaves alone.
 * @property {number} total
 * @property {number} count
 * @property {boolean} canUndo
 * @property {boolean} canRedo
 * @property {(Layer & Hints) | null} subject
 * @typedef {Layer & Edits} State
 */

/**
 * A way to the explorer's core.
 * @typedef {object} Channel
 * @property {(request: object) => void} send
 * @property {(listener: (message: any) => void) => void} listen
 */

export {};
