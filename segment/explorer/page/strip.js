// A folder's thumbnails, which show what is done. Each is fetched once it scrolls into sight.

import { element, picture } from "./dom.js";
import { listed } from "./state.js";

/** @import { Session } from "./session.js" */

/** @import { Entry } from "./types.js" */

const BADGES = { "": "", edited: "✎", labelled: "✓", "not saved": "!" };

/** @param {Session} session */
export function strip(session) {
  const root = element("nav", { ariaLabel: "Images" });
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
      const item = tiles.findIndex((each) => each === tile);
      const reply = await session.client.ask("thumbnail", { item });
      if (reply.error) tile.classList.add("broken");
      else tile.prepend(picture(reply.picture, ""));
      wanted.delete(tile);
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
  function update({ item, title, work, failure, isRemoved }) {
    if (!tiles[item]) {
      const parts = [element("i"), element("span", {}, title)];
      const onclick = () => session.go(item);
      tiles[item] = element("button", { ariaLabel: title, onclick }, ...parts);
      root.insertBefore(tiles[item], tiles.slice(item + 1).find(Boolean) ?? null);
      observer.observe(tiles[item]);
    }
    const tile = tiles[item];
    const status = failure ? "not saved" : work;
    tile.hidden = isRemoved;
    tile.dataset.work = status;
    tile.title = status ? `${title}: ${status}` : title;
    tile.querySelector("i")?.replaceChildren(BADGES[status]);
  }

  /** @type {Entry[]} */
  let shown = [];
  session.watchers.push((state) => {
    root.hidden = listed(state).length < 2;
    state.entries.forEach((entry, item) => entry === shown[item] || update(entry));
    shown = state.entries;
    if (current === state.item || !tiles[state.item]) return;
    tiles[current]?.removeAttribute("aria-current");
    current = state.item;
    tiles[current].ariaCurrent = "true";
    tiles[current].scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  return root;
}
