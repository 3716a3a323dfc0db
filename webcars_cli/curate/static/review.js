const $ = (selector, within = document) => within.querySelector(selector);
const isAudit = "audit" in document.body.dataset;
const grid = $("#cards"), mover = $("#mover"), viewer = $("#viewer");
const asked = new URLSearchParams(location.search);
const view = asked.get("view") ?? "doubtful", category = asked.get("category") ?? "";
const categories = [...$("#category").options].slice(1).map((option) => option.value);
const shown = new Map(); // by id: the element, and the card as last saved
let current = null, next = [-1, 0], isLoading = false, unsaved = 0;
let inTurn = Promise.resolve();

async function call(path, body) {
  const headers = { "X-Webcars": document.body.dataset.signature, "Content-Type": "application/json" };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("webcars is not answering. Start webcars review again.");
  });
  const reply = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(reply.error);
  $("#count").textContent = `${reply.marks.toLocaleString()} marked`;
  return reply;
}

function complain(message) {
  $("#problem").textContent = message;
  $("#problem").hidden = !message;
}

function draw(card, place = "append") {
  if (!shown.has(card.id)) {
    const element = $("#card").content.firstElementChild.cloneNode(true);
    element.dataset.id = card.id;
    $("img", element).src = `/pictures/small/${card.sha256}`;
    grid[place](element);
    shown.set(card.id, { element });
  }
  const { element } = Object.assign(shown.get(card.id), { card });
  const wasMoved = !isAudit && card.category !== card.offered_for;
  const words = isAudit ? { good: "Good", bad: "Bad", unsure: "Unsure" } : { good: wasMoved ? "Moved" : "Kept", bad: "Dropped" };
  element.dataset.mark = card.mark ?? "";
  $(".badge", element).textContent = words[card.mark] ?? "";
  $(".name", element).textContent = $("img", element).alt = card.category;
  if (!isAudit) {
    const fate = card.mark ? "your mark" : card.belongs ? "kept" : `dropped: ${card.suggested ? `${card.suggested}?` : card.reason}`;
    $(".opinion", element).textContent = wasMoved ? `from ${card.offered_for}` : `${card.score.toFixed(2)} · ${fate}`;
    element.classList.toggle("kept", Boolean(card.belongs));
    element.classList.toggle("dropped", !card.belongs);
  }
  return element;
}

function choose(element) {
  if (!element) return;
  current?.classList.remove("current");
  current = element;
  current.classList.add("current");
  if (viewer.open) enlarge();
  else current.focus({ preventScroll: true });
  current.scrollIntoView({ block: "nearest" });
}

const currentCard = () => shown.get(Number(current.dataset.id)).card;

async function loadMore() {
  if (isLoading || !next || $("#end").getBoundingClientRect().top > 2 * innerHeight) return;
  isLoading = true;
  try {
    const reply = await call(`cards?${new URLSearchParams({ view, category, place: next[0], after: next[1] })}`);
    reply.cards.forEach((card) => draw(card));
    next = reply.next;
    if (!next) $("#end").textContent = shown.size ? "That is all." : "There is nothing here.";
    if (!current) choose(grid.firstElementChild);
    setTimeout(loadMore);
  } catch (error) {
    complain(error.message);
  } finally {
    isLoading = false;
  }
}

// Requests go one at a time, so that an undo follows the mark that it is meant for.
function save(path, body, done) {
  unsaved += 1;
  inTurn = inTurn
    .then(() => call(path, body))
    .then((reply) => { complain(""); done(reply.cards); })
    .catch((error) => complain(`Not saved. ${error.message}`))
    .finally(() => { unsaved -= 1; });
  return inTurn;
}

function mark(verdict, to = null) {
  const element = current;
  element.setAttribute("aria-busy", "true");
  save("marks", { id: currentCard().id, verdict, to }, (cards) => cards.forEach((card) => draw(card)))
    .then(() => element.removeAttribute("aria-busy"));
  choose(element.nextElementSibling);
}

function undo() {
  save("undo", {}, (cards) => choose(cards.map((card) => draw(card, "prepend"))[0]));
}

function listCategories() {
  const typed = $("input", mover).value.trim().toLowerCase(), { suggested } = currentCard();
  const closeness = (name) => (name.toLowerCase() === typed ? 2 : Number(name === suggested));
  const names = categories.filter((name) => name.toLowerCase().includes(typed)).sort((a, b) => closeness(b) - closeness(a));
  $("select", mover).replaceChildren(...names.map((name, place) => new Option(name, name, false, place === 0)));
}

function move() {
  $("input", mover).value = mover.returnValue = "";
  listCategories();
  mover.showModal();
}

function enlarge() {
  $("img", viewer).src = `/pictures/large/${currentCard().sha256}`;
  if (!viewer.open) viewer.showModal();
}

function step(places) {
  choose(grid.children[[...grid.children].indexOf(current) + places]);
}

const columns = () => getComputedStyle(grid).gridTemplateColumns.split(" ").length;
const actions = { good: () => mark("good"), bad: () => mark("bad"), unsure: () => mark("unsure"), move };
const keys = {
  k: actions.good, d: actions.bad, ...(isAudit ? { s: actions.unsure } : { m: move }),
  arrowleft: () => step(-1), arrowright: () => step(1), arrowup: () => step(-columns()), arrowdown: () => step(columns()),
  " ": () => (viewer.open ? viewer.close() : enlarge()),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (mover.open || event.target.matches("header select") || (key === " " && event.target.matches("button"))) return;
  const action = key === "z" || (key === "u" && !hasModifier) ? undo : current && !hasModifier && keys[key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) action(); // a key held down must not mark a whole page
});
grid.addEventListener("click", (event) => {
  const card = event.target.closest(".card"), wasCurrent = card === current;
  choose(card);
  if (event.target.dataset.action) actions[event.target.dataset.action]();
  else if (wasCurrent && event.target.matches("img")) enlarge();
});
mover.addEventListener("input", (event) => event.target.matches("input") && listCategories());
mover.addEventListener("keydown", (event) => {
  const list = $("select", mover), places = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (places && event.target !== list) list.selectedIndex = Math.min(Math.max(list.selectedIndex + places, 0), list.length - 1);
  if (event.key === "Enter" && event.target === list) $("button", mover).click();
});
mover.addEventListener("submit", (event) => {
  const to = $("select", mover).value;
  mover.close();
  if (event.submitter.value && to) mark("good", to);
});
viewer.addEventListener("click", () => viewer.close());
$("#undo").addEventListener("click", undo);
$("#category").value = category;
$("#category").addEventListener("change", (event) => { location.search = new URLSearchParams({ view, category: event.target.value }); });
for (const link of document.querySelectorAll("nav a")) {
  link.href = `?${new URLSearchParams({ view: link.dataset.view, category })}`;
  if (link.dataset.view === view) link.setAttribute("aria-current", "page");
}
addEventListener("scroll", loadMore, { passive: true });
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
loadMore();
