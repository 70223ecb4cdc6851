// What the server sends. `views.py`, `document.py`, `entry.py` and `learner.py` make it.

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
 * @property {boolean} findsObjects Whether that recipe does.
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
 * @property {string} key That of its scene.
 * @property {number} version How many changes the image has had since the server started.
 * @property {number} clickReach How far from a click a new object may lie.
 * @property {{labels: Int32Array, areas: Float64Array, means: Float64Array, channels: string[]}} table
 * @property {[number, string][]} classes
 * @property {number[]} named The labels whose class a person gave, and no model.
 * @property {boolean} isConfirmed Whether a person has found all of it right.
 * @property {number[]} kept The labels that the slider leaves alone.
 * @property {number} total
 * @property {number} count
 * @property {boolean} canUndo
 * @property {boolean} canRedo
 * @property {(Hints & {alpha: Runs}) | null} subject With the cut-out's opacity, from 0 to 255.
 * @property {boolean} lacksSubject Whether one was asked for, and cannot be had.
 * @typedef {Layer & Edits} Result
 */

/**
 * An image in the list.
 * @typedef {object} Entry
 * @property {number} item Its number.
 * @property {number} revision Of two messages about it, that with the higher holds.
 * @property {string} title
 * @property {"" | "edited" | "labelled"} work
 * @property {string} model Tells apart the models that have labelled it. "" if none has.
 * @property {number | null} confidence That model's, from 0 to 1.
 * @property {number | null} rank Its place in the strip, lowest first, once it is labelled.
 * @property {boolean} isStored Whether it has files.
 * @property {string} failure Why those lack its latest edits, or "".
 * @property {boolean} isDropped
 * @property {boolean} isRemoved
 */

/**
 * The folder's classes, in order.
 * @typedef {{revision: number, list: {name: string, colour: number[]}[], failure: string}} Classes
 */

/**
 * How learning goes.
 * @typedef {object} Learning
 * @property {number} revision
 * @property {"" | "fitting" | "labelling"} phase
 * @property {string} words What is being done.
 * @property {number} done
 * @property {number} total 0 if that is not known.
 * @property {string} learned What the latest model knows, or "" if there is none.
 * @property {string} error
 * @property {string[]} notes
 * @property {string} whyNoTuning What must be installed to tune a counter, or "".
 */

/**
 * The answer to "show" or "edit". `located` has each selected region's [pixel, label].
 * @typedef {{scene: Scene | null, state: Result, entry: Entry, located: number[][]}} Reply
 */

/**
 * A way to the explorer's core.
 * @typedef {object} Channel
 * @property {string} whenClosed What to tell the user once it leads nowhere.
 * @property {(request: object) => void} send It throws if it is closed.
 * @property {(listener: (message: any) => void) => void} listen
 */

export {};
