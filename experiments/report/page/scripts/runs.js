// The explorer's data: all runs, and the ways to sort, group and tell them apart. packed.py describes its form.
import { unpack } from "./basics.js";

export const distinct = (values) => [...new Set(values)];

/**
 * Load every run. Its `values` is its row in `simcse runs`. Also returns the names of all `columns`, and among them
 * those of `settings` that bear on results, and of `scores`.
 */
export async function loadRuns() {
  const studies = [...document.querySelectorAll("nav [data-study]")].map((link) => link.dataset.study);
  const parts = await Promise.all(studies.map((study) => unpack(`runs:${study}`)));
  const runs = parts.flatMap(({ devSet, shared, arms }, i) =>
    arms.flatMap(({ runs, ...arm }) =>
      runs.map(({ own, collapsed }) => {
        const values = { study: studies[i], ...shared, ...own }, armId = `${values.study}:${values.arm}`;
        return { ...arm, id: `${armId}:${values.seed}`, armId, devSet, collapsed, values };
      })
    )
  );
  const names = (kind) => distinct(parts.flatMap((part) => part[kind]));
  return { runs, columns: ["study", ...names("columns")], settings: names("settings"), scores: names("scores") };
}

/** Write a value as a filter takes it. */
export function textOf(value) {
  if (value === undefined) return "";
  if (Array.isArray(value)) return `[${value.map(textOf)}]`;
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** Return a run's value to show: null for a score that collapsed, and undefined for a setting that it never used. */
export function shownValue(run, key) {
  if (run.collapsed.includes(key)) return null;
  if (run.unused.includes(key)) return undefined;
  return key === "model" ? run.training : run.values[key];
}

export function inOrder(a, b) {
  return typeof a === "number" && typeof b === "number" ? a - b : textOf(a).localeCompare(textOf(b));
}

/** Runs that lack the column come last, in either direction. */
export function sorted(runs, key, isDescending) {
  const pairs = runs.map((run) => [shownValue(run, key) ?? null, run]), sign = isDescending ? -1 : 1;
  const ranked = pairs.filter(([value]) => value !== null).sort(([a], [b]) => sign * inOrder(a, b));
  return [...ranked, ...pairs.filter(([value]) => value === null)].map(([, run]) => run);
}

/** Return a function that names a run's model: briefly, unless two of these runs' models would then look alike. */
export function modelNamer(runs) {
  const [briefly, inFull] = [(run) => run.model, (run) => run.values["model.name"]];
  return distinct(runs.map(briefly)).length < distinct(runs.map(inFull)).length ? inFull : briefly;
}

/** A Map from a name to its runs: those of one arm, or each run alone. The name has the model and study, if they vary. */
export function grouped(runs, by) {
  const varying = [modelNamer(runs), (run) => run.values.study].filter((of) => distinct(runs.map(of)).length > 1);
  const groups = new Map();
  for (const run of runs) {
    const { label, seed } = run.values, place = varying.map((of) => of(run)).join(", ");
    const name = `${place ? `${place}: ` : ""}${label}${by === "seed" ? `, seed ${seed}` : ""}`;
    groups.set(name, [...groups.get(name) ?? [], run]);
  }
  return groups;
}

/** Return the keys in which the runs differ. A cell that two studies share counts once, and so equals itself. */
export function differingKeys(runs, keys) {
  const cells = [...new Map(runs.map((run) => [run.values.cell, run])).values()];
  return keys.filter((key) => {
    const [first, ...others] = cells.filter((run) => !run.unused.includes(key)).map((run) => run.values[key] ?? null);
    return others.some((other) => other !== first && textOf(other) !== textOf(first));
  });
}
