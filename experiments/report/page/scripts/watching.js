// Under `simcse report --watch`, follow the two scripts that report/watch.py keeps beside the page.
import { element, state, wholePage } from "./basics.js";
import { showChart } from "./charts.js";
import { patchable } from "./patching.js";

const SECONDS_BETWEEN_LOOKS = 2, SECONDS_UNTIL_STALE = 15;
const LOGARITHMIC = ["loss", "grad_norm"];

const progress = document.getElementById("progress"), patchProgress = patchable(progress);
const warning = document.getElementById("silence"), lag = document.getElementById("lag"), title = document.title;
const charts = new WeakMap(); // by figure: its `spec` and its `redraw`
const opened = new WeakSet(); // the <details> that the present view has opened or closed
let news = null, heardAt = null; // the latter by this machine's clock, which may differ from the watcher's

/** Load a script, which calls `onNews` or `onPage`. A page that was opened as a file cannot fetch one. */
function load(file) {
  const script = element("script", { src: `${file}?${Date.now()}` });
  document.head.append(script);
  return new Promise((done) => script.onload = script.onerror = done).then(() => script.remove());
}

function specOf(figure) {
  const panel = figure.closest("[data-study]"), { lines, specs } = news.curves[panel.dataset.study];
  const metric = figure.dataset.chart === "growing-dev" ? "dev" : panel.querySelector("[name=metric]").value;
  const values = lines.flatMap(({ fields, curves }) => {
    const [steps, scores] = curves[metric] ?? [[], []];
    return steps.map((Step, i) => ({ ...fields, Step, Score: scores[i] }));
  });
  const spec = { ...structuredClone(specs[metric]), data: { values } };
  if (LOGARITHMIC.includes(metric) && values.every(({ Score }) => Score > 0)) spec.encoding.y.scale = { type: "log" };
  return spec;
}

function drawCurves() {
  for (const figure of progress.querySelectorAll("figure")) {
    if (charts.has(figure)) Object.assign(charts.get(figure), { spec: specOf(figure) }).redraw();
    else charts.set(figure, { spec: specOf(figure), redraw: showChart(figure, () => charts.get(figure).spec) });
  }
}

/** Open a study's cells in its own view and, while they train, on the overview. After that the reader decides. */
function openCells(isNewView) {
  const names = document.querySelector("nav a[aria-current]")?.dataset.lasting?.split(" ") ?? [];
  const isOverview = !state().has("study") && (state().get("view") ?? "overview") === "overview";
  for (const details of progress.querySelectorAll("[data-study] > details")) {
    if (opened.has(details) && !isNewView) continue;
    details.open = isOverview
      ? Boolean(details.querySelector("figure"))
      : names.includes(details.parentNode.dataset.study);
    if (details.open || !isOverview) opened.add(details);
    else opened.delete(details);
  }
}

function onNews(latest) {
  if (latest.written === news?.written) return;
  heardAt = news ? Date.now() : Math.min(Date.now(), 1000 * latest.written);
  news = latest;
  patchProgress(new DOMParser().parseFromString(`<body>${news.html}`, "text/html").body);
  openCells(false);
  drawCurves();
}

/** Only the watcher can tell whether a cell still runs, so without it the counts are marked as past. */
function showWhetherCurrent() {
  const isStale = !news || news.hasEnded || Date.now() - heardAt > 1000 * SECONDS_UNTIL_STALE;
  const since = news ? ` since ${new Date(1000 * news.written).toLocaleString()}` : "";
  progress.classList.toggle("stale", isStale);
  warning.hidden = !isStale;
  warning.firstElementChild.textContent = `This page has not been watched${since}.`;
  lag.hidden = isStale || !news.tablesOf;
  if (!lag.hidden) lag.firstElementChild.textContent = new Date(1000 * news.tablesOf).toLocaleTimeString();
  document.title = !isStale && news.running ? `(${news.running} running) ${title}` : title;
}

/** `update` is called with each newer version of the page, as a Document. */
export function watch(update) {
  addEventListener("hashchange", () => openCells(true));
  openCells(true);
  let version = document.documentElement.dataset.version, updating;
  if (!version) {
    document.querySelector("#snapshot time").textContent = new Date(document.lastModified).toLocaleString();
    document.getElementById("snapshot").hidden = false;
    return;
  }
  globalThis.onNews = onNews;
  globalThis.onPage = (page) => {
    version = page.version;
    updating = update(new DOMParser().parseFromString(page.html, "text/html"));
  };
  progress.addEventListener("change", drawCurves);

  async function look() {
    setTimeout(() => looking = looking.then(look).catch(console.error), 1000 * SECONDS_BETWEEN_LOOKS);
    await load("news.js");
    showWhetherCurrent();
    if (news && news.version !== version) await load("update.js").then(() => updating);
  }
  let looking = wholePage.then(look).catch(console.error);
}
