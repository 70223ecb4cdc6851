// A folder's thumbnails, which show what is done. Each is fetched once it scrolls into sight.

import { element, picture } from "./dom.js";
import { listed } from "./state.js";

/** @import { Session } from "./session.js" */

/** @import { Entry } from "./types.js" */

const BADGES = { "": "", edited: "✎", labelled: "✓", "not saved": "!" };

/** @param {Session} session */
export function strip(session) {
  const root = element("nav", { ariaLabel: "Images", hidden: true });
  /** @type {HTMLButtonElement[]} */
  const tiles = [];
  /** @type {Set<Element>} */
  const wanted = new Set();
  let [isFetching, current] = [false, -1];

  async function fetchWanted() {
    if (isFetching) return;
    isFetching = true;
    for (const tile of wanted) {
      observer.unobserve(tile);
      wanted.delete(tile);
      const item = tiles.findIndex((each) => each === tile);
      const reply = await session.client.ask("thumbnail", { item });
      tile.querySelector("img")?.remove();
      if (reply.error) tile.classList.add("broken");
      else tile.prepend(picture(reply.picture, ""));
    }
    isFetching = false;
  }

  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries)
        wanted[isIntersecting ? "add" : "delete"](target);
      fetchWanted();
    },
    { root, rootMargin: "200px" },
  );

  /** @param {Entry} entry */
  function update({ item, title, work, failure, isRemoved, model, confidence }) {
    if (!tiles[item]) {
      const parts = [element("i"), element("b"), element("span", {}, title)];
      const onclick = () => session.go(item);
      tiles[item] = element("button", { ariaLabel: title, onclick }, ...parts);
      root.append(tiles[item]);
    }
    const tile = tiles[item];
    if (model !== shown[item]?.model) observer.observe(tile); // its picture has the model's classes
    const sureness = confidence === null || work ? "" : `${Math.round(100 * confidence)}%`;
    const status = failure ? "not saved" : work;
    tile.hidden = isRemoved;
    tile.dataset.work = status;
    tile.title = [title, status || (sureness && `${sureness} sure`)].filter(Boolean).join(": ");
    tile.querySelector("b")?.replaceChildren(sureness);
    tile.querySelector("i")?.replaceChildren(BADGES[status]);
  }

  /** @param {Entry[]} entries */
  function arrange(entries) {
    root.hidden = entries.length < 2;
    entries.forEach(({ item }, place) => {
      const present = root.children[place];
      if (present !== tiles[item]) root.insertBefore(tiles[item], present);
    });
  }

  /** @type {Entry[]} */
  let shown = [];
  session.watchers.push((state) => {
    if (state.entries !== shown) {
      state.entries.forEach((entry, item) => entry === shown[item] || update(entry));
      shown = state.entries;
      arrange(listed(state));
    }
    if (current === state.item || !tiles[state.item]) return;
    tiles[current]?.removeAttribute("aria-current");
    current = state.item;
    tiles[current].ariaCurrent = "true";
    tiles[current].scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  return root;
}
