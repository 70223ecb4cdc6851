// Keyboard shortcuts, and the focus that they need.

import { leastSure, modeOf, planeOf } from "./state.js";
import * as to from "./transitions.js";

/** @import { Session } from "./session.js" */
/** @import { Stage } from "./stage.js" */

/** What the help lists. */
export const SHORTCUTS = [
  ["V  A  B  E", "Select, add, brush, erase"],
  ["Shift-click", "Select several"],
  ["Esc", "Close the menu, or select nothing"],
  ["M  S  Del", "Merge, split, delete"],
  ["N  1–9  0", "Name a class, reuse one, or none"],
  ["K", "Colour by class"],
  ["L", "Teach classes, and then learn"],
  ["B  G  E", "Teach: paint, click, rub out"],
  ["Y  U", "Teach: looks right, least sure"],
  ["T", "This frame, or the whole track"],
  ["[  ]", "Fewer or more regions"],
  ["C  X", "Cut-out: inside, outside"],
  ["Backspace", "Cut-out: drop the last click"],
  ["Ctrl-Z  Ctrl-Y", "Undo, redo"],
  ["H", "Hide the overlay"],
  ["+  −  F", "Zoom, fit"],
  ["Space-drag", "Pan with any tool"],
  ["←  →", "Previous or next image"],
  ["↑  ↓", "Next or previous slice"],
];

const TYPED_IN = "input[type=text], input[type=number], select";

/**
 * @param {Session} session
 * @param {Stage} stage
 * @param {() => void} askName
 * @returns {Record<string, () => unknown>}
 */
function actionsOf(session, stage, askName) {
  const isTeaching = () => modeOf(session.state) === "learn";
  const remove = () =>
    modeOf(session.state) === "cutout" ? session.dropLastHint() : session.remove();
  /** @param {number} digit */
  function classify(digit) {
    const name = digit ? session.state.classes.list[digit - 1]?.name : "";
    if (name !== undefined) session.classify(name);
  }
  return {
    ...Object.fromEntries(Array.from({ length: 10 }, (_, digit) => [digit, () => classify(digit)])),
    v: () => session.use("select"),
    a: () => session.use("add"),
    b: () => session.use(isTeaching() ? "mark" : "brush"),
    e: () => session.use(isTeaching() ? "unmark" : "erase"),
    g: () => isTeaching() && session.use("name"),
    l: () => (isTeaching() ? session.learn("classes") : session.teach()),
    y: () => isTeaching() && session.confirm(),
    u: () => session.go(leastSure(session.state)?.item),
    c: () => session.use("inside"),
    x: () => session.use("outside"),
    m: () => session.merge(),
    s: () => session.split(),
    delete: remove,
    backspace: remove,
    escape: () => session.apply(session.state.isMenuOpen ? to.showMenu(false) : to.clearPicks),
    n: askName,
    k: () => session.apply(to.prefer({ coloursByClass: !session.state.coloursByClass })),
    t: () =>
      session.apply(to.prefer({ scope: session.state.scope === "frame" ? "track" : "frame" })),
    h: () => session.apply(to.prefer({ showsOverlay: !session.state.showsOverlay })),
    f: () => stage.view.fit(),
    "+": () => stage.view.zoom(1.4),
    "=": () => stage.view.zoom(1.4),
    "-": () => stage.view.zoom(1 / 1.4),
    "[": () => session.stepCount(-1),
    "]": () => session.stepCount(1),
    arrowleft: () => session.step(-1),
    arrowright: () => session.step(1),
    arrowup: () => session.goToPlane(planeOf(session.state) + 1),
    arrowdown: () => session.goToPlane(planeOf(session.state) - 1),
    "ctrl z": () => session.travel("undo"),
    "ctrl shift z": () => session.travel("redo"),
    "ctrl y": () => session.travel("redo"),
  };
}

/**
 * A control that was used by pointer gives the keys back. One that was reached by Tab keeps them.
 * @param {HTMLElement} root
 * @param {Session} session
 */
function keepFocus(root, session) {
  const takeKeys = () => root.focus({ preventScroll: true });
  root.addEventListener("pointerdown", ({ target }) => {
    if (session.state.isMenuOpen && !(/** @type {Element} */ (target).closest(".menu")))
      session.apply(to.showMenu(false));
  });
  root.addEventListener("pointerup", ({ target }) => {
    if (/** @type {Element} */ (target).matches("input[type=range]")) takeKeys();
  });
  root.addEventListener("click", ({ pointerType, detail }) => {
    const focused = root.querySelector(":focus");
    const isByLabel = focused?.matches("input[type=checkbox]:not(:focus-visible)");
    if ((pointerType || detail || isByLabel) && !focused?.matches(TYPED_IN)) takeKeys();
  });

  // A control that was just disabled, hidden or replaced would take the shortcuts with it.
  let hadFocus = false;
  session.watchers.unshift(() => (hadFocus = root.matches(":focus-within")));
  session.watchers.push(() => {
    const focused = root.querySelector(":focus:not(:disabled)");
    if (hadFocus && (!focused || focused.closest("[hidden], [inert]"))) takeKeys();
  });
}

/**
 * Call it after every other watcher has been added.
 * @param {HTMLElement} root
 * @param {Session} session
 * @param {Stage} stage
 * @param {() => void} askName
 * @returns {() => boolean} Whether the space bar is held.
 */
export function followKeys(root, session, stage, askName) {
  const actions = actionsOf(session, stage, askName);
  let isSpaceHeld = false;
  keepFocus(root, session);
  root.addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    event.stopPropagation(); // a notebook has its own uses for these keys
    if (target.matches(TYPED_IN) || (target.matches("input") && event.key.startsWith("Arrow")))
      return;
    const held = event.ctrlKey || event.metaKey ? (event.shiftKey ? "ctrl shift " : "ctrl ") : "";
    const action = actions[held + event.key.toLowerCase()];
    const isForPanning = stage.pointer || !target.matches("button, input, summary");
    if (event.key === " " && isForPanning) {
      root.focus({ preventScroll: true });
      isSpaceHeld = true;
    } else if (!action || event.altKey) return;
    event.preventDefault();
    action?.();
    stage.update();
  });
  root.addEventListener("keyup", (event) => (isSpaceHeld &&= event.key !== " "));
  root.addEventListener(
    "focusout",
    ({ relatedTarget }) => (isSpaceHeld &&= relatedTarget === root),
  );
  return () => isSpaceHeld;
}
