// The hierarchy, which the page cuts at any count by itself.

/** @import { Layer, Result, TreeData } from "./types.js" */

export class Tree {
  /** @param {TreeData} data */
  constructor(data) {
    this.data = data;
    /** The counts that the slider reaches. */
    this.stops = stopsOf(data);
    const { parents, sizes } = data;
    const totals = new Float64Array(parents.length);
    totals.set(sizes);
    const heaviest = new Int32Array(parents.length).fill(-1);
    parents.forEach((parent, item) => {
      if (parent === item) return;
      totals[parent] += totals[item];
      if (heaviest[parent] < 0 || totals[item] > totals[heaviest[parent]]) heaviest[parent] = item;
    });
    /** For a leaf, the highest item whose larger parts lead down to it, and which has its colour. */
    this.seniority = new Int32Array(parents.length);
    for (let item = parents.length - 1; item >= 0; item--) {
      const parent = parents[item];
      if (parent === item) this.seniority[item] = parents.length;
      else this.seniority[item] = heaviest[parent] === item ? this.seniority[parent] : parent;
    }
  }

  /**
   * The labels at `count` regions, around the background and those that are `kept`.
   * @param {number} count
   * @param {Int32Array} labels
   * @param {Set<number>} kept
   */
  recut(count, labels, kept) {
    const { parents } = this.data;
    const tops = new Int32Array(parents.length);
    for (let item = parents.length - 1; item >= 0; item--) {
      const parent = parents[item];
      tops[item] = parent !== item && parent < 2 * labels.length - count ? tops[parent] : item;
    }
    const first = labels.reduce((most, label) => Math.max(most, label), Math.max(0, ...kept)) + 1;
    return labels.map((label, leaf) =>
      label === 0 || kept.has(label) ? label : first + tops[leaf],
    );
  }

  /**
   * The count at which a result has as near to `total` regions as it can, and that total.
   * @param {number} total
   * @param {Result} result
   */
  nearest(total, result) {
    const kept = new Set(result.kept);
    const paint = { ...result.paint, values: result.paint.values.filter((each) => kept.has(each)) };
    const totalAt = (/** @type {number} */ count) =>
      regionCount({ ofNodes: this.recut(count, result.ofNodes, kept), paint });
    let [low, high] = [this.data.least, this.data.most];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (totalAt(middle) < total) low = middle + 1;
      else high = middle;
    }
    return { count: low, total: totalAt(low) };
  }
}

/** @param {Layer} layer */
export const regionCount = ({ ofNodes, paint }) =>
  new Set([-1, 0, ...ofNodes, ...paint.values]).size - 2;

/**
 * Every small count, and then round ones.
 * @param {TreeData} data
 */
function stopsOf({ least, most }) {
  const stops = [least];
  for (let count = least + 1; count <= most; count++) {
    const step = count <= 40 ? 1 : count <= 100 ? 5 : count <= 300 ? 10 : 25;
    if (count % step === 0 || count === most) stops.push(count);
  }
  return stops;
}
