// The explorer, put together. The page and the notebook widget both mount it.

import { classes } from "./classes.js";
import { footer, tools } from "./controls.js";
import { block, element } from "./dom.js";
import { header } from "./header.js";
import { followKeys, SHORTCUTS } from "./keys.js";
import { learning } from "./learning.js";
import { messages, warning } from "./messages.js";
import { followPointer } from "./pointer.js";
import { selection } from "./selection.js";
import { Session } from "./session.js";
import { spectrum } from "./spectrum.js";
import { Stage } from "./stage.js";
import { strip } from "./strip.js";
import { target } from "./target.js";
import * as to from "./transitions.js";

/** @import { Channel } from "./types.js" */

const NARROW = 900;

/**
 * @param {HTMLElement | ShadowRoot} host
 * @param {Channel} channel
 * @param {number} width That the host has.
 * @param {() => void} [addFiles]
 */
export function mount(host, channel, width, addFiles) {
  const session = new Session(channel);
  const stage = new Stage(session);
  const classList = classes(session);
  const keys = element(
    "dl",
    {},
    ...SHORTCUTS.flatMap(([key, use]) => [element("dt", {}, key), element("dd", {}, use)]),
  );
  const panel = element(
    "aside",
    {},
    selection(session),
    classList.root,
    ...learning(session),
    spectrum(session),
    element("details", {}, element("summary", {}, "Shortcuts"), keys),
  );
  const scene = block("scene", stage.root, tools(session, stage), ...messages(session));
  const body = block("body", block("column", scene, target(session), footer(session)), panel);
  const root = element(
    "main",
    { className: "explorer", tabIndex: 0 },
    header(session, addFiles),
    warning(session),
    body,
    strip(session),
  );
  session.watchers.push(({ showsPanel, item }) => (panel.hidden = !showsPanel || item < 0));
  followPointer(session, stage, followKeys(root, session, stage, classList.askName));
  session.apply(to.prefer({ showsPanel: width >= NARROW }));
  host.append(root);
  return { session, root, scene };
}
