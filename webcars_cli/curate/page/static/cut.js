// The view for moving the cut by eye.
import { latestOnly } from "./api.js";
import { draw } from "./cards.js";
import { enlarge } from "./dialogs.js";
import { $, $$, complain, counted, on, tell } from "./dom.js";
import { perform } from "./history.js";
import { place } from "./place.js";
import { refreshSummary, summary } from "./summary.js";

export const section = $("#cut");
const slider = $("input", section), fetchSides = latestOnly(), cards = new Map();
let threshold = null;

export async function show() {
  if (!summary) await refreshSummary();
  if (!summary) return;
  threshold = summary.threshold;
  slider.value = Math.log(threshold / (1 - threshold)); // in log odds, since most scores lie near 0 or 1
  await refresh();
}

export async function refresh() {
  if (threshold === null) return;
  $("output", section).textContent = `${threshold} (now ${summary.threshold})`;
  $("#use-cut").disabled = threshold === summary.threshold;
  const sides = await fetchSides("cut", { threshold, category: place().category ?? "" });
  if (!sides) return;
  const [above, below] = $$("h3", section), limit = summary.top ? `, of which --top keeps ${summary.top} in each category` : "";
  above.textContent = `Above the cut: ${counted(sides.above.count, "picture")}${limit}. These are the lowest.`;
  below.textContent = `Below the cut: ${counted(sides.below.count, "picture")}. These are the highest.`;
  sides.above.cards.reverse();
  for (const grid of $$(".grid", section)) {
    grid.replaceChildren(...sides[grid.dataset.side].cards.map((card) => draw(cards.set(card.id, card).get(card.id))));
  }
}

function enlargeAt({ target }) {
  const card = cards.get(Number(target.closest(".card")?.dataset.id));
  if (card) enlarge(card);
}

export const actions = { enlarge: enlargeAt };

slider.addEventListener("input", () => {
  threshold = Number((1 / (1 + Math.exp(-slider.value))).toFixed(3));
  refresh().catch(complain);
});
$("#use-cut").addEventListener("click", () => {
  const request = (value) => ["cut", { threshold: value }];
  if (perform({ label: `cut at ${threshold}`, request: request(threshold), inverse: request(summary.threshold) })) tell("Cutting…");
});
section.addEventListener("click", enlargeAt);
on("summary", () => !section.hidden && threshold === null && show().catch(complain));
