// Changes go to the server one at a time, in order. One that fails stops the rest until the user deals with it.
import { post } from "./api.js";
import { $, emit, on, tell } from "./dom.js";
import { refreshSummary } from "./summary.js";

const banner = $("#unsaved"), waiting = [];
let failure = null, isSending = false;

export const isSaving = () => waiting.length > 0;

// A change has a label, `request()` for its path and body, `done(reply)`, and maybe its cards' ids and a picture.
export function save(change) {
  if (failure) {
    banner.scrollIntoView({ block: "nearest" });
    banner.animate({ opacity: [0.2, 1] }, 400);
    return false;
  }
  waiting.push(change);
  send();
  return true;
}

async function send() {
  if (isSending) return;
  isSending = true;
  failure = null;
  while (waiting.length && !failure) {
    const request = waiting[0].request();
    try {
      const reply = request && (await post(...request));
      waiting.shift().done(reply);
    } catch (error) {
      // A refused cut or phrase loses no marks, and trying again would not help.
      if (waiting[0].ids || error.isOffline) failure = error;
      else tell(`Not done: ${waiting.shift().label}. ${error.message}`);
    }
    show();
  }
  isSending = false;
  if (failure) return;
  emit("marks");
  refreshSummary().catch(() => {});
}

function show() {
  banner.hidden = !failure;
  emit("unsaved", new Set(failure ? waiting.flatMap((change) => change.ids ?? []) : []));
  if (!failure) return;
  const [{ sha256 }] = waiting;
  $("p", banner).textContent = `Not saved: ${waiting.map((change) => change.label).join("; ")}. ${failure.message}`;
  Object.assign($("img", banner), { hidden: !sha256 }, sha256 && { src: `/pictures/small/${sha256}` });
}

banner.addEventListener("click", ({ target }) => {
  if (target.dataset.unsaved === "discard" && !isSending) waiting.length = 0;
  if (target.dataset.unsaved) send().then(show);
});
on("online", () => failure?.isOffline && send());
addEventListener("beforeunload", (event) => isSaving() && event.preventDefault());
