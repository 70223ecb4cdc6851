// The side panel's part for the selected regions.

import { block, button, element } from "./dom.js";
import { describe, nameOf } from "./measures.js";
import { modeOf, selectionOf } from "./state.js";

/** @import { Session } from "./session.js" */
/** @import { State } from "./state.js" */

/** @type {Partial<Record<State["tool"], string>>} */
const ADVICE = {
  select: "Click a region to select it, and shift-click for more.",
  add: "Click the middle of something that was missed.",
  brush: "Paint a new region. To grow one instead, alt-click it first.",
  erase: "Paint what should be background.",
  inside: "Click what belongs to the subject, and alt-click what does not.",
  outside: "Click what does not belong to the subject.",
  box: "Drag a box around the subject.",
};

/** @param {State} state */
function summarise(state) {
  const { open, preview, tool } = state;
  const selected = selectionOf(state);
  if (!open || !selected.length) return ADVICE[tool] ?? "";
  if (selected.length > 1) return `${selected.length} regions are selected.`;
  const [{ label }] = selected;
  if (preview || label < 0) return "1 region is selected.";
  const absent = `You have selected ${nameOf(open, label)}, which is not in this frame.`;
  return describe(open, label) ?? `${absent} Brush it to bring it back.`;
}

/** @param {Session} session */
export function selection(session) {
  const summary = block("summary");
  const merge = button("Merge", () => session.merge(), { key: "M" });
  const split = button("Split", () => session.split(), { key: "S" });
  const remove = button("Delete", () => session.remove(), { key: "Del" });
  const edits = block("edits row", merge, split, remove);
  const reach = element("p", { className: "faint" });
  const root = element("section", {}, summary, edits, reach);

  /** @type {unknown[]} */
  let shown = [];
  session.watchers.push((state) => {
    const causes = [state.open, state.picks, state.tool, state.scope];
    if (causes.every((each, index) => each === shown[index])) return;
    shown = causes;
    const count = selectionOf(state).length;
    root.hidden = modeOf(state) === "learn";
    summary.replaceChildren(summarise(state));
    edits.hidden = modeOf(state) === "cutout";
    merge.disabled = count < 2;
    split.disabled = count !== 1;
    remove.disabled = !count;
    reach.hidden = (state.open?.scene.frames ?? 1) < 2;
    reach.textContent =
      state.scope === "frame"
        ? "These change this frame only. A class is for the whole track."
        : "Merge and Delete change the whole track, and Split this frame only.";
  });
  return root;
}
