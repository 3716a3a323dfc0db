// Drawing a card, and marking cards.
import { $, counted, fromTemplate, isAudit, tell } from "./dom.js";
import { perform } from "./history.js";

const BADGES = isAudit ? { good: "Good", bad: "Bad", unsure: "Unsure" } : { good: "Kept", bad: "Dropped", unsure: "Unsure" };
const VERBS = { ...(isAudit ? { good: "good:", bad: "bad:" } : { good: "keep", bad: "drop" }), unsure: "unsure of", clear: "clear" };

const wasMoved = (card) => !isAudit && card.category !== card.offered_for;

export function opinion(card) {
  if (isAudit) return "";
  const why = card.reason === "in-test-set" ? "leak" : card.suggested ? `${card.suggested}?` : card.phrase ? `“${card.phrase}”` : card.reason;
  const fate = card.kept ? "kept" : card.reason === "rejected" ? "dropped by you" : `dropped: ${why}`;
  const standing = wasMoved(card) ? `from ${card.offered_for}` : card.score.toFixed(2);
  return [standing, fate, card.flaws !== card.reason && card.flaws, card.split !== "train" && card.split].filter(Boolean).join(" · ");
}

export function draw(card, element = fromTemplate("card")) {
  Object.assign(element.dataset, { id: card.id, mark: card.mark ?? "" });
  const picture = $("img", element), address = `/pictures/small/${card.sha256}`;
  if (picture.getAttribute("src") !== address) picture.src = address;
  $(".badge", element).textContent = card.mark === "good" && wasMoved(card) ? "Moved" : BADGES[card.mark] ?? "";
  $(".name", element).textContent = picture.alt = card.category;
  $(".opinion", element).textContent = opinion(card);
  element.classList.toggle("kept", card.kept === true);
  element.classList.toggle("dropped", card.kept === false);
  element.classList.toggle("copy", Boolean(card.is_copy));
  element.removeAttribute("aria-busy");
  return element;
}

// `first` is the first of the cards, to name them by. Returns false if they cannot be marked now.
export function mark(ids, first, verdict, to = null) {
  if (first?.is_copy) {
    tell("These are out whatever they show. A mark would fall on the pictures that they copy.");
    return false;
  }
  const what = ids.length === 1 && first ? `a picture of ${first.category}` : counted(ids.length, "picture");
  const label = to ? `move ${what} to ${to}` : `${VERBS[verdict]} ${what}`;
  return perform({ label, ids, sha256: first?.sha256, request: ["marks", { ids, verdict, to }] });
}
