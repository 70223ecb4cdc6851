// The tools beside the picture, and the sliders under it.

import { block, button, choice, element, figure, slider } from "./dom.js";
import { review } from "./learning.js";
import { countOf, hintsOf, modeOf, planeOf } from "./state.js";
import * as to from "./transitions.js";
import { regionCount } from "./tree.js";

/** @import { Icon } from "./dom.js" */
/** @import { Session } from "./session.js" */
/** @import { Stage } from "./stage.js" */
/** @import { Tool } from "./state.js" */

/** @type {[Tool, string, string, Icon][]} */
const TOOLS = [
  ["select", "Select", "V", "select"],
  ["add", "Add an object", "A", "object"],
  ["brush", "Brush", "B", "brush"],
  ["erase", "Erase", "E", "erase"],
  ["mark", "Paint the class", "B", "brush"],
  ["name", "Click to give the class", "G", "tag"],
  ["unmark", "Rub out marks", "E", "erase"],
  ["inside", "Click inside", "C", "inside"],
  ["outside", "Click outside", "X", "outside"],
  ["box", "Draw a box", "", "box"],
];

/**
 * @param {Session} session
 * @param {Stage} stage
 */
export function tools(session, stage) {
  const buttons = TOOLS.map(([tool, name, key, icon]) => {
    const made = button(name, () => session.use(tool), { icon, key });
    session.watchers.push((state) => {
      made.hidden = modeOf(state) !== modeOf({ tool });
      made.ariaPressed = String(state.tool === tool);
    });
    return made;
  });
  const fit = () => {
    stage.view.fit();
    stage.update();
  };
  const rail = block(
    "tools card",
    ...buttons,
    button("Fit to the window", fit, { icon: "fit", key: "F" }),
  );
  session.watchers.push(({ open }) => (rail.hidden = !open));
  return rail;
}

/** @param {Session} session */
function counter(session) {
  const stops = () => session.state.open?.tree?.stops ?? [];
  const range = slider("Number of regions", 1, (stop) => session.apply(to.slide(stops()[stop])));
  // A drag that ends where it began fires no "change".
  for (const kind of ["change", "pointerup", "pointercancel", "blur"])
    range.addEventListener(kind, () => session.settle());
  const typed = element("input", { type: "number", min: "1", ariaLabel: "Type a count" });
  typed.onchange = () => {
    if (typed.valueAsNumber >= 1) session.setTotal(Math.round(typed.valueAsNumber));
  };
  typed.onblur = () => session.apply();
  typed.onkeydown = ({ key }) => {
    if (key === "Escape") typed.value = typed.defaultValue;
    if (key === "Enter" || key === "Escape") typed.closest("main")?.focus();
  };
  const total = element("output", { className: "total" });
  const group = block("control wide", total, range, typed);
  session.watchers.push((state) => {
    const { open, preview } = state;
    group.hidden = modeOf(state) !== "regions" || !open;
    if (!open) return void (total.value = "");
    const count = preview ? regionCount(preview.layer) : open.result.total;
    const noun = open.scene.findsObjects ? "object" : "region";
    total.value = `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
    range.hidden = typed.hidden = !open.tree;
    range.max = String(stops().length - 1);
    range.valueAsNumber = Math.max(
      stops().findLastIndex((each) => each <= countOf(state)),
      0,
    );
    if (!typed.matches(":focus")) typed.value = typed.defaultValue = String(count);
  });
  return group;
}

/**
 * @param {Session} session
 * @param {"Frame" | "Slice"} name
 */
function planes(session, name) {
  let [stride, count] = [1, 1];
  const place = () => Math.floor(planeOf(session.state) / stride) % count;
  const range = slider(name, 1, (wanted) =>
    session.goToPlane(planeOf(session.state) + (wanted - place()) * stride),
  );
  const text = element("output");
  const group = block("control wide", text, range);
  session.watchers.push(({ open }) => {
    const { planes = 1, frames = 1 } = open?.scene ?? {};
    [stride, count] = name === "Frame" ? [planes / frames, frames] : [1, planes / frames];
    group.hidden = count < 2;
    Object.assign(range, { max: count - 1, value: place() });
    text.value = `${name} ${place() + 1} of ${count}`;
  });
  return group;
}

/** What a merge or a deletion does in a time-lapse. @param {Session} session */
function scope(session) {
  const options = choice(
    session,
    { frame: "This frame", track: "Whole track" },
    (state) => state.scope,
    (scope) => to.prefer({ scope }),
  );
  const group = block("control", "Merge and delete in", options);
  session.watchers.push(
    (state) => (group.hidden = (state.open?.scene.frames ?? 1) < 2 || modeOf(state) !== "regions"),
  );
  return group;
}

/** @param {Session} session */
export function footer(session) {
  const eye = button(
    "Show the overlay",
    () => session.apply(to.prefer({ showsOverlay: !session.state.showsOverlay })),
    { icon: "eye", key: "H" },
  );
  const dim = slider("Overlay opacity", 100, (value) => {
    const opacity = { ...session.state.opacity, [modeOf(session.state)]: value / 100 };
    session.apply(to.prefer({ opacity, showsOverlay: true }));
  });
  const clear = button("Clear the clicks", () =>
    session.hint({ inside: [], outside: [], box: null }),
  );
  const subject = block(
    "control wide",
    button("Download the cut-out", () => session.download("cutout")),
    clear,
  );
  const bar = element(
    "footer",
    {},
    counter(session),
    subject,
    review(session),
    planes(session, "Frame"),
    planes(session, "Slice"),
    scope(session),
    block("control", eye, dim),
  );
  session.watchers.push((state) => {
    const { inside, outside, box } = hintsOf(state);
    bar.inert = !state.open;
    subject.hidden = modeOf(state) !== "cutout";
    clear.disabled = !inside.length && !outside.length && !box;
    eye.ariaPressed = String(state.showsOverlay);
    dim.valueAsNumber = 100 * state.opacity[modeOf(state)];
  });
  return bar;
}
