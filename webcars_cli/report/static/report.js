// Sorting the table, and enlarging pictures. It is no module, since browsers refuse those from a folder.
const viewer = document.querySelector("#viewer"), pictures = [...document.querySelectorAll("main figure img")];
let enlarged = -1;

function enlarge(place) {
  const picture = pictures[place];
  if (!picture) return;
  enlarged = place;
  viewer.querySelector("img").src = picture.src;
  viewer.querySelector("p").textContent = `${picture.alt} · ${picture.closest("figure").textContent.trim()}`;
  if (!viewer.open) viewer.showModal();
}

pictures.forEach((picture, place) => {
  picture.tabIndex = 0;
  picture.addEventListener("click", () => enlarge(place));
  picture.addEventListener("keydown", (event) => event.key === "Enter" && enlarge(place));
});
viewer.addEventListener("click", () => viewer.close());
viewer.addEventListener("keydown", ({ key }) => {
  const places = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (places) enlarge(enlarged + places);
});

const headings = [...document.querySelectorAll("thead th")], words = new Intl.Collator(undefined, { numeric: true });
headings.forEach((heading, column) => heading.querySelector("button")?.addEventListener("click", () => {
  const body = heading.closest("table").tBodies[0], sign = heading.ariaSort === "ascending" ? -1 : 1;
  const compare = (a, b) => ("value" in a.dataset ? a.dataset.value - b.dataset.value : words.compare(a.textContent, b.textContent));
  body.append(...[...body.rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column])));
  headings.forEach((other) => { other.ariaSort = null; });
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}));
