// Where the user is: the view and its filters. The address holds it, so Back and reloading work.
import { emit, isAudit } from "./dom.js";

export const place = () => ({ view: isAudit ? "all" : "questions", ...Object.fromEntries(new URLSearchParams(location.search)) });
export const address = (query) => `?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;

// `picked` lists cards to show, such as those that an answer changed. They are too many for an address.
export function go(query, picked = null) {
  history.pushState(picked, "", address(query));
  emit("place");
}

addEventListener("popstate", () => emit("place"));
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(Object.fromEntries(new URLSearchParams(link.search)));
});
