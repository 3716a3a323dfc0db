// Small helpers that every module uses.
export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const isAudit = "audit" in document.body.dataset;
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const fromTemplate = (id) => $(`template#${id}`).content.firstElementChild.cloneNode(true);

// Modules tell each other of changes by events, so that none needs to import a view.
export const emit = (name, detail) => dispatchEvent(new CustomEvent(`webcars-${name}`, { detail }));
export const on = (name, handle) => addEventListener(`webcars-${name}`, (event) => handle(event.detail));

export function tell(...parts) {
  $("#news").replaceChildren(...parts);
}

export function complain(error) {
  $("#problem").textContent = error?.message ?? "";
  $("#problem").hidden = !error;
}
