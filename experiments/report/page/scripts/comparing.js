// The lower half of the explorer: the charts of some runs, and the settings in which they differ.
import { offer, remember, state, tableOf, toggled, unpack } from "./basics.js";
import { showChart, withArms } from "./charts.js";
import { sources, written } from "./exporting.js";
import { againstSetting, curveRows, parallelRows, planeRows } from "./plotting.js";
import { differingKeys, distinct, grouped, shownValue, textOf } from "./runs.js";

const FORMATS = { dev: ".2f", alignment: ".3f", uniformity: ".3f" };
const USUAL_AXES = 4, MOST_LINES = 300;

/** Put the keys that the runs' own arms varied first, the most varied before the others. */
function byInterest(keys, runs) {
  const uses = new Map();
  for (const key of runs.flatMap((run) => run.varied)) uses.set(key, (uses.get(key) ?? 0) + 1);
  return keys.toSorted((a, b) => (uses.get(b) ?? 0) - (uses.get(a) ?? 0));
}

/** Returns a function to call with the runs that are `selected`, those `passing` the filter, and `loadRuns`'s names. */
export async function showComparison(view) {
  const { charts, styles } = await unpack("explorer-parts");
  const part = (id) => view.querySelector(`#${id}`);
  let selected = [], plotted = [], axes = [], differences = [];
  const groups = () => grouped(selected, part("by").value);

  /** Fill a chart's $names, in its titles and formats, and give it its rows. */
  function filled(template, names, values) {
    const spec = JSON.parse(
      JSON.stringify(template),
      (_, text) => typeof text === "string" && text.startsWith("$") ? names[text.slice(1)] : text,
    );
    return { ...spec, data: { values } };
  }

  /** Arms keep the colours of their studies' charts, unless two would then look alike. */
  function styled(spec) {
    const own = [...groups()].map(([name, [first]]) => [name, first.style]);
    const areDistinct = own.every(([, style]) => style) &&
      distinct(own.map(([, style]) => style.colour)).length === own.length;
    return withArms(spec, areDistinct ? own : own.map(([name], i) => [name, styles[i % styles.length]]));
  }

  const specOf = {
    async curves() {
      const { value, text } = part("metric").selectedOptions[0], lines = groups();
      const studies = distinct(selected.map((run) => run.values.study));
      const byCell = Object.assign({}, ...await Promise.all(studies.map((study) => unpack(`curves:${study}`))));
      const curveOf = (run) => {
        const [steps, values] = byCell[run.values.cell]?.[value] ?? [[], []];
        return new Map(steps.map((step, i) => [step, values[i]]));
      };
      const rows = curveRows(lines, curveOf), names = { metric: text, format: FORMATS[value] ?? ".4~g" };
      return styled(filled(charts.curves, names, rows.some((row) => row.Score !== null) ? rows : []));
    },
    plane: () => styled(filled(charts.plane, {}, planeRows(groups()))),
    against() {
      const score = part("score").value, setting = part("setting").value;
      const { rows, across } = againstSetting(grouped(plotted, "arm"), score, setting);
      const spec = filled(charts.against, { score, setting }, rows);
      Object.assign(spec.encoding.x, across);
      return spec;
    },
    parallel() {
      const score = part("score").value, arms = [...grouped(plotted, "arm")];
      const every = Math.ceil(arms.length / MOST_LINES);
      const { rows, ticks } = parallelRows(arms.filter((_, i) => i % every === 0), score, axes);
      part("thinned").textContent = every > 1 ? `Of these ${arms.length} arms, the lines show one in ${every}.` : "";
      return { ...filled(charts.parallel, { score, axes: [...axes, score] }, rows), datasets: { ticks } };
    },
  };
  const redraws = [...view.querySelectorAll("figure")].map((figure) => showChart(figure, specOf[figure.dataset.chart]));

  function listDifferences(settings) {
    const keys = differingKeys(selected, settings);
    const texts = (run) => keys.map((key) => textOf(shownValue(run, key)) || "-");
    differences = [["Arm", ...keys], ...[...grouped(selected, "arm")].map(([name, [run]]) => [name, ...texts(run)])];
    const [header, ...rows] = differences;
    part("differences").replaceChildren(tableOf(header, rows), keys.length ? "" : "They differ in no setting.");
  }

  function sayWhatIsShown() {
    const devSets = distinct(plotted.map((run) => run.devSet));
    const which = selected.length
      ? `${selected.length} selected.`
      : "None is selected, so these are the arms with a run that passes, over all their seeds.";
    const caution = ` They were scored on different sets (${devSets.join(", ")}), so their scores do not compare.`;
    part("selection").className = devSets.length > 1 ? "warning" : "note";
    part("selection").textContent = devSets.length > 1 ? which + caution : which;
  }

  let latest;
  function compare(given = latest) {
    const { runs, passing, settings, scores } = latest = given, now = state();
    selected = given.selected;
    const passingArms = new Set(passing.map((run) => run.armId)); // a filter on a score must not pick lucky seeds
    plotted = selected.length ? selected : runs.filter((run) => passingArms.has(run.armId));
    const oneOfEachArm = [...new Map(plotted.map((run) => [run.armId, run])).values()];
    const varying = byInterest(differingKeys(oneOfEachArm, settings), oneOfEachArm);
    const keys = distinct([...varying, ...settings]),
      chosenAxes = now.getAll("axis").filter((key) => keys.includes(key));
    axes = now.has("axis") ? chosenAxes : varying.slice(0, USUAL_AXES);
    offer(part("score"), scores, now.get("score"));
    offer(part("setting"), keys, now.get("setting"));
    offer(part("axis"), ["", ...keys]);
    part("comparison").hidden = !selected.length;
    sayWhatIsShown();
    listDifferences(settings);
    for (const redraw of redraws) redraw();
  }

  for (const id of ["metric", "by", "score", "setting"]) {
    if ([...part(id).options].some(({ value }) => value === state().get(id))) part(id).value = state().get(id);
    part(id).addEventListener("change", () => {
      remember({ [id]: part(id).value });
      compare();
    });
  }
  part("axis").addEventListener("change", ({ target }) => {
    remember({ axis: toggled(axes, target.value) });
    compare();
  });
  sources.set(part("differences").parentElement, (format) => written(format, differences));
  return compare;
}
