// The card over the picture that says what the next stroke will do, with the brush's settings.

import { block, button, element, slider } from "./dom.js";
import { nameOf } from "./measures.js";
import { isBrush, markingOf, planeOf } from "./state.js";
import * as to from "./transitions.js";

/** @import { Session } from "./session.js" */
/** @import { State } from "./state.js" */

/** @param {State} state */
function inWords(state) {
  const { open, tool, picks } = state;
  if (!open) return "";
  const { frames, planes, findsObjects } = open.scene;
  const frame = Math.floor((planeOf(state) * frames) / planes) + 1;
  const where = frames > 1 ? `, in frame ${frame} only` : "";
  const depth = planes > frames && state.spreads ? "; it spreads to nearby slices" : "";
  const fresh = findsObjects ? "a new object" : "a new region";
  const name = markingOf(state)?.name;
  if (tool === "unmark") return "Rubbing out your marks";
  if (tool === "mark") return name ? `Painting “${name}”` : "";
  if (tool === "name")
    return name ? `A click puts ${findsObjects ? "an object" : "a region"} in “${name}”` : "";
  if (tool === "erase") return `Erasing${where}`;
  if (tool === "add")
    return `A click adds ${fresh}${findsObjects ? "" : ", up to a clear border"}${where}`;
  if (tool !== "brush") return "";
  return `Painting ${picks.length ? nameOf(open, picks[0].label) : fresh}${where}${depth}`;
}

/** @param {Session} session */
function brush(session) {
  const size = slider("Brush size", 60, (radius) =>
    session.apply(to.prefer({ radius: radius + 1 })),
  );
  const reach = slider("Spread", 200, (spread) =>
    session.apply(to.prefer({ spread, spreads: true })),
  );
  reach.min = "1";
  const spreads = element("input", {
    type: "checkbox",
    onchange: () => session.apply(to.prefer({ spreads: spreads.checked })),
  });
  const sizing = block("control", "Size", size);
  const spreading = block("control", element("label", {}, spreads, "Spread to borders"), reach);
  session.watchers.push((state) => {
    sizing.hidden = !isBrush(state.tool);
    spreading.hidden = state.tool !== "brush";
    size.valueAsNumber = state.radius - 1;
    reach.valueAsNumber = state.spread;
    spreads.checked = state.spreads;
  });
  return [sizing, spreading];
}

/** @param {Session} session */
export function target(session) {
  const words = element("b", { className: "target" });
  const fresh = button("Start a new one", () => session.apply(to.clearPicks), { key: "Esc" });
  const card = block("options card", block("control", words, fresh), ...brush(session));
  session.watchers.push((state) => {
    words.textContent = inWords(state);
    card.hidden = !words.textContent;
    fresh.hidden = state.tool !== "brush" || !state.picks.length;
  });
  return card;
}
