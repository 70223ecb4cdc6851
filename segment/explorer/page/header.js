// The bar at the top: the image, the mode, the recipe, history and downloads.

import { block, button, element } from "./dom.js";

/** @import { Session } from "./session.js" */

const SAVING = {
  "": "",
  saving: "Saving",
  saved: "Saved",
  failed: "Not saved",
  closed: "The explorer has stopped",
};

/** @param {Session} session */
function downloads(session) {
  const entries = block("card");
  const menu = element(
    "details",
    { className: "menu" },
    element("summary", {}, "Download"),
    entries,
  );
  let listed = "";
  menu.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget && !menu.contains(/** @type {Node} */ (relatedTarget))) menu.open = false;
  });
  session.watchers.push(() => {
    menu.inert = !session.open;
    const kinds = Object.entries(session.open?.scene.exports ?? {});
    if (listed === kinds.join()) return;
    listed = kinds.join();
    const choose = (/** @type {string} */ kind) => {
      menu.open = false;
      session.download(kind);
    };
    entries.replaceChildren(...kinds.map(([kind, title]) => button(title, () => choose(kind))));
  });
  return menu;
}

/**
 * @param {Session} session
 * @param {(() => void) | undefined} addFiles
 */
export function header(session, addFiles) {
  const previous = button("Previous image", () => session.go(session.item - 1), {
    icon: "previous",
    key: "←",
  });
  const next = button("Next image", () => session.go(session.item + 1), { icon: "next", key: "→" });
  const [title, status] = [element("h1"), element("span", { className: "status", role: "status" })];
  const regions = button("Regions", () => session.use("select"), { key: "V" });
  const cutout = button("Cut-out", () => session.use("inside"), { key: "C" });
  const recipe = element("select", { ariaLabel: "Recipe", title: "Recipe" });
  recipe.onchange = () => {
    session.edit({ action: "recipe", name: recipe.value }, `Cutting by the ${recipe.value} recipe`);
    recipe.closest("main")?.focus();
  };
  const undo = button("Undo", () => session.travel("undo"), { icon: "undo", key: "Ctrl-Z" });
  const redo = button("Redo", () => session.travel("redo"), { icon: "redo", key: "Ctrl-Y" });
  const panel = button("Side panel", () => session.set({ showsPanel: !session.showsPanel }), {
    icon: "panel",
  });

  session.watchers.push(() => {
    const { open, item, titles, mode, saving, busy } = session;
    previous.hidden = next.hidden = titles.length < 2;
    [previous.disabled, next.disabled] = [item < 1, item >= titles.length - 1];
    title.title = title.textContent = titles[item] ?? "segment";
    [status.textContent, status.dataset.state] = [SAVING[saving], saving];
    [regions.ariaPressed, cutout.ariaPressed] = [
      String(mode === "regions"),
      String(mode === "cutout"),
    ];
    [regions.disabled, cutout.disabled] = [!open, open?.scene.planes !== 1];
    const names = [...new Set([...session.recipes, ...(open ? [open.scene.recipe] : [])])];
    if (names.join() !== [...recipe.options].map(({ value }) => value).join())
      recipe.replaceChildren(...names.map((name) => new Option(name)));
    if (!busy && open) recipe.value = open.scene.recipe;
    recipe.disabled = !open;
    [undo.disabled, redo.disabled] = [!open?.state.canUndo, !open?.state.canRedo];
    panel.ariaPressed = String(session.showsPanel);
  });
  const add = addFiles ? [button("Add images", addFiles, { icon: "add" })] : [];
  return element(
    "header",
    {},
    block("name", ...add, previous, next, title, status),
    block("modes", regions, cutout),
    block("actions", recipe, undo, redo, downloads(session), panel),
  );
}
