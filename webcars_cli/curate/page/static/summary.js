// The workspace's totals, and following it when a command or another tab changes it.
import { get, latestOnly, post } from "./api.js";
import { $, complain, emit, isAudit, number, tell } from "./dom.js";

const POLL = 1500; // ms
const fetchSummary = latestOnly();
export let summary = null;
let pollsBehind = 0;

export async function refreshSummary() {
  const reply = await fetchSummary("summary");
  if (!reply) return;
  const wasRecut = summary && reply.versions.cut !== summary.versions.cut;
  summary = reply;
  const kept = isAudit ? "" : `${number(summary.kept)} kept of ${number(summary.offered)} · `;
  $("#count").textContent = `${kept}${number(summary.marks)} marked`;
  emit("summary");
  if (wasRecut) emit("recut");
}

async function poll(isSaving) {
  const versions = await get("versions");
  emit("online");
  if (isSaving()) return;
  // A rerank often follows a train, and would be refused while the page ran its own. So the page waits a little.
  pollsBehind = versions.behind ? pollsBehind + 1 : 0;
  if (pollsBehind > 2) await post("follow").catch((error) => tell(`There is a new model. ${error.message}`));
  if (summary && versions.cut === summary.versions.cut && versions.marks === summary.versions.marks) return;
  if (summary && versions.cut !== summary.versions.cut) tell("The verdicts were made again, and the page has followed.");
  await refreshSummary();
  emit("marks");
}

export async function keepFollowing(isSaving) {
  await refreshSummary().catch(complain);
  for (;;) {
    await new Promise((resume) => setTimeout(resume, POLL));
    await poll(isSaving).catch(() => {}); // a mark or a view that needs the server says so itself
  }
}
