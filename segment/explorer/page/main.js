// The page's entry: the explorer over a WebSocket.

import { mount } from "./app.js";
import { element } from "./dom.js";
import { listed } from "./state.js";
import * as to from "./transitions.js";
import { uploads } from "./uploads.js";
import { fromFrame } from "./wire.js";

/** @import { Channel } from "./types.js" */

const socket = new WebSocket(new URL("socket", import.meta.url).href.replace("http", "ws"));
socket.binaryType = "arraybuffer";
await new Promise((resolve) => (socket.onopen = socket.onerror = resolve));

/** @type {Channel} */
const channel = {
  whenClosed: "The explorer has stopped. Start it again, and open the address that it prints.",
  send(request) {
    if (socket.readyState !== WebSocket.OPEN) throw new Error("closed");
    socket.send(JSON.stringify(request));
  },
  listen(listener) {
    socket.onmessage = ({ data }) => listener(fromFrame(data));
    socket.onclose = () => listener({ news: "closed" });
  },
};

const chooser = element("input", { type: "file", multiple: true, hidden: true });
const { session, root, scene } = mount(document.body, channel, innerWidth, () => chooser.click());
scene.append(chooser, await uploads(session, chooser));
root.focus();

// The address holds the image and its plane, from 1, so that a reload comes back to them.
const [item, plane] = location.hash
  .slice(1)
  .split("/")
  .map((each) => Number(each) - 1);
let address = "";
session.watchers.push((state) => {
  const entry = state.entries[state.item];
  const wanted = state.planes[state.item];
  const now = entry ? `#${entry.item + 1}${wanted === undefined ? "" : `/${wanted + 1}`}` : "";
  if (now === address) return;
  address = now;
  document.title = entry ? `${entry.title} · segment` : "segment";
  history.replaceState(null, "", now || "#");
});
await session.list();
if (plane >= 0) session.apply(to.turnTo(item, plane));
const entries = listed(session.state);
session.go((entries.find((entry) => entry.item === item) ?? entries[0])?.item);
