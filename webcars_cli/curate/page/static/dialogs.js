// Choosing a category to move to, and enlarging a picture.
import { opinion } from "./cards.js";
import { $ } from "./dom.js";
import { summary } from "./summary.js";

export const mover = $("#mover"), viewer = $("#viewer");
const box = $("input", mover), list = $("select", mover);
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
let moving = null;

function listCategories() {
  const typed = plain(box.value), { own, suggested } = moving;
  const closeness = (name) => (plain(name) === typed ? 2 : Number(name === suggested));
  const names = summary.categories.filter((name) => name !== own && plain(name).includes(typed));
  names.sort((a, b) => closeness(b) - closeness(a));
  // Nothing is chosen until the user types or picks, so that Enter alone moves nothing.
  list.replaceChildren(...names.map((name, place) => new Option(name, name, false, place === 0 && typed !== "")));
}

export function askWhere({ category: own, suggested } = {}, move) {
  if (!summary) return;
  moving = { own, suggested, move };
  box.value = "";
  listCategories();
  mover.showModal();
}

export function enlarge(card) {
  $("img", viewer).src = `/pictures/large/${card.sha256}`;
  $("p", viewer).textContent = [card.category, opinion(card)].filter(Boolean).join(" · ");
  if (!viewer.open) viewer.showModal();
}

box.addEventListener("input", listCategories);
mover.addEventListener("keydown", (event) => {
  const places = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (places && event.target !== list) list.selectedIndex = Math.min(Math.max(list.selectedIndex + places, 0), list.length - 1);
  if (event.key === "Enter" && event.target === list) {
    event.preventDefault();
    $("button", mover).click();
  }
});
mover.addEventListener("submit", (event) => {
  if (!event.submitter.value) return;
  event.preventDefault();
  if (!list.value) return;
  mover.close();
  moving.move(list.value);
});
viewer.addEventListener("click", () => viewer.close());
