// The explorer's data: all runs, their filters, and what its charts show of them.
import { unpack } from "./basics.js";

const FILTER = /^([^=!<>]+)(!=|>=|<=|=|>|<)(.*)$/;
const ORDERINGS = { ">": (a, b) => a > b, ">=": (a, b) => a >= b, "<": (a, b) => a < b, "<=": (a, b) => a <= b };

/** Load every run. Its `values` has a run's columns, under the names that `simcse runs` gives them. */
export async function loadRuns() {
  const studies = [...document.querySelectorAll("nav [data-study]")].map((link) => link.dataset.study);
  const parts = await Promise.all(studies.map((study) => unpack(`runs:${study}`)));
  return parts.flatMap(({ devSet, arms }, i) =>
    arms.flatMap(({ arm, label, model, style, settings, runs }) =>
      runs.map(({ seed, cell, results, curves }) => {
        const choices = { pairs: settings["pairs.name"], method: settings["method.name"] };
        const values = { ...settings, ...results, ...choices, study: studies[i], arm, label, model, seed, cell };
        return { id: `${studies[i]}:${arm}:${seed}`, devSet, style, settings, curves, values };
      })
    )
  );
}

export function textOf(value) {
  if (value === undefined) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** A value may be written as it is stored or as it is shown, in either case. */
function has(run, key, text) {
  const value = run.values[key], shown = { arm: run.values.label, dev_set: run.devSet }[key];
  if (typeof value === "number") return text !== "" && value === Number(text);
  return [textOf(value), shown].some((one) => one?.toLowerCase() === text.toLowerCase());
}

function testOf(word, runs) {
  const [, key, relation, wanted] = word.match(FILTER) ?? [];
  if (!key) {
    return ({ values: { study, label, model, cell } }) =>
      `${study} ${label} ${model} ${cell}`.toLowerCase().includes(word.toLowerCase());
  }
  const withKey = runs.filter((run) => key in run.values);
  if (!withKey.length) throw new Error(`No run has a value of ${key}.`);
  if (relation in ORDERINGS) {
    if (!wanted || Number.isNaN(Number(wanted))) throw new Error(`${word} needs a number after ${relation}.`);
    return ({ values }) => typeof values[key] === "number" && ORDERINGS[relation](values[key], Number(wanted));
  }
  const matches = (run) => [wanted, ...wanted.split(",")].some((text) => has(run, key, text));
  if (relation === "=" && !withKey.some(matches)) {
    const some = [...new Set(withKey.map((run) => textOf(run.values[key])))].slice(0, 8);
    throw new Error(`No run has ${word}. Some values are: ${some.join("; ")}.`);
  }
  return (run) => matches(run) === (relation === "=");
}

/** Keep the runs that pass every word, such as `dropout.p=0.1`, `dev > 70`, `arm="p = 0"` or `crop`. */
export function filtered(runs, text) {
  const closedUp = text.replace(/("[^"]*")|\s*(!=|>=|<=|=|>|<)\s*/g, "$1$2");
  const tests = (closedUp.match(/(?:"[^"]*"|\S)+/g) ?? []).map((word) => testOf(word.replaceAll('"', ""), runs));
  return runs.filter((run) => tests.every((passes) => passes(run)));
}

/** Runs that lack the column come last, in either direction. */
export function sorted(runs, key, isDescending) {
  const hasKey = (run) => (run.values[key] ?? null) !== null;
  const order = (a, b) => typeof a === "number" && typeof b === "number" ? a - b : textOf(a).localeCompare(textOf(b));
  const ranked = runs.filter(hasKey).sort((a, b) => order(a.values[key], b.values[key]) * (isDescending ? -1 : 1));
  return [...ranked, ...runs.filter((run) => !hasKey(run))];
}

/** A Map from a name to its runs: those of one arm of one study, or each run alone. */
export function grouped(runs, by) {
  const isOneStudy = new Set(runs.map((run) => run.values.study)).size === 1, groups = new Map();
  for (const run of runs) {
    const { study, label, seed } = run.values;
    const name = `${isOneStudy ? "" : `${study}: `}${label}${by === "seed" ? `, seed ${seed}` : ""}`;
    groups.set(name, [...groups.get(name) ?? [], run]);
  }
  return groups;
}

/** A seed that collapsed leaves its arm without a mean, as in the tables. */
function mean(values) {
  return values.includes(null) ? null : values.reduce((sum, value) => sum + value) / values.length;
}

function sd(values) {
  const middle = mean(values);
  return Math.sqrt(values.reduce((sum, value) => sum + (value - middle) ** 2, 0) / Math.max(1, values.length - 1));
}

/** Return the points of each group's curve, at the steps that all its runs logged. */
export function curveRows(groups, metric) {
  return [...groups].flatMap(([Arm, runs]) => {
    const curves = runs.map((run) => new Map(run.curves[metric]));
    return [...curves[0].keys()].filter((step) => curves.every((curve) => curve.has(step))).map((Step) => {
      const values = curves.map((curve) => curve.get(Step)), Score = mean(values);
      const [Lowest, Highest] = Score === null ? [null, null] : [Math.min(...values), Math.max(...values)];
      return { Arm, Step, Score, Lowest, Highest };
    });
  });
}

export function planeRows(groups) {
  return [...groups].map(([Arm, runs]) => {
    const [dev, alignment, uniformity] = ["dev", "alignment", "uniformity"].map((key) =>
      runs.map((run) => run.values[key])
    );
    const spreads = { "Alignment sd": sd(alignment), "Uniformity sd": sd(uniformity) };
    return { Arm, Score: mean(dev), Alignment: mean(alignment), Uniformity: mean(uniformity), ...spreads };
  });
}

/** Return the keys of the settings in which the runs differ. */
export function differingKeys(runs) {
  const keys = new Set(runs.flatMap((run) => Object.keys(run.settings)));
  return [...keys].filter((key) => new Set(runs.map((run) => textOf(run.settings[key] ?? null))).size > 1);
}
