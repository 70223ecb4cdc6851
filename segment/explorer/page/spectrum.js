// The side panel's part for the eigenvalues and eigenvectors.

import { block, drawing, element, picture } from "./dom.js";
import { modeOf } from "./state.js";

/** @import { Session } from "./session.js" */

const [WIDTH, HEIGHT] = [240, 56];

/** @param {number[]} values */
function chart(values) {
  const [step, top] = [WIDTH / values.length, Math.max(...values) || 1];
  const bars = values.map((value, index) => {
    const height = 1 + ((HEIGHT - 1) * value) / top;
    const tip = drawing("title", {}, new Text(value.toPrecision(3)));
    return drawing("rect", { x: index * step, y: HEIGHT - height, width: 0.7 * step, height }, tip);
  });
  return drawing(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Eigenvalues" },
    ...bars,
  );
}

/** @param {Session} session */
export function spectrum(session) {
  const root = element("section");
  /** @type {string | undefined} */
  let shown;
  session.watchers.push(async ({ open, item, showsPanel, tool }) => {
    const key = open?.scene.key;
    root.classList.toggle("away", modeOf({ tool }) === "learn");
    if (key === shown || !showsPanel || modeOf({ tool }) === "learn") return;
    shown = key;
    /** @type {{values?: number[], vectors: {value: number, picture: Uint8Array<ArrayBuffer>}[]} | null} */
    const found = open && (await session.client.ask("spectrum", { item, plane: open.scene.plane }));
    if (key !== shown) return;
    root.hidden = !found?.values?.length;
    if (!found?.values?.length) return;
    const figures = found.vectors.map((vector) => {
      const value = vector.value.toExponential(1);
      return element(
        "figure",
        {},
        picture(vector.picture, `The eigenvector of ${value}`),
        element("figcaption", {}, value),
      );
    });
    root.replaceChildren(element("h2", {}, "Eigenvalues"), chart(found.values));
    if (figures.length)
      root.append(element("h2", {}, "Eigenvectors"), block("vectors", ...figures));
  });
  return root;
}
