// Show the view that the URL names.
import { element, remember, state, wholePage } from "./basics.js";
import { showExplorer } from "./explorer.js";
import { exportBy } from "./exporting.js";
import { showStudy } from "./study.js";
import { watch } from "./watching.js";

const search = document.getElementById("search"), studyList = document.getElementById("studies");
const isPhone = () => matchMedia("(max-width: 48rem)").matches;

function applySearch() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const item of document.querySelectorAll("[data-words]")) {
    const text = `${item.dataset.words} ${item.textContent}`.toLowerCase();
    item.hidden = !words.every((word) => text.includes(word));
  }
}

async function route() {
  const study = state().get("study"), name = study ? `study:${study}` : state().get("view") ?? "overview";
  const view = element("div", { id: "view" });
  document.getElementById("view").replaceWith(view);
  document.getElementById("overview").hidden = name !== "overview";
  studyList.open = !isPhone();
  if (search.value) remember({ search: search.value });
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = (study ? link.dataset.study === study : link.hash === `#view=${name}`) ? "page" : null;
  }
  if (name === "overview") return;
  await wholePage;
  const template = document.getElementById(name);
  if (!(template instanceof HTMLTemplateElement)) {
    view.append(element("h1", {}, `This report has no ${study ? `study ${study}` : name}`));
    return;
  }
  view.append(template.content.cloneNode(true));
  await (study ? showStudy(view, study) : showExplorer(view));
}

search.value = state().get("search") ?? "";
search.addEventListener("input", () => {
  remember({ search: search.value });
  studyList.open = true;
  applySearch();
});
document.addEventListener("click", ({ target }) => target.dataset?.act && exportBy(target));
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  route();
});
applySearch();
const scrolled = watch();
route().then(() => scrolled && scrollTo(0, scrolled));
