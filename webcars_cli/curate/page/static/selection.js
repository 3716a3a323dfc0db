// The cards that are chosen, to be marked together. They may include cards that have not been drawn yet.
import { $, counted } from "./dom.js";

export class Selection {
  #shown; #order = []; #chosen = new Set(); #anchor = null; #end = null;

  constructor(shown) {
    this.#shown = shown;
  }

  get size() { return this.#chosen.size; }
  has(id) { return this.#chosen.has(id); }
  ids() { return this.#order.filter((id) => this.has(id)); }

  reset(order) {
    this.#order = order;
    this.choose([]);
  }

  choose(ids) {
    this.#chosen = new Set(ids);
    this.#anchor = this.#end = null;
    this.paint();
  }

  toggle(id) {
    if (!this.#chosen.delete(id)) this.#chosen.add(id);
    this.paint();
  }

  // A range keeps its first end while its other end moves.
  extend(from, to) {
    const anchor = from === this.#end ? this.#anchor : from;
    const [first, last] = [anchor, to].map((id) => this.#order.indexOf(id)).sort((a, b) => a - b);
    this.choose(this.#order.slice(first, last + 1));
    [this.#anchor, this.#end] = [anchor, to];
  }

  paint() {
    this.#shown.forEach(({ element }, id) => element.classList.toggle("chosen", this.has(id)));
    $("#chosen").hidden = !this.size;
    $("#chosen strong").textContent = `${counted(this.size, "picture")} chosen`;
  }
}
