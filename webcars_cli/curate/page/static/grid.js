// The views that list cards. The whole list of ids is fixed when it is asked for, so marking never skips a card.
import { latestOnly, post } from "./api.js";
import { draw, mark } from "./cards.js";
import { askWhere, enlarge, viewer } from "./dialogs.js";
import { $, complain, counted, isAudit, on } from "./dom.js";
import { perform } from "./history.js";
import { go, place } from "./place.js";
import { isSaving } from "./saving.js";
import { Selection } from "./selection.js";

export const section = $("#grid");
const PAGE = 48, grid = $("#cards"), fetchIds = latestOnly();
const shown = new Map(); // by id: the element, and the card as last saved
const selection = new Selection(shown);
let ids = [], loaded = 0, loading = null, current = null;

// When the verdicts were made again, no card is current until the user picks one, unless theirs is still in view.
export async function show({ isRecut = false } = {}) {
  const earlier = current;
  const { view, words, like } = place();
  $("#phrase").hidden = !words;
  $("#found").textContent = words ? "Searching… The first search loads a model." : "";
  grid.setAttribute("aria-busy", "true");
  list([]);
  const picked = view === "picked" && (history.state ?? { ids: [] });
  const reply = picked || (await fetchIds("find", place()).catch((error) => { $("#found").textContent = ""; throw error; }));
  if (!reply) return;
  const order = words ? `, the most like “${words}” first` : like ? ", the most alike first" : "";
  $("#found").textContent = picked.title ?? `${counted(reply.ids.length, "picture")}${order}`;
  list(reply.ids);
  await loadMore();
  grid.removeAttribute("aria-busy");
  if (!ids.length) $("#end").textContent = "There is nothing here.";
  const isTyping = document.activeElement.matches(isRecut ? "select, input" : "select, #search input:placeholder-shown");
  goTo(isRecut ? earlier : ids[0], { focus: !isTyping });
}

export function hide() {
  list([]);
}

function list(found) {
  [ids, loaded, loading, current] = [found, 0, null, null];
  shown.clear();
  selection.reset(ids);
  grid.replaceChildren();
  $("#end").textContent = "";
}

function loadMore() {
  if (loaded >= ids.length || (loaded && $("#end").getBoundingClientRect().top > 2 * innerHeight)) return loading;
  const listed = ids;
  loading ??= post("cards", { ids: ids.slice(loaded, loaded + PAGE) }).then(({ cards }) => {
    if (listed !== ids) return;
    for (const card of cards) shown.set(card.id, { card, element: grid.appendChild(draw(card)) });
    [loaded, loading] = [loaded + PAGE, null];
    selection.paint();
    if (loaded >= ids.length) $("#end").textContent = isAudit ? "Reload for more, if there are any." : "That is all.";
    setTimeout(loadMore);
  }, (error) => { loading = null; complain(error); });
  return loading;
}

export async function refresh() {
  if (!shown.size || isSaving()) return;
  const { cards } = await post("cards", { ids: [...shown.keys()] });
  for (const card of isSaving() ? [] : cards) {
    if (shown.has(card.id)) draw(card, Object.assign(shown.get(card.id), { card }).element);
  }
  if (viewer.open && current) enlarge(shown.get(current).card);
}

function goTo(id, { focus = true, scroll = true } = {}) {
  if (!shown.has(id)) return;
  shown.get(current)?.element.classList.remove("current");
  const { element, card } = shown.get((current = id));
  element.classList.add("current");
  if (viewer.open) enlarge(card);
  else if (focus) element.focus({ preventScroll: true });
  if (scroll && (id !== ids[0] || scrollY)) element.scrollIntoView({ block: "nearest" });
}

function step(places, event) {
  const next = grid.children[current ? [...grid.children].indexOf(shown.get(current).element) + places : 0];
  if (!next) return;
  const from = current;
  goTo(Number(next.dataset.id));
  if (event?.shiftKey && !isAudit) selection.extend(from ?? current, current);
}

// A card's own buttons act on that card alone. Keys, and the buttons above, act on what is chosen, if anything is.
const targets = (event) => (selection.size && !event?.target.closest(".card button") ? selection.ids() : current ? [current] : []);

function judge(verdict, chosen, to = null) {
  const { card, element } = shown.get(chosen[0]) ?? {}, isSingle = chosen.length === 1 && element;
  if (!chosen.length) return;
  const isAlready = isSingle && !to && !element.hasAttribute("aria-busy") && (card.mark ?? "clear") === verdict;
  if (!isAlready) {
    if (!mark(chosen, card, verdict, to)) return;
    for (const id of chosen) shown.get(id)?.element.setAttribute("aria-busy", "true");
  }
  if (chosen.every((id) => selection.has(id))) selection.reset(ids);
  if (chosen.length === 1 && chosen[0] === current && verdict !== "clear") step(1);
  else goTo(current);
}

const columns = () => getComputedStyle(grid).gridTemplateColumns.split(" ").length;
const judging = (verdict) => (event) => judge(verdict, targets(event));
export const actions = {
  good: judging("good"), bad: judging("bad"), unsure: judging("unsure"), clear: judging("clear"),
  left: (event) => step(-1, event), right: (event) => step(1, event),
  up: (event) => step(-columns(), event), down: (event) => step(columns(), event),
  enlarge: () => current && enlarge(shown.get(current).card),
  ...(!isAudit && {
    move(event) {
      const chosen = targets(event);
      if (chosen.length) askWhere(chosen.length === 1 ? shown.get(chosen[0])?.card : {}, (to) => judge("good", chosen, to));
    },
    like: () => current && go({ view: "all", like: current }),
    all: () => selection.choose(ids),
    above: () => selection.choose(ids.slice(0, ids.indexOf(current) + 1)),
    toggle: () => current && selection.toggle(current),
    none: () => selection.reset(ids),
  }),
};

let before = null; // the current card as the mouse went down, since that also moves the focus
grid.addEventListener("pointerdown", () => { before = current; });
grid.addEventListener("focusin", ({ target }) => {
  const id = Number(target.closest(".card").dataset.id);
  if (id !== current) goTo(id, { focus: false, scroll: false }); // a scroll between press and release would lose the click
});
grid.addEventListener("click", (event) => {
  const id = Number(event.target.closest(".card")?.dataset.id);
  if (!id || event.detail > 1 && event.target.dataset.action) return;
  goTo(id, { scroll: false });
  if (event.shiftKey && !isAudit) selection.extend(before ?? id, id);
  else if ((event.ctrlKey || event.metaKey) && !isAudit) selection.toggle(id);
  else if (before === id && event.target.matches("img")) actions.enlarge();
});
$("#phrase").addEventListener("click", ({ target: { dataset: { flag } } }) => {
  const phrase = place().words, request = (saved) => ["phrases", { flag, phrase, saved }];
  const note = "It takes effect at the next webcars train.";
  if (flag) perform({ label: `“${phrase}” as ${flag}`, note, request: request(true), inverse: request(false) });
});
viewer.addEventListener("close", () => !section.hidden && goTo(current));
addEventListener("scroll", loadMore, { passive: true });
on("undone", (undone) => !section.hidden && goTo(undone.ids?.[0]));
on("unsaved", (unsaved) => shown.forEach(({ element }, id) => element.classList.toggle("unsaved", unsaved.has(id))));
