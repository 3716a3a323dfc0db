// The view of the crawl's clusters.
import { latestOnly } from "./api.js";
import { $, counted, fromTemplate, make, number } from "./dom.js";
import { address, place } from "./place.js";

export const section = $("#kinds");
export const actions = {};
const fetchKinds = latestOnly();

export async function show() {
  const { category = "" } = place(), reply = await fetchKinds("kinds", { category });
  if (!reply) return;
  $(".columns", section).replaceChildren(...reply.kinds.map(({ name, count, kept, sample }) => {
    const panel = fromTemplate("kind");
    panel.href = address({ view: "all", kind: name, category });
    $("h3", panel).textContent = name;
    $("p", panel).textContent = `${counted(count, "picture")}: ${number(kept)} kept, ${number(count - kept)} dropped`;
    $("meter", panel).value = kept / count;
    $(".grid", panel).append(...sample.map((sha256) => make("img", { loading: "lazy", alt: "", src: `/pictures/small/${sha256}` })));
    return panel;
  }));
}

export const refresh = show;
