// This tab's own steps, to undo and redo. Marks from files and from other tabs are never among them.
import { $, emit, make, number, tell } from "./dom.js";
import { go } from "./place.js";
import { save } from "./saving.js";

const KEY = `steps ${document.body.dataset.signature}`, MOST_STEPS = 200;
const { done, undone } = JSON.parse(sessionStorage.getItem(KEY)) ?? { done: [], undone: [] };

function remember() {
  for (const [button, steps, word] of [[$("#undo"), done, "Undo"], [$("#redo"), undone, "Redo"]]) {
    button.disabled = !steps.length;
    button.textContent = steps.length ? `${word}: ${steps.at(-1).label}` : word;
    button.title = button.textContent;
  }
  try {
    sessionStorage.setItem(KEY, JSON.stringify({ done: done.slice(-MOST_STEPS), undone }));
  } catch {
    sessionStorage.removeItem(KEY); // too large to outlive a reload
  }
}

function report(heading, step, reply) {
  const links = [["dropped", reply.dropped], ["kept", reply.kept]].filter(([, ids]) => ids?.length).map(([word, ids]) => {
    const title = `${number(ids.length)} more ${word}`;
    return make("button", { className: "link", textContent: title, onclick: () => go({ view: "picked" }, { ids, title }) });
  });
  tell(`${heading}: ${step.label}. ${heading === "Undone" ? "" : step.note ?? ""}`, ...links);
  remember();
}

// A step has a label, a request, and the request that takes it back. For marks, the server's reply supplies that.
export function perform(step) {
  return save({
    ...step,
    request: () => step.request,
    done(reply) {
      done.push({ ...step, inverse: step.inverse ?? ["undo", { action: reply.action }] });
      undone.length = 0;
      report("Saved", step, reply);
    },
  });
}

// The step is looked up only when its turn comes, so that an undo follows the mark that it is meant for.
export function undo() {
  save({
    label: "undo",
    request: () => done.at(-1)?.inverse,
    done(reply) {
      if (!reply) return tell("There is nothing of this tab's to undo.");
      undone.push(done.pop());
      report("Undone", undone.at(-1), reply);
      emit("undone", undone.at(-1));
    },
  });
}

export function redo() {
  save({
    label: "redo",
    request: () => undone.at(-1)?.request,
    done(reply) {
      if (!reply) return tell("There is nothing to redo.");
      const step = undone.pop();
      done.push(reply.action ? { ...step, inverse: ["undo", { action: reply.action }] } : step);
      report("Redone", step, reply);
    },
  });
}

$("#undo").addEventListener("click", undo);
$("#redo").addEventListener("click", redo);
remember();
