// Progress, an image's error, what is not saved, and passing notes.

import { block, button, element } from "./dom.js";
import { listed } from "./state.js";

/** @import { Session } from "./session.js" */
/** @import { State } from "./state.js" */

const PATIENCE = 300; // milliseconds of work before it shows

/** @param {Session} session */
function progress(session) {
  const words = element("span");
  const card = block("progress card", words, element("progress"));
  let [timer, shown] = [0, ""];
  card.hidden = true;
  session.watchers.push(({ jobs, item }) => {
    const busy = jobs.find((job) => job.words && [-1, item].includes(job.item))?.words ?? "";
    if (busy === shown) return;
    shown = busy;
    card.hidden = true;
    clearInterval(timer);
    const started = performance.now();
    const tick = () => {
      const seconds = Math.floor((performance.now() - started) / 1000);
      words.textContent = seconds ? `${shown} · ${seconds} s` : shown;
      card.hidden = false;
    };
    if (shown) timer = window.setInterval(tick, PATIENCE);
  });
  return card;
}

/** @param {Session} session */
export function messages(session) {
  const error = element("p", { className: "error card", role: "alert" });
  const log = element("div", { className: "notes", role: "log" });
  /** @type {State["notes"]} */
  let shown = [];
  session.watchers.push((state) => {
    error.hidden = !state.error;
    error.textContent = state.error;
    if (state.notes === shown) return;
    shown = state.notes;
    log.replaceChildren(...shown.map((note) => element("p", { className: "card" }, note.text)));
  });
  return [progress(session), error, log];
}

/** The bar that stays for as long as any image's work is not on disk. @param {Session} session */
export function warning(session) {
  const words = element("span");
  const retry = button("Try again", () => session.request("retry"));
  const bar = block("warning", words, retry);
  session.watchers.push((state) => {
    const unsaved = [...listed(state), { title: "the list of classes", ...state.classes }].filter(
      ({ failure }) => failure,
    );
    const titles = unsaved.slice(0, 3).map(({ title }) => title);
    const more = unsaved.length > 3 ? ` and ${unsaved.length - 3} more` : "";
    const lost = unsaved.length
      ? `Not saved: ${titles.join(", ")}${more} (${unsaved[0].failure}).`
      : "";
    const advice = state.stopped || (lost && "Keep the explorer running; it goes on trying.");
    words.textContent = `${lost} ${advice}`.trim();
    bar.hidden = !advice;
    retry.hidden = Boolean(state.stopped);
  });
  return bar;
}
