// What the mouse, a pen or fingers do on the stage.

import { brushFits, hintsOf, isBrush, modeOf, pickAt } from "./state.js";
import * as transitions from "./transitions.js";

/** @import { Session } from "./session.js" */
/** @import { Stage } from "./stage.js" */

/** @typedef {{x: number, y: number}} Place */

const DRAG = 4; // how far a click may slip
const NEAR_MARK = 9;

/**
 * @param {Session} session
 * @param {Stage} stage
 * @param {() => boolean} isSpaceHeld
 */
export function followPointer(session, stage, isSpaceHeld) {
  const { root, view } = stage;
  /** @type {Map<number, Place>} */
  const down = new Map();
  /** @type {{start: Place, item: number, kind: string, hasMoved: boolean} | null} */
  let press = null;

  /** @param {MouseEvent} event */
  function placeOf({ clientX, clientY }) {
    const { left, top } = root.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  /** @param {Place} place */
  function hover(place) {
    const { state } = session;
    const isShown = ["select", "add", "name"].includes(state.tool) && !state.preview;
    const hovered = isShown ? pickAt(state, view.pixelAt(place)).label : 0;
    if (hovered !== state.hovered) session.apply(transitions.hover(hovered));
  }

  /**
   * @param {Place} from
   * @param {Place} to
   */
  function drag(from, to) {
    const other = [...down.values()].find((each) => each !== to);
    if (other) {
      const span = (/** @type {Place} */ { x, y }) => Math.hypot(x - other.x, y - other.y) || 1;
      view.zoom(span(to) / span(from), (to.x + other.x) / 2, (to.y + other.y) / 2);
      view.pan((to.x - from.x) / 2, (to.y - from.y) / 2);
    } else if (press && isBrush(press.kind)) stage.gesture.stroke?.push(view.pixelAt(to));
    else if (press?.kind === "box") {
      const [a, b] = [view.pixelAt(press.start), view.pixelAt(to)];
      stage.gesture = {
        box: [
          Math.min(a[0], b[0]),
          Math.min(a[1], b[1]),
          Math.max(a[0], b[0]) + 1,
          Math.max(a[1], b[1]) + 1,
        ],
      };
    } else if (press?.hasMoved) view.pan(to.x - from.x, to.y - from.y);
  }

  /**
   * @param {PointerEvent} event
   * @param {string} kind
   */
  function click(event, kind) {
    const { state } = session;
    const pixel = view.pixelAt(placeOf(event));
    if (kind === "select") {
      const isAdding =
        event.shiftKey || event.ctrlKey || event.metaKey || event.pointerType === "touch";
      session.apply(transitions.pick(pixel, isAdding && view.holds(pixel)));
    } else if (!view.holds(pixel)) return;
    else if (kind === "add") session.paint("add", [pixel], view.scale);
    else if (kind === "name") session.mark("name", [pixel], view.scale);
    else {
      const side =
        (state.tool === "outside") !== (event.altKey || event.button === 2) ? "outside" : "inside";
      const isFar = (/** @type {number[]} */ [row, column]) =>
        Math.hypot(row - pixel[0], column - pixel[1]) * view.scale > NEAR_MARK;
      const hints = hintsOf(state);
      const others = { inside: hints.inside.filter(isFar), outside: hints.outside.filter(isFar) };
      const isUndone = others[side].length < hints[side].length;
      session.hint(isUndone ? others : { ...others, [side]: [...others[side], pixel] });
    }
  }

  /** @param {PointerEvent} event */
  async function finish(event) {
    const [gesture, ended] = [stage.gesture, press];
    press = null;
    if (ended?.item !== session.state.item) stage.gesture = {};
    else if (gesture.stroke && (ended.kind === "mark" || ended.kind === "unmark"))
      await session.mark(ended.kind, gesture.stroke, view.scale);
    else if (gesture.stroke && (ended.kind === "brush" || ended.kind === "erase")) {
      const [first] = gesture.stroke;
      const isClick = ended.kind === "brush" && !ended.hasMoved && view.holds(first);
      if (isClick && brushFits(session.state, first))
        await session.paint("add", [first], view.scale);
      else await session.paint(ended.kind, gesture.stroke, view.scale);
    } else if (gesture.box && ended.hasMoved) await session.hint({ box: gesture.box });
    else if (!ended.hasMoved && ended.kind !== "pan") click(event, ended.kind);
    if (stage.gesture === gesture) stage.gesture = {};
    stage.update();
  }

  root.onpointerdown = (event) => {
    const { open, item, tool } = session.state;
    if (!open) return;
    const start = placeOf(event);
    root.setPointerCapture(event.pointerId);
    down.set(event.pointerId, start);
    const isPan = down.size > 1 || event.button === 1 || isSpaceHeld();
    const isPick = modeOf({ tool }) === "regions" && (event.altKey || event.button === 2);
    press = { start, item, kind: isPan ? "pan" : isPick ? "select" : tool, hasMoved: false };
    stage.gesture = isBrush(press.kind) ? { stroke: [view.pixelAt(start)] } : {};
    stage.update();
  };
  root.onpointermove = (event) => {
    const [from, to] = [down.get(event.pointerId), placeOf(event)];
    stage.pointer = event.pointerType === "touch" ? null : to;
    if (from && press) {
      down.set(event.pointerId, to);
      press.hasMoved ||= Math.hypot(to.x - press.start.x, to.y - press.start.y) > DRAG;
      drag(from, to);
    } else hover(to);
    stage.update();
  };
  root.onpointerup = (event) => {
    if (down.delete(event.pointerId) && !down.size) finish(event);
  };
  root.onpointercancel = (event) => {
    down.delete(event.pointerId);
    [press, stage.gesture] = [null, {}];
  };
  root.onpointerleave = () => {
    stage.pointer = null;
    session.apply(transitions.hover(0));
  };
  root.oncontextmenu = (event) => {
    event.preventDefault();
    event.stopPropagation(); // a notebook would open its own menu
  };
  root.onwheel = (event) => {
    // In a notebook, the wheel scrolls the page until the explorer has been clicked.
    if (!event.ctrlKey && !root.closest(".explorer")?.matches(":focus-within, .page *")) return;
    event.preventDefault();
    const { x, y } = placeOf(event);
    view.zoom(
      Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002)),
      x,
      y,
    );
    stage.update();
  };
}
