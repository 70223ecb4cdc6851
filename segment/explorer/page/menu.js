// The menu of downloads: this image's exports, and data sets of the folder.

import { block, button, choice, element } from "./dom.js";
import { listed } from "./state.js";
import * as to from "./transitions.js";

/** @import { Session } from "./session.js" */
/** @import { State } from "./state.js" */

/** What a data set would hold, in words. @param {State} state */
function contents(state) {
  const entries = listed(state);
  const count = (/** @type {string} */ work) => entries.filter((each) => each.work === work).length;
  const [labelled, edited, rest] = [count("labelled"), count("edited"), count("")];
  const held = state.dataset === "all" ? entries.length : labelled + edited;
  const others = state.dataset === "all" ? "as they are cut, unchecked" : "left out";
  return (
    `${held} of ${entries.length} image${entries.length === 1 ? "" : "s"}: ` +
    `${labelled} labelled, ${edited} only edited${rest ? `; ${rest} ${others}` : ""}.`
  );
}

/** @param {Session} session */
export function menu(session) {
  const opener = button("Download", () => session.apply(to.showMenu(!session.state.isMenuOpen)));
  const [own, sets, holds] = [block("list"), block("list"), element("p", { className: "holds" })];
  const images = choice(
    session,
    { edited: "Labelled or edited", all: "All images" },
    (state) => state.dataset,
    (dataset) => to.prefer({ dataset }),
  );
  const folder = element("section", {}, element("h2", {}, "Data set"), images, holds, sets);
  const card = block("card", element("h2", {}, "This image"), own, folder);
  const root = block("menu", opener, card);

  let offered = "";
  session.watchers.push((state) => {
    opener.disabled = !state.open;
    opener.ariaExpanded = String(state.isMenuOpen);
    card.hidden = !state.isMenuOpen;
    if (card.hidden) return;
    holds.textContent = contents(state);
    const kinds = Object.entries(state.open?.scene.exports ?? {});
    if (offered === kinds.join()) return;
    offered = kinds.join();
    own.replaceChildren();
    sets.replaceChildren();
    for (const [kind, title] of kinds)
      (kind.startsWith("all as ") ? sets : own).append(button(title, () => session.download(kind)));
    folder.hidden = !sets.children.length;
  });
  return root;
}
