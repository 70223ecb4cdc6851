// Elements. Text only ever goes in as text, so a file's or a class's name cannot become markup.

/** @import { Session } from "./session.js" */
/** @import { State } from "./state.js" */
/** @import { Transition } from "./transitions.js" */

/** @typedef {keyof typeof ICONS} Icon */

const ICONS = {
  select: "M5 3l14 8-6 2-2 6z",
  brush: "M19 4l1 1-8 9-2-2zM9 14c-3 0-2 4-5 5 4 2 8 0 7-3z",
  erase: "M4 15l9-10 7 6-7 8H8zM9 10l7 6M8 19h12",
  inside: "M12 3a9 9 0 100 18 9 9 0 000-18M12 8v8M8 12h8",
  outside: "M12 3a9 9 0 100 18 9 9 0 000-18M8 12h8",
  box: "M4 8V4h4M16 4h4v4M20 16v4h-4M8 20H4v-4M11 4h2M11 20h2M4 11v2M20 11v2",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5M9 9h6v6H9z",
  undo: "M9 5l-5 5 5 5M4 10h10a5 5 0 010 10h-3",
  redo: "M15 5l5 5-5 5M20 10H10a5 5 0 000 10h3",
  previous: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
  panel: "M4 5h16v14H4zM15 5v14",
  eye: "M2 12s4-7 10-7 10 7 10 7-4 7-10 7S2 12 2 12M12 9a3 3 0 100 6 3 3 0 000-6",
  add: "M12 5v14M5 12h14",
  object: "M13 5C7 3 3 8 4 14s8 8 12 4c1-1 2-3 2-5M19 3v6M16 6h6",
  tag: "M3 12V4h8l10 10-8 8zM7.5 8.5h.01",
  up: "M6 15l6-6 6 6",
  down: "M6 9l6 6 6-6",
  bin: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
};

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export const block = (className, ...children) => element("div", { className }, ...children);

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Node[]} children
 */
export function drawing(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{icon?: Icon, key?: string}} [options]
 */
export function button(label, onclick, { icon, key } = {}) {
  const face = icon
    ? drawing("svg", { viewBox: "0 0 24 24" }, drawing("path", { d: ICONS[icon] }))
    : label;
  const title = key ? `${label} (${key})` : label;
  return element(
    "button",
    {
      type: "button",
      className: icon ? "icon" : "",
      ariaLabel: icon ? label : null,
      title,
      onclick,
    },
    face,
  );
}

/**
 * @param {string} ariaLabel
 * @param {number} max
 * @param {(value: number) => void} onInput
 */
export function slider(ariaLabel, max, onInput) {
  const input = element("input", { type: "range", ariaLabel, min: "0", max: String(max) });
  input.oninput = () => onInput(input.valueAsNumber);
  return input;
}

/**
 * Buttons of which one is pressed, as the state says.
 * @template {string} Value
 * @param {Session} session
 * @param {Record<Value, string>} labels
 * @param {(state: State) => string} current
 * @param {(value: Value) => Transition} choose
 */
export function choice(session, labels, current, choose) {
  const values = /** @type {Value[]} */ (Object.keys(labels));
  const buttons = values.map((value) => {
    const made = button(labels[value], () => session.apply(choose(value)));
    session.watchers.push((state) => (made.ariaPressed = String(current(state) === value)));
    return made;
  });
  return block("choice", ...buttons);
}

/**
 * A picture that the server sent as bytes.
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @param {string} alt
 */
export function picture(bytes, alt) {
  const src = URL.createObjectURL(new Blob([bytes]));
  return element("img", { src, alt, draggable: false, onload: () => URL.revokeObjectURL(src) });
}

/** @param {number} value */
export const figure = (value) =>
  value.toLocaleString(
    "en",
    Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
