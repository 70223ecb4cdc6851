// The side panel's part for the folder's classes: their order, keys and colours.

import { block, button, choice, element } from "./dom.js";
import { modeOf } from "./state.js";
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
  const use = () =>
    session.state.picks.length ? session.classify(name) : session.apply(to.pickClass(name));
  const chip = button(name, use, { key });
  const swatch = element("kbd", {}, key);
  swatch.style.background = `rgb(${colour.join(" ")})`;
  const count = open?.result.classes.filter(([, own]) => own === name).length ?? 0;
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
  const root = element(
    "section",
    { className: "stack" },
    element("h2", {}, "Classes"),
    list,
    name,
    block("control", "Colour", colouring),
  );

  let shown = "";
  session.watchers.push((state) => {
    root.hidden = modeOf(state) === "cutout";
    if (state.preview) return;
    const listing = JSON.stringify([state.classes.list, state.open?.result.classes]);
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
