// What all views share: the state in the URL, the packed data, and the making of elements.
import { withLastingNames, withPlainNames } from "./links.js";

/** Return all that is selected, as URLSearchParams. A bare "#dropout" is that study. */
export function state() {
  const hash = location.hash.slice(1);
  return withPlainNames(new URLSearchParams(hash && !hash.includes("=") ? `study=${hash}` : hash));
}

/** Change some keys, with no new entry in the history. A value may be a list, and an empty one removes its key. */
export function remember(changes) {
  const next = state();
  for (const [key, value] of Object.entries(changes)) {
    next.delete(key);
    for (const one of [value].flat()) if (one) next.append(key, one);
  }
  history.replaceState(null, "", `#${withLastingNames(next)}`);
}

/** Resolves once the browser has read the whole page. This script runs before that. */
export const wholePage = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

/** Read what packed.py's `pack` wrote. */
export function unpackText(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i); // Uint8Array.from is many times slower
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const unpacked = new WeakMap();

/** Read the compressed JSON in the element of that id. The result is the same object until an update changes it. */
export async function unpack(id) {
  await wholePage;
  const holder = document.getElementById(id);
  if (!unpacked.has(holder)) unpacked.set(holder, unpackText(holder.textContent));
  return unpacked.get(holder);
}

/** Make an element. A child that is a string stays text. */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Make a table. Cells are strings or elements. `isNumber` says which columns are set to the right. */
export function tableOf(header, rows, isNumber = []) {
  const cell = (tag) => (content, i) => element(tag, isNumber[i] ? { class: "n" } : {}, content);
  const body = element("tbody", {});
  for (const row of rows) body.append(element("tr", {}, ...row.map(cell("td"))));
  return element("table", {}, element("thead", {}, element("tr", {}, ...header.map(cell("th")))), body);
}

/** Give a <select> these options, and choose one, by default the first. If it has them already, it can stay open. */
export function offer(select, texts, chosen) {
  if ([...select.options].map(({ value }) => value).join("\n") !== texts.join("\n")) {
    select.replaceChildren(...texts.map((text) => new Option(text, text)));
  }
  select.value = texts.includes(chosen) ? chosen : texts[0];
}

/** Return the list without the item if it has it, and otherwise with it. */
export function toggled(list, item) {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}

export function counted(count, one, several = `${one}s`) {
  return `${count} ${count === 1 ? one : several}`;
}

export function say(text) {
  const box = document.getElementById("said");
  box.textContent = text;
  setTimeout(() => box.textContent === text && (box.textContent = ""), 4000);
}
