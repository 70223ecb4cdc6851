// The notebook's entry. anywidget loads one module, so this one links the rest from their text.

/**
 * @typedef {object} Model
 * @property {(name: string) => Record<string, string>} get
 * @property {(message: object) => void} send
 * @property {(event: string, listener: (plain: any, buffers: DataView[]) => void) => void} on
 */

/**
 * @param {Record<string, string>} files
 * @param {string} name
 * @param {Map<string, string>} linked
 * @returns {string} The module's address.
 */
function link(files, name, linked) {
  let address = linked.get(name);
  if (!address) {
    const text = files[name].replace(
      /^(import [^"]* from )"\.\/(.+)";$/gm,
      (_, start, other) => `${start}"${link(files, other, linked)}";`,
    );
    linked.set(
      name,
      (address = URL.createObjectURL(new Blob([text], { type: "text/javascript" }))),
    );
  }
  return address;
}

/** @param {{model: Model, el: HTMLElement}} context */
async function render({ model, el }) {
  const [files, linked] = [model.get("_files"), new Map()];
  /** @type {[typeof import("./app.js"), typeof import("./wire.js")]} */
  const [{ mount }, { whole }] = await Promise.all([
    import(link(files, "app.js", linked)),
    import(link(files, "wire.js", linked)),
  ]);
  const host = el.appendChild(document.createElement("div"));
  host.dataset.lmSuppressShortcuts = "true"; // or JupyterLab would take the keys for its own
  host.dataset.jpSuppressContextMenu = "true";
  const shadow = host.attachShadow({ mode: "open" });
  shadow.append(
    Object.assign(document.createElement("style"), { textContent: files["style.css"] }),
  );
  /** @type {import("./types.js").Channel} */
  const channel = {
    whenClosed:
      "The notebook's kernel has stopped or restarted, so this explorer can change nothing. " +
      "Run its cell again. Earlier edits are kept only if explore() was given a folder.",
    send: (request) => model.send(request),
    listen: (listener) =>
      model.on("msg:custom", (plain, buffers) => listener(whole(plain, buffers))),
  };
  const { session } = mount(shadow, channel, el.clientWidth || innerWidth);
  session.list().then(() => session.go(0));
}

export default { render };
