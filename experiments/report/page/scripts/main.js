// Show the view that the URL names, and update it in place under `simcse report --watch`.
//
// A view is a <template> and a function, such as `showStudy`, that brings a copy of it to life. That function returns
// the view's `refresh`. An update replaces the packed data, patches the view's HTML, and then calls `refresh`, which
// should `unpack` its data again and redraw what it made from them. It should leave the reader's controls alone.
import { element, remember, state, wholePage } from "./basics.js";
import { showExplorer } from "./explorer.js";
import { exportBy } from "./exporting.js";
import { keepingFocus, patchable } from "./patching.js";
import { applySearch } from "./searching.js";
import { showStudy } from "./study.js";
import { watch } from "./watching.js";

const search = document.getElementById("search"), studyList = document.getElementById("studies");
const fixedParts = ["nav", "#overview"].map((selector) => [selector, patchable(document.querySelector(selector))]);
const isPhone = () => matchMedia("(max-width: 48rem)").matches;

function markCurrentLink(study, name) {
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = (study ? link.dataset.study === study : link.hash === `#view=${name}`) ? "page" : null;
  }
}

/** Show the view. Returns a function that brings it up to date. */
async function route() {
  const study = state().get("study"), name = study ? `study:${study}` : state().get("view") ?? "overview";
  const view = element("div", { id: "view" }), patchView = patchable(view);
  document.getElementById("view").replaceWith(view);
  document.getElementById("overview").hidden = name !== "overview";
  studyList.open = !isPhone();
  if (location.hash) remember({ search: search.value }); // which also gives a study its lasting name
  markCurrentLink(study, name);
  if (name === "overview") return () => {};
  await wholePage;
  const template = () => document.querySelector(`template#${CSS.escape(name)}`);
  const routeAgain = () => updateView = route();
  if (!template()) {
    view.append(element("h1", {}, `This report has no ${study ? `study ${study}` : name}`));
    return routeAgain;
  }
  patchView(template().content);
  const refresh = await (study ? showStudy(view, study) : showExplorer(view));
  return () => {
    if (!template() || state().get("study") !== study) return routeAgain(); // its name may have passed on
    markCurrentLink(study, name);
    patchView(template().content);
    return refresh();
  };
}

/** Take in a newer version of the whole page, as a Document. */
function update(newer) {
  const stored = "body > template, body > script[type='text/plain']";
  for (const old of document.querySelectorAll(stored)) if (!newer.getElementById(old.id)) old.remove();
  for (const fresh of newer.querySelectorAll(stored)) {
    const old = document.getElementById(fresh.id);
    if (!old) document.body.append(fresh);
    else if (old.innerHTML !== fresh.innerHTML) old.replaceWith(fresh);
  }
  return keepingFocus(async () => {
    for (const [selector, patchPart] of fixedParts) patchPart(newer.querySelector(selector));
    await (await updateView)();
    applySearch();
  });
}

search.value = state().get("search") ?? "";
search.addEventListener("input", () => {
  remember({ search: search.value });
  studyList.open = true;
  applySearch();
});
document.addEventListener("click", ({ target }) => target.dataset?.act && exportBy(target));
document.getElementById("skip").addEventListener("click", (event) => {
  event.preventDefault(); // since the address holds the view
  document.querySelector("main").focus();
});
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  updateView = route();
});
applySearch();
wholePage.then(applySearch); // now with the text of the studies
let updateView = route();
watch(update);
