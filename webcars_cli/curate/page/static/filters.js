// The tabs, the search box and the menus, which always show what the address says.
import { latestOnly, post } from "./api.js";
import { $, $$, isAudit, number } from "./dom.js";
import { address, go, place } from "./place.js";

const BANDS = 5, form = $("#filters"), search = $("#search"), fetchFacets = latestOnly();

export function showPlace(isGrid) {
  const { view, category, words = "", like, ...rest } = place();
  for (const link of $$("nav a")) {
    const staysFiltered = isGrid && !["questions", "kinds", "cut"].includes(link.dataset.view);
    link.href = address({ ...(staysFiltered && link.dataset.view !== view && place()), view: link.dataset.view, category, issue: "" });
    link.ariaCurrent = link.dataset.view === view ? "page" : null;
  }
  if (isAudit) return;
  search.words.value = words;
  form.hidden = view === "picked";
  for (const menu of $$("select", form)) {
    menu.hidden = (menu.dataset.for === "grid" && !isGrid) || (menu.name === "order" && Boolean(words || like));
    select(menu, { category, ...rest }[menu.name] ?? "");
  }
}

function select(menu, value) {
  if (![...menu.options].some((option) => option.value === value)) menu.add(new Option(value, value));
  menu.value = value;
}

export async function showCounts() {
  const facets = isAudit ? null : await fetchFacets("facets", place());
  for (const [name, rows] of Object.entries(facets ?? {})) {
    const menu = form.elements[name];
    const title = (value) => (name === "band" ? `${(value / BANDS).toFixed(1)} to ${((value + 1) / BANDS).toFixed(1)}` : value);
    menu.replaceChildren(menu.options[0], ...rows.map(([value, count]) => new Option(`${title(value)} (${number(count)})`, value)));
    select(menu, place()[name] ?? "");
    if (name === "split") menu.classList.toggle("unused", menu.length === 1);
  }
}

form.addEventListener("change", ({ target }) => go({ ...place(), [target.name]: target.value }));
search?.addEventListener("focusin", () => post("prepare-search").catch(() => {}));
search?.addEventListener("submit", (event) => {
  event.preventDefault();
  const { view, category } = place();
  go({ view: ["kept", "dropped", "marked"].includes(view) ? view : "all", category, words: search.words.value.trim() });
});
