// Teaching: the side panel's steps from marks to a model, and the bar for checking its labels.

import { block, button, element } from "./dom.js";
import { leastSure, listed, modeOf } from "./state.js";

/** @import { Session } from "./session.js" */
/** @import { State } from "./state.js" */

/** @param {string} className */
const paragraph = (className) => element("p", { className });

/** @param {State} state */
function howToMark({ open, tool, learning }) {
  if (learning.learned) return "Where the model is wrong, mark the right class, and learn again.";
  if (tool !== "name") return "Choose a class, and paint a few strokes on it in different places.";
  return `Choose a class, and click a few of its ${open?.scene.findsObjects ? "objects" : "regions"}.`;
}

/** @param {Session} session */
function marking(session) {
  const advice = paragraph("faint");
  const title = element("h2", { className: "step" }, "Mark a little of each");
  session.watchers.push((state) => (advice.textContent = howToMark(state)));
  return element("section", { className: "stack" }, title, advice);
}

/** What is being done, with a way to stop it. @param {Session} session */
function running(session) {
  const [words, bar] = [element("span", { className: "doing" }), element("progress")];
  const stop = button("Stop", () => session.request("stop_learning"));
  const root = block("running", words, bar, stop);
  session.watchers.push(({ learning, stopped }) => {
    root.hidden = !learning.phase || Boolean(stopped);
    words.textContent = learning.words;
    if (learning.total > 1) Object.assign(bar, { max: learning.total, value: learning.done });
    else bar.removeAttribute("value");
  });
  return root;
}

/** @param {Session} session */
function fitting(session) {
  const learn = button("Learn", () => session.learn("classes"), { key: "L" });
  learn.className = "primary";
  const save = button("Save the model", () => session.saveModel());
  const problem = element("p", { className: "problem", role: "alert" });
  const [outcome, notes, saved] = [paragraph("outcome"), paragraph("faint"), paragraph("faint")];
  const command = element("code");
  saved.append("Saved. To label other images, run", command);
  session.watchers.push((state) => {
    const { learning, savedModel, open } = state;
    const isFitting = learning.phase === "fitting";
    const order = listed(state).length > 1 ? " The least sure images come first." : "";
    learn.disabled = !open || isFitting;
    problem.textContent = learning.error;
    outcome.textContent = learning.phase || learning.error ? "" : learning.learned;
    if (outcome.textContent) outcome.append(order);
    notes.textContent = learning.notes.map((note) => `${note}.`).join(" ");
    for (const each of [problem, outcome, notes]) each.hidden = !each.textContent;
    save.hidden = !learning.learned || isFitting;
    saved.hidden = !savedModel;
    const folder = /^[\w./\\:-]*$/.test(savedModel ?? "") ? savedModel : `"${savedModel}"`;
    const wanted = `segment IMAGES --model ${folder}`;
    if (command.textContent !== wanted) command.textContent = wanted; // which keeps a selection
  });
  const title = element("h2", { className: "step" }, "Let it label the rest");
  const parts = [learn, running(session), problem, outcome, notes, save, saved];
  return element("section", { className: "stack" }, title, ...parts);
}

/** @param {Session} session */
function tuning(session) {
  const advice = paragraph("faint");
  const tune = button("Tune the counter", () => session.learn("objects"));
  session.watchers.push(({ learning }) => {
    tune.disabled = Boolean(learning.whyNoTuning) || learning.phase === "fitting";
    advice.textContent =
      learning.whyNoTuning ||
      "Correct about three images under Regions, or say that they look right. " +
        "Tuning then takes a few minutes.";
  });
  const title = element("h2", {}, "Are objects missed or merged?");
  return element("section", { className: "stack" }, title, advice, tune);
}

/** The side panel's sections that follow the list of classes. @param {Session} session */
export function learning(session) {
  const [marks, fit, tune] = [marking(session), fitting(session), tuning(session)];
  session.watchers.push((state) => {
    marks.hidden = fit.hidden = modeOf(state) !== "learn";
    tune.hidden = fit.hidden || !state.open?.scene.findsObjects;
  });
  return [marks, fit, tune];
}

/** @param {State} state */
function verdict({ entries, item, open }) {
  const { confidence = null } = entries[item] ?? {};
  if (open?.result.isConfirmed) return "Checked: all of it teaches";
  return confidence === null ? "" : `The model is ${Math.round(100 * confidence)}% sure here`;
}

/** The footer's part for checking one image after another. @param {Session} session */
export function review(session) {
  const words = element("output", { className: "verdict" });
  const right = button("Looks right", () => session.confirm(), { key: "Y" });
  const next = button("Go to the least sure", () => session.go(leastSure(session.state)?.item), {
    key: "U",
  });
  const root = block("control wide review", words, right, next);
  session.watchers.push((state) => {
    root.hidden = modeOf(state) !== "learn";
    if (root.hidden) return;
    const { open, entries, item } = state;
    words.hidden = !(words.value = verdict(state));
    right.hidden = !(entries[item]?.model || open?.scene.findsObjects);
    right.disabled = Boolean(open?.result.isConfirmed);
    next.hidden = !leastSure(state);
  });
  return root;
}
