// The explorer's view: a table of all runs, and a comparison of those that are selected.
import { element, remember, state, tableOf, unpack } from "./basics.js";
import { showChart, withArms } from "./charts.js";
import { sources } from "./exporting.js";
import { curveRows, differingKeys, filtered, grouped, loadRuns, planeRows, sorted, textOf } from "./runs.js";

const USUAL = ["label", "seed", "dev", "last", "alignment", "uniformity", "study", "model", "dev_set"];
const NAMING = ["label", "seed", "study", "model", "dev_set"];
const TITLES = { label: "arm" }; // the others are headed by the keys that a filter takes
const DIGITS = { alignment: 3, uniformity: 3, seconds: 0 };
const FORMATS = { dev: ".2f", alignment: ".3f", uniformity: ".3f" };
const ROWS_AT_ONCE = 100, MOST_SELECTED = 120;

function cellText(run, key) {
  const value = key === "dev_set" ? run.devSet : run.values[key],
    isResult = !(key in run.settings || NAMING.includes(key));
  if (isResult && value === null) return "collapsed";
  return isResult && typeof value === "number" && key !== "step" ? value.toFixed(DIGITS[key] ?? 2) : textOf(value);
}

export async function showExplorer(view) {
  const { charts, styles } = await unpack("explorer-parts");
  let runs = await loadRuns();
  const part = (id) => view.querySelector(`#${id}`);
  const keys = [...new Set(runs.flatMap((run) => Object.keys(run.values)))].sort();
  const selected = new Set(state().getAll("run"));
  const columns = () => [...USUAL, ...state().getAll("column").filter((key) => keys.includes(key))];
  const selectedRuns = () => runs.filter((run) => selected.has(run.id));
  const groups = () => grouped(selectedRuns(), part("by").value);
  let passing = [], limit = ROWS_AT_ONCE;

  function heading(key) {
    const button = element("button", { "data-key": key }, TITLES[key] ?? key);
    button.addEventListener("click", () => {
      remember({ sort: state().get("sort") === `-${key}` ? key : `-${key}` });
      listRuns();
      [...part("runs").querySelectorAll("th button")].find((one) => one.dataset.key === key).focus();
    });
    return button;
  }

  function checkbox(run) {
    const { study, label, seed } = run.values;
    const box = element("input", { type: "checkbox", "aria-label": `Select ${study}: ${label}, seed ${seed}` });
    box.checked = selected.has(run.id);
    box.addEventListener("change", () => {
      selected[box.checked ? "add" : "delete"](run.id);
      compare();
    });
    return box;
  }

  function listRuns() {
    const sort = state().get("sort") ?? "", key = sort.replace(/^-/, ""), shown = columns();
    try {
      passing = filtered(runs, part("filter").value);
      part("count").textContent = `${passing.length} of ${runs.length} runs.`;
    } catch (error) {
      passing = [];
      part("count").textContent = error.message;
    }
    if (key) passing = sorted(passing, key, sort !== key);
    const isNumber = shown.map((column) => runs.some((run) => typeof run.values[column] === "number"));
    const rows = passing.slice(0, limit).map((run) => [checkbox(run), ...shown.map((column) => cellText(run, column))]);
    const table = tableOf(["select", ...shown.map(heading)], rows, [false, ...isNumber]);
    if (shown.includes(key)) {
      table.rows[0].cells[1 + shown.indexOf(key)].ariaSort = sort === key ? "ascending" : "descending";
    }
    part("runs").replaceChildren(table);
    part("more").hidden = passing.length <= limit;
    part("select-all").disabled = passing.length > MOST_SELECTED;
    part("select-all").textContent = passing.length > MOST_SELECTED
      ? `Select these (at most ${MOST_SELECTED})`
      : "Select these";
  }

  /** Arms keep the colours of their studies' charts, unless two would then look alike. */
  function chartOf(template, rows) {
    const own = [...groups()].map(([name, [first]]) => [name, first.style]);
    const areDistinct = new Set(own.map(([, style]) => style?.colour)).size === own.length &&
      own.every(([, style]) => style);
    const arms = areDistinct ? own : own.map(([name], i) => [name, styles[i % styles.length]]);
    return withArms({ ...template, data: { values: rows } }, arms);
  }

  function curves() {
    const { value, text } = part("metric").selectedOptions[0];
    const template = JSON.stringify(charts.curves).replaceAll("$metric", text).replaceAll(
      "$format",
      FORMATS[value] ?? ".4~g",
    );
    return chartOf(JSON.parse(template), curveRows(groups(), value));
  }

  const redraws = [
    showChart(view.querySelector("[data-chart=curves]"), curves),
    showChart(view.querySelector("[data-chart=plane]"), () => chartOf(charts.plane, planeRows(groups()))),
  ];

  function compare() {
    const chosen = selectedRuns(), devSets = [...new Set(chosen.map((run) => run.devSet))];
    remember({ run: [...selected], metric: part("metric").value, by: part("by").value });
    part("comparison").hidden = !chosen.length;
    part("selection").className = devSets.length > 1 ? "warning" : "note";
    part("selection").textContent = `${chosen.length} selected.` +
      (devSets.length > 1
        ? ` They were scored on different sets (${devSets.join(", ")}), so their scores do not compare.`
        : "");
    const differing = differingKeys(chosen);
    const arms = [...grouped(chosen, "arm")].map((
      [name, [run]],
    ) => [name, ...differing.map((key) => textOf(run.settings[key]))]);
    part("differences").replaceChildren(
      tableOf(["Arm", ...differing], arms),
      differing.length ? "" : "They differ in no setting.",
    );
    for (const redraw of redraws) redraw();
  }

  function selectOnly(some) {
    selected.clear();
    for (const run of some) selected.add(run.id);
    listRuns();
    compare();
  }

  part("filter").value = state().get("filter") ?? "";
  part("filter").addEventListener("input", () => {
    remember({ filter: part("filter").value });
    listRuns();
  });
  part("column").append(new Option(""), ...keys.filter((key) => !USUAL.includes(key)).map((key) => new Option(key)));
  part("column").addEventListener("change", ({ target }) => {
    const added = state().getAll("column"), key = target.value;
    remember({ column: added.includes(key) ? added.filter((other) => other !== key) : [...added, key] });
    target.value = "";
    listRuns();
  });
  for (const id of ["metric", "by"]) {
    if ([...part(id).options].some(({ value }) => value === state().get(id))) part(id).value = state().get(id);
    part(id).addEventListener("change", compare);
  }
  part("more").addEventListener("click", () => {
    limit += ROWS_AT_ONCE;
    listRuns();
  });
  part("select-all").addEventListener("click", () => selectOnly([...selectedRuns(), ...passing]));
  part("select-none").addEventListener("click", () => selectOnly([]));
  sources.set(part("runs").parentElement, {
    rows: () => [columns(), ...passing.map((run) => columns().map((key) => textOf(run.values[key] ?? undefined)))],
  });
  listRuns();
  compare();
  return async function refresh() {
    runs = await loadRuns();
    listRuns();
    compare();
  };
}
