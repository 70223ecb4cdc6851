// A region's measures, in words.

import { element, figure } from "./dom.js";

/** @import { Open } from "./state.js" */

const MOST_CHANNELS = 6;

/**
 * A region by its number and class, such as "track 3 (cell)".
 * @param {Open} open
 * @param {number} label
 */
export function nameOf({ scene, result }, label) {
  const noun = scene.frames > 1 ? "track" : scene.findsObjects ? "object" : "region";
  const name = new Map(result.classes).get(label);
  return label < 0 ? `the new ${noun}` : `${noun} ${label}${name ? ` (${name})` : ""}`;
}

/**
 * @param {Open} open
 * @param {number} label
 */
export function describe({ scene, result }, label) {
  const { spacing, unit, frames } = scene;
  const { table, classes } = result;
  const row = table.labels.indexOf(label);
  if (row < 0) return null;
  const isFlat = spacing.length === 2;
  const name = unit === "um" ? "µm" : (unit ?? "px");
  const size = unit
    ? spacing.reduce((product, step) => product * step, table.areas[row])
    : table.areas[row];
  const diameter = isFlat ? Math.sqrt((4 * size) / Math.PI) : Math.cbrt((6 * size) / Math.PI);
  const { channels } = table;
  const means = [...table.means.subarray(row * channels.length, (row + 1) * channels.length)];
  const lines = [
    [frames > 1 ? "Track" : "Region", String(label)],
    ["Class", new Map(classes).get(label)],
    [isFlat ? "Area" : "Volume", `${figure(size)} ${name}${unit ? (isFlat ? "²" : "³") : ""}`],
    ["Diameter", `${figure(diameter)} ${name}`],
    [
      channels[0] === "red" ? "Mean RGB" : "Mean",
      means.slice(0, MOST_CHANNELS).map(figure).join(", "),
    ],
  ];
  return element(
    "dl",
    {},
    ...lines.flatMap(([term = "", value]) =>
      value ? [element("dt", {}, term), element("dd", {}, value)] : [],
    ),
  );
}
