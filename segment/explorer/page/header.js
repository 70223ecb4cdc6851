// The bar at the top: the image, whether it is saved, the mode, the recipe, history and downloads.

import { block, button, element } from "./dom.js";
import { menu } from "./menu.js";
import { isEditing, listed, modeOf, savingOf } from "./state.js";
import * as to from "./transitions.js";

/** @import { Session } from "./session.js" */

const SAVING = {
  "": "",
  saving: "Saving",
  saved: "Saved",
  failed: "Not saved",
  unstored: "Kept in the notebook only",
  stopped: "The explorer has stopped",
};

/**
 * @param {Session} session
 * @param {(() => void) | undefined} addFiles
 */
function naming(session, addFiles) {
  const add = addFiles ? [button("Add images", addFiles, { icon: "add" })] : [];
  const previous = button("Previous image", () => session.step(-1), { icon: "previous", key: "←" });
  const next = button("Next image", () => session.step(1), { icon: "next", key: "→" });
  const title = element("h1");
  const status = element("span", { className: "status", role: "status" });
  const remove = button(
    "Remove this image",
    () => session.request("remove", { item: session.state.item }),
    { icon: "bin" },
  );
  session.watchers.push((state) => {
    const [entries, entry] = [listed(state), state.entries[state.item]];
    previous.hidden = next.hidden = entries.length < 2;
    previous.disabled = entry === entries[0];
    next.disabled = entry === entries.at(-1);
    title.title = title.textContent = entry?.title ?? "segment";
    remove.hidden = !entry?.isDropped || Boolean(entry.work);
    status.dataset.state = savingOf(state);
    status.textContent = SAVING[savingOf(state)];
  });
  return block("name", ...add, previous, next, title, status, remove);
}

/**
 * @param {Session} session
 * @param {(() => void) | undefined} addFiles
 */
export function header(session, addFiles) {
  const regions = button("Regions", () => session.use("select"), { key: "V" });
  const learn = button("Teach", () => session.teach(), { key: "L" });
  const cutout = button("Cut-out", () => session.use("inside"), { key: "C" });
  const recipe = element("select", { ariaLabel: "Recipe", title: "Recipe" });
  recipe.onchange = () => {
    session.useRecipe(recipe.value);
    recipe.closest("main")?.focus();
  };
  const undo = button("Undo", () => session.travel("undo"), { icon: "undo", key: "Ctrl-Z" });
  const redo = button("Redo", () => session.travel("redo"), { icon: "redo", key: "Ctrl-Y" });
  const toggle = () => session.apply(to.prefer({ showsPanel: !session.state.showsPanel }));
  const panel = button("Side panel", toggle, { icon: "panel" });

  session.watchers.push((state) => {
    const { open } = state;
    const isBusy = isEditing(state, state.item);
    regions.ariaPressed = String(modeOf(state) === "regions");
    cutout.ariaPressed = String(modeOf(state) === "cutout");
    learn.ariaPressed = String(modeOf(state) === "learn");
    regions.disabled = learn.disabled = recipe.disabled = !open;
    cutout.disabled = open?.scene.planes !== 1;
    const names = [...new Set([...state.recipes, ...(open ? [open.scene.recipe] : [])])];
    if (names.join() !== [...recipe.options].map(({ value }) => value).join())
      recipe.replaceChildren(...names.map((name) => new Option(name)));
    if (!isBusy && open) recipe.value = open.scene.recipe;
    undo.disabled = !open?.result.canUndo && !isBusy;
    redo.disabled = !open?.result.canRedo;
    panel.ariaPressed = String(state.showsPanel);
  });
  return element(
    "header",
    {},
    naming(session, addFiles),
    block("modes choice", regions, learn, cutout),
    block("actions", recipe, undo, redo, menu(session), panel),
  );
}
