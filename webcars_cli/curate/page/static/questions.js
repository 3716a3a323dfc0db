// The first view: one picture at a time, each the one whose answer teaches most.
import { latestOnly, post } from "./api.js";
import { mark } from "./cards.js";
import { askWhere, enlarge, viewer } from "./dialogs.js";
import { $, counted, on } from "./dom.js";
import { go, place } from "./place.js";
import { isSaving } from "./saving.js";
import { summary } from "./summary.js";

export const section = $("#questions");
const picture = $("img", section), fetchQuestion = latestOnly();
let card = null, isAnswered = false, undone = null;

export async function show() {
  const again = undone && (await post("cards", { ids: [undone] }));
  const reply = again?.cards[0] && !again.cards[0].mark ? again : await fetchQuestion("question", { category: place().category ?? "" });
  undone = null;
  if (!reply) return;
  const [next] = reply.cards;
  // The name and the keys change only with the picture, so that no answer goes to one that is not yet on show.
  if (next) {
    picture.src = `/pictures/large/${next.sha256}`;
    await picture.decode().catch(() => {});
  }
  [card, isAnswered] = [next, false];
  if (viewer.open) card ? enlarge(card) : viewer.close();
  section.dataset.id = card?.id ?? "";
  picture.hidden = $(".buttons", section).hidden = !card;
  picture.alt = card?.category ?? "";
  $("h2", section).textContent = card ? `Do you want this under “${card.category}”?` : "Every picture here has your verdict.";
  section.removeAttribute("aria-busy");
}

// A question stays until it has an answer, from this tab or another.
export async function refresh() {
  if (isSaving()) return;
  if (!card || isAnswered || undone || (await post("cards", { ids: [card.id] })).cards[0]?.mark !== null) await show();
}

function answer(verdict, to = null, asked = card) {
  if (!asked || (asked === card && isAnswered && $("#unsaved").hidden)) return;
  if (!mark([asked.id], asked, verdict, to) || asked !== card) return;
  isAnswered = true;
  section.setAttribute("aria-busy", "true");
}

export const actions = {
  good: () => answer("good"),
  bad: () => answer("bad"),
  unsure: () => answer("unsure"),
  move() {
    const asked = card; // the question may change while the dialog is open
    if (asked && !isAnswered) askWhere(asked, (to) => answer("good", to, asked));
  },
  like: () => card && go({ view: "all", like: card.id }),
  enlarge: () => card && enlarge(card),
};

on("undone", (step) => { undone = !section.hidden && step.ids?.length === 1 ? step.ids[0] : null; });
on("summary", () => {
  const { questions_left: left, wrong_left: wrong, is_guess: isGuess } = summary;
  const estimate = wrong == null ? "" : `${isGuess ? "At a guess, " : "About "}${counted(wrong, "verdict")} may still be wrong.`;
  $("#progress").textContent = `${left ? `${counted(left, "question")} to go.` : "Stop when you like, with Ctrl-C in the terminal."} ${estimate}`;
});
