// The rows of the explorer's charts, from groups of runs. charts/explorer.py defines the charts.
import { distinct, inOrder, modelNamer, shownValue, textOf } from "./runs.js";

const MOST_LEVELS = 10; // on one of the parallel axes; with more, numbers are spread by their size
const WIDE_RANGE = 20; // past this ratio of the highest value to the lowest, an axis is logarithmic
const NO_VALUE = "-";

/** A seed that collapsed leaves its arm without a mean, as in the tables. */
function mean(values) {
  return !values.length || values.includes(null) ? null : values.reduce((sum, value) => sum + value) / values.length;
}

function sd(values) {
  const middle = mean(values);
  return Math.sqrt(values.reduce((sum, value) => sum + (value - middle) ** 2, 0) / Math.max(1, values.length - 1));
}

const scoresOf = (runs, key) => runs.map((run) => shownValue(run, key)).filter((score) => score !== undefined);
const areNumbers = (values) => values.every((value) => typeof value === "number");
const isWide = (numbers) => Math.min(...numbers) > 0 && Math.max(...numbers) > WIDE_RANGE * Math.min(...numbers);

/** Return the points of each group's curve, at the steps that all its runs logged. `curveOf` gives a run's as a Map. */
export function curveRows(groups, curveOf) {
  return [...groups].flatMap(([Arm, runs]) => {
    const curves = runs.map(curveOf);
    return [...curves[0].keys()].filter((step) => curves.every((curve) => curve.has(step))).map((Step) => {
      const values = curves.map((curve) => curve.get(Step)), Score = mean(values);
      const [Lowest, Highest] = Score === null ? [null, null] : [Math.min(...values), Math.max(...values)];
      return { Arm, Step, Score, Lowest, Highest };
    });
  });
}

export function planeRows(groups) {
  return [...groups].map(([Arm, runs]) => {
    const [dev, alignment, uniformity] = ["dev", "alignment", "uniformity"].map((key) => scoresOf(runs, key));
    const spreads = { "Alignment sd": sd(alignment), "Uniformity sd": sd(uniformity) };
    return { Arm, Score: mean(dev), Alignment: mean(alignment), Uniformity: mean(uniformity), ...spreads };
  });
}

/** Return each group that has a mean of this score, with one of its runs to read its settings from. */
function scored(groups, score) {
  const points = [...groups].map(([Arm, runs]) => {
    const scores = scoresOf(runs, score);
    return { Arm, Score: mean(scores), Seeds: scores.length, run: runs[0] };
  });
  return points.filter(({ Score }) => Score !== null);
}

/** Return a row for each group that used the setting, and the type and scale of the setting's axis. */
export function againstSetting(groups, score, key) {
  const points = scored(groups, score).filter(({ run }) => shownValue(run, key) !== undefined);
  const runs = points.map(({ run }) => run), values = runs.map((run) => shownValue(run, key));
  const modelOf = modelNamer(runs), isOneSet = distinct(runs.map((run) => run.devSet)).length === 1;
  const isNumeric = areNumbers(values);
  const rows = points.map(({ run, ...point }, i) => {
    const Model = isOneSet ? modelOf(run) : `${modelOf(run)}, on ${run.devSet}`;
    return { ...point, Model, Value: isNumeric ? values[i] : textOf(values[i]) };
  });
  const scale = { ...isWide(values) ? { type: "log" } : { zero: false }, nice: false, padding: 14 };
  const across = isNumeric
    ? { type: "quantitative", scale }
    : { type: "nominal", sort: distinct(values.sort(inOrder).map(textOf)), axis: { labelAngle: -30 } };
  return { rows, across };
}

/** Lay values along an axis from 0 to 1. Returns the `placeOf` a value, and the `ticks`, each as [place, label]. */
function axisOf(values, isScore) {
  const levels = [...new Map(values.map((value) => [textOf(value), value])).values()].sort(inOrder);
  if (levels.length === 1 && isScore) return { placeOf: () => 0.5, ticks: [[0.5, levels[0].toFixed(2)]] };
  if (areNumbers(levels) && (isScore || levels.length > MOST_LEVELS)) {
    const [stretch, back] = !isScore && isWide(levels) ? [Math.log, Math.exp] : [Number, Number];
    const low = stretch(levels[0]), span = stretch(levels.at(-1)) - low;
    const labelAt = (place) => String(Number(back(low + place * span).toPrecision(isScore ? 4 : 3)));
    return {
      placeOf: (value) => (stretch(value) - low) / span,
      ticks: [0, 0.25, 0.5, 0.75, 1].map((place) => [place, labelAt(place)]),
    };
  }
  const places = new Map(levels.map((level, i) => [textOf(level), levels.length > 1 ? i / (levels.length - 1) : 0.5]));
  const every = Math.ceil(levels.length / (2 * MOST_LEVELS));
  const ticks = [...places].filter((_, i) => i % every === 0).map(([label, place]) => [place, label]);
  return { placeOf: (value) => places.get(textOf(value)), ticks };
}

/** Return where each group crosses each axis, and the axes' ticks. A group without the setting passes below its axis. */
export function parallelRows(groups, score, keys) {
  const points = scored(groups, score).sort((a, b) => a.Score - b.Score), rows = [], ticks = [], below = -0.1;
  for (const Axis of points.length ? [...keys, score] : []) {
    const values = points.map(({ run, Score }) => Axis === score ? Score : shownValue(run, Axis));
    const axis = axisOf(values.filter((value) => value !== undefined), Axis === score);
    if (values.includes(undefined)) axis.ticks.push([below, NO_VALUE]);
    ticks.push(...axis.ticks.map(([Place, Label]) => ({ Axis, Place, Label })));
    for (const [i, { Arm, Score }] of points.entries()) {
      const value = values[i], Value = Axis === score ? value.toFixed(3) : textOf(value);
      rows.push({ Arm, Score, Axis, Value, Place: value === undefined ? below : axis.placeOf(value) });
    }
  }
  return { rows, ticks };
}
