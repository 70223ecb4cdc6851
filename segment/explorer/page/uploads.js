// Files that are dropped or chosen, and the samples. Only the page has these, not the widget.

import { block, button, element } from "./dom.js";
import { listed } from "./state.js";
import * as to from "./transitions.js";

/** @import { Session } from "./session.js" */

const HERE = new URL(".", import.meta.url);

/**
 * @param {Session} session
 * @param {HTMLInputElement} chooser
 * @returns {Promise<HTMLElement>} What shows while there is no image.
 */
export async function uploads(session, chooser) {
  /** @type {{names: string[], mostBytes: number}} */
  const { names, mostBytes } = await (await fetch(new URL("samples", HERE))).json();
  const limit = `${mostBytes / 1e6} MB`;

  /**
   * @param {Record<string, string>} query
   * @param {File} [body]
   */
  async function send(query, body) {
    const id = session.client.nextId();
    session.apply(to.startJob({ id, item: -1, ask: "upload", words: "Adding the file" }));
    try {
      if (body && body.size > mostBytes)
        throw new Error(
          `${body.name} is above the limit of ${limit}; name it on the command line.`,
        );
      const response = await fetch(new URL(`upload?${new URLSearchParams(query)}`, HERE), {
        method: "POST",
        body,
      });
      if (!response.ok) throw new Error(await response.text());
      const { entry, isNew } = await response.json();
      session.apply(to.learnEntries([entry]));
      if (!isNew) session.note(`${body?.name ?? query.sample} is here already, as ${entry.title}`);
      return /** @type {number} */ (entry.item);
    } catch (error) {
      session.note(session.state.stopped || /** @type {Error} */ (error).message);
      return -1;
    } finally {
      session.apply(to.endJob(id));
    }
  }

  /** @param {File[]} files */
  async function add(files) {
    const items = [];
    for (const file of files) items.push(await send({ name: file.name }, file));
    session.go(items.find((item) => item >= 0) ?? -1);
  }

  chooser.onchange = async () => {
    await add([...(chooser.files ?? [])]);
    chooser.value = "";
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    add([...(event.dataTransfer?.files ?? [])]);
  };

  const samples = names.map((sample) =>
    button(sample, async () => session.go(await send({ sample }))),
  );
  const welcome = block(
    "welcome",
    element("h2", {}, "Drop an image here"),
    element(
      "p",
      {},
      `A photo, a micrograph or a volume, of up to ${limit}. It stays on this computer.`,
    ),
    button("Choose files", () => chooser.click()),
    element("p", {}, "Or try a sample"),
    block("row", ...samples),
  );
  session.watchers.push(
    (state) => (welcome.hidden = !state.recipes.length || listed(state).length > 0),
  );
  welcome.hidden = true;
  return welcome;
}
