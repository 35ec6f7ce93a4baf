// The explorer's view: a table of all runs, to filter, sort and select from. All that the reader chose is in the URL.
import { counted, element, offer, remember, state, tableOf, toggled } from "./basics.js";
import { showComparison } from "./comparing.js";
import { sources, written } from "./exporting.js";
import { filtered, offersFor } from "./filters.js";
import { distinct, loadRuns, shownValue, sorted, textOf } from "./runs.js";

const USUAL = ["label", "seed", "dev", "last", "alignment", "uniformity", "study", "model", "dev_set"];
const DIGITS = { alignment: 3, uniformity: 3, seconds: 0, step: 0 };
const ROWS_AT_ONCE = 100, MOST_SELECTED = 120;

export async function showExplorer(view) {
  let all = await loadRuns(), passing = [], limit = ROWS_AT_ONCE;
  const compare = await showComparison(view); // only now, or the rows would wait for the charts' library
  const part = (id) => view.querySelector(`#${id}`), filter = part("filter");
  const columns = () => [...USUAL, ...state().getAll("column").filter((key) => all.columns.includes(key))];

  function cellText(run, key) {
    const value = shownValue(run, key);
    if (run.collapsed.includes(key)) return "collapsed";
    return typeof value === "number" && all.scores.includes(key) ? value.toFixed(DIGITS[key] ?? 2) : textOf(value);
  }

  function heading(key) {
    const button = element("button", { "data-key": key }, key);
    button.addEventListener("click", () => {
      change({ sort: state().get("sort") === `-${key}` ? key : `-${key}` });
      [...part("runs").querySelectorAll("th button")].find((one) => one.dataset.key === key).focus();
    });
    return button;
  }

  function checkbox(run, isSelected) {
    const { study, label, seed } = run.values;
    const box = element("input", { type: "checkbox", "aria-label": `Select ${study}: ${label}, seed ${seed}` });
    box.checked = isSelected;
    box.addEventListener("change", () => {
      remember({ run: toggled(state().getAll("run"), run.id) });
      compareSelected();
    });
    return box;
  }

  function applyFilter() {
    const shown = columns();
    const wordsOf = (run) =>
      [run.values.arm, run.values.cell, run.devSet, ...shown.map((key) => cellText(run, key))].join("\n");
    try {
      passing = filtered(all.runs, all.columns, filter.value, wordsOf);
      part("count").textContent = `${passing.length} of ${counted(all.runs.length, "run")}.`;
    } catch (error) {
      passing = [];
      part("count").textContent = error.message;
    }
    part("select-all").disabled = passing.length > MOST_SELECTED;
    part("select-all").textContent = `Select these${
      passing.length > MOST_SELECTED ? ` (at most ${MOST_SELECTED})` : ""
    }`;
  }

  function listOffers() {
    const keys = distinct(["study", "dev", ...all.runs.flatMap((run) => run.varied), ...all.columns]);
    const known = keys.filter((key) => all.columns.includes(key));
    const buttons = offersFor(all.runs, known, filter.value).map(({ label, text }) =>
      element("button", { value: text }, label)
    );
    part("offers").replaceChildren(...buttons);
  }

  function listRuns() {
    const sort = state().get("sort") ?? "", key = sort.replace(/^-/, ""), shown = columns();
    if (shown.includes(key)) passing = sorted(passing, key, sort !== key);
    const selected = state().getAll("run");
    const isNumber = shown.map((column) => all.runs.some((run) => typeof run.values[column] === "number"));
    const rowOf = (run) => [checkbox(run, selected.includes(run.id)), ...shown.map((column) => cellText(run, column))];
    const table = tableOf(["select", ...shown.map(heading)], passing.slice(0, limit).map(rowOf), [false, ...isNumber]);
    if (shown.includes(key)) {
      table.rows[0].cells[1 + shown.indexOf(key)].ariaSort = sort === key ? "ascending" : "descending";
    }
    part("runs").replaceChildren(table);
    part("more").hidden = passing.length <= limit;
  }

  function compareSelected() {
    const ids = new Set(state().getAll("run"));
    compare({ ...all, passing, selected: all.runs.filter((run) => ids.has(run.id)) });
  }

  function show() {
    const text = state().get("filter") ?? "";
    if (filter.value !== text) filter.value = text;
    offer(part("column"), ["", ...all.columns.filter((key) => !USUAL.includes(key)).sort()]);
    applyFilter();
    listOffers();
    listRuns();
    compareSelected();
  }

  function change(choices) {
    remember(choices);
    show();
  }

  const on = (id, event, act) => part(id).addEventListener(event, act);
  on("filter", "input", () => change({ filter: filter.value }));
  on("offers", "click", ({ target }) => {
    if (!target.matches("button")) return;
    change({ filter: target.value });
    filter.focus();
  });
  on("column", "change", ({ target }) => change({ column: toggled(state().getAll("column"), target.value) }));
  on(
    "select-all",
    "click",
    () => change({ run: distinct([...state().getAll("run"), ...passing.map(({ id }) => id)]) }),
  );
  on("select-none", "click", () => change({ run: [] }));
  on("more", "click", () => {
    limit += ROWS_AT_ONCE;
    listRuns();
  });
  sources.set(part("runs").parentElement, (format) => {
    const shown = columns();
    const rows = passing.map((run) => shown.map((key) => textOf(shownValue(run, key) ?? undefined)));
    return written(format, [shown, ...rows]);
  });
  show();
  return async function refresh() {
    all = await loadRuns();
    show();
  };
}
