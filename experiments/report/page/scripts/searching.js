// The search box: keep the studies and claims that have every word, and count them.
import { counted } from "./basics.js";

/** A study is searched by all that its view says of it, and by the words of its entry in the list. */
function textOf(item) {
  const study = (item.querySelector("[data-study]") ?? item).dataset.study;
  const view = document.getElementById(`study:${study}`)?.content.cloneNode(true);
  for (const general of view?.querySelectorAll(".general, .export, button") ?? []) general.remove();
  return [item.dataset.words, item.textContent, view?.textContent].join(" ").toLowerCase();
}

export function applySearch() {
  const words = document.getElementById("search").value.toLowerCase().match(/\S+/g) ?? [];
  for (const item of document.querySelectorAll("[data-words]")) {
    const text = words.length ? textOf(item) : "";
    item.hidden = !words.every((word) => text.includes(word));
  }
  const found = (items) => document.querySelectorAll(`${items}[data-words]:not([hidden])`).length;
  const count = `Found ${counted(found("nav li"), "study", "studies")} and ${counted(found(".matrix tr"), "claim")}.`;
  document.getElementById("found").textContent = words.length ? count : "";
  document.body.classList.toggle("searching", words.length > 0);
}
