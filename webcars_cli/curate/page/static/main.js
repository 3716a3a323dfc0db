// Shows the view that the address names, and hands it the keys and buttons.
import * as cut from "./cut.js";
import { mover, viewer } from "./dialogs.js";
import { $, complain, on } from "./dom.js";
import { showCounts, showPlace } from "./filters.js";
import * as grid from "./grid.js";
import { redo, undo } from "./history.js";
import * as kinds from "./kinds.js";
import { place } from "./place.js";
import * as questions from "./questions.js";
import { isSaving } from "./saving.js";
import { keepFollowing } from "./summary.js";

const VIEWS = new Map(Object.entries({ questions, kinds, cut }));
const KEYS = {
  k: "good", d: "bad", s: "unsure", c: "clear", m: "move", l: "like", a: "all", t: "above", x: "toggle", escape: "none",
  arrowleft: "left", arrowright: "right", arrowup: "up", arrowdown: "down", " ": "enlarge",
};
let view = null;

async function show(how) {
  viewer.close();
  view = VIEWS.get(place().view) ?? grid;
  for (const other of [...VIEWS.values(), grid]) other.section.hidden = other !== view;
  if (view !== grid) grid.hide();
  showPlace(view === grid);
  complain(null);
  await view.show(how).catch(complain);
  await showCounts().catch(complain);
}

function actionFor(event) {
  const key = event.key.toLowerCase(), { target } = event;
  if (mover.open || target.matches("select, input:not([type=range])") || event.altKey) return null;
  if (event.ctrlKey || event.metaKey) return key === "y" || (key === "z" && event.shiftKey) ? redo : key === "z" ? undo : null;
  if (viewer.open && (key === " " || key === "escape")) return () => viewer.close();
  if (key === " " && target.matches("button")) return null;
  return { u: undo, z: undo, r: redo, "/": () => $("#search input")?.select() }[key] ?? view.actions[KEYS[key]];
}

addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(event); // a key held down must not mark a whole page
});
addEventListener("click", (event) => {
  if (event.detail < 2) view.actions[event.target.dataset?.action]?.(event); // a double click is one mark
});
on("place", () => { scrollTo(0, 0); show(); });
on("recut", () => show({ isRecut: true }));
on("marks", () => view.refresh().then(() => view === grid && showCounts()).catch(complain));
show().then(() => keepFollowing(isSaving));
