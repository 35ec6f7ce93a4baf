// A study's plain name can pass to a newer table. So the address has a lasting name, from links.py, wherever the
// scripts and the reader see the plain one.

function tables() {
  const links = [...document.querySelectorAll("nav [data-lasting]")];
  return links.map(({ dataset }) => ({ plain: dataset.study, lasting: dataset.lasting.split(" ") }));
}

/** Copy URLSearchParams, with `rename` applied to every name of a study in them. */
function renamed(params, rename) {
  const changes = new Map([
    ["study", rename],
    ["run", (id) => id.replace(/^[^:]+/, rename)],
    ["filter", (text) => text.replace(/(?<=\bstudy\s*[!=]?=\s*)\S+/g, (names) => names.replace(/[^,"']+/g, rename))],
  ]);
  return new URLSearchParams([...params].map(([key, value]) => [key, changes.get(key)?.(value) ?? value]));
}

export function withPlainNames(params) {
  const all = tables();
  return renamed(params, (name) => all.find(({ lasting }) => lasting.includes(name))?.plain ?? name);
}

export function withLastingNames(params) {
  const all = tables();
  return renamed(params, (name) => all.find(({ plain }) => plain === name)?.lasting[0] ?? name);
}
