// The side panel's part for the folder's classes: their order, keys and colours.

import { block, button, choice, element } from "./dom.js";
import { markingOf, modeOf } from "./state.js";
import * as to from "./transitions.js";

/** @import { Session } from "./session.js" */

/**
 * @param {Session} session
 * @param {{name: string, colour: number[]}} entry
 * @param {number} place
 */
function row(session, { name, colour }, place) {
  const { open, classes } = session.state;
  const key = place < 9 ? String(place + 1) : "";
  const isTeaching = modeOf(session.state) === "learn";
  const use = () =>
    isTeaching || session.state.picks.length
      ? session.classify(name)
      : session.apply(to.pickClass(name));
  const chip = button(name, use, { key });
  const swatch = element("kbd", {}, key);
  swatch.style.background = `rgb(${colour.join(" ")})`;
  // While teaching, the count is of a person's marks, unless a model has classed objects.
  const named = isTeaching && !open?.scene.findsObjects ? new Set(open?.result.named) : null;
  const members = open?.result.classes.filter(([, own]) => own === name) ?? [];
  const count = members.filter(([label]) => named?.has(label) ?? true).length;
  if (isTeaching) chip.ariaPressed = String(markingOf(session.state)?.name === name);
  chip.className = "chip";
  chip.ariaLabel = name;
  chip.replaceChildren(swatch, element("span", {}, name), element("small", {}, String(count)));
  const change = session.changeClasses.bind(session);
  const up = button(`Move ${name} up`, () => change("move", name, -1), { icon: "up" });
  const down = button(`Move ${name} down`, () => change("move", name, 1), { icon: "down" });
  const remove = button(`Remove ${name}`, () => change("remove", name), { icon: "bin" });
  up.disabled = place === 0;
  down.disabled = place === classes.list.length - 1;
  return element("li", {}, chip, up, down, remove);
}

/** @param {Session} session */
export function classes(session) {
  const list = element("ol", { className: "classes" });
  const name = element("input", {
    type: "text",
    ariaLabel: "Class name",
    placeholder: "Name a class, then Enter",
    maxLength: 200,
  });
  name.onkeydown = ({ key, isComposing }) => {
    if (isComposing || (key !== "Enter" && key !== "Escape")) return;
    if (key === "Enter") session.classify(name.value.trim());
    name.value = "";
    name.closest("main")?.focus();
  };
  const colouring = choice(
    session,
    { region: "By region", class: "By class" },
    (state) => (state.coloursByClass ? "class" : "region"),
    (chosen) => to.prefer({ coloursByClass: chosen === "class" }),
  );
  const [title, colours] = [element("h2"), block("control", "Colour", colouring)];
  const advice = element("p", { className: "faint" }, "At least two, such as road and grass.");
  const root = element("section", { className: "stack" }, title, advice, list, name, colours);

  let shown = "";
  /** @type {unknown[]} */
  let seen = [];
  session.watchers.push((state) => {
    root.hidden = modeOf(state) === "cutout";
    const isTeaching = (colours.hidden = modeOf(state) === "learn");
    title.textContent = isTeaching ? "Name your classes" : "Classes";
    title.className = isTeaching ? "step" : "";
    advice.hidden = !isTeaching || state.classes.list.length > 1;
    if (state.preview) return;
    const { classes, named } = state.open?.result ?? {};
    const causes = [state.classes.list, classes, named, isTeaching, state.marking];
    if (causes.every((each, index) => each === seen[index])) return;
    seen = causes;
    const listing = JSON.stringify([state.classes.list, classes, isTeaching && causes]);
    if (listing === shown) return;
    shown = listing;
    list.replaceChildren(...state.classes.list.map((each, place) => row(session, each, place)));
  });

  function askName() {
    session.apply(to.prefer({ showsPanel: true }));
    name.focus();
  }
  return { root, askName };
}
