// The explorer's filter box. It reads what `simcse runs` reads, by the rules of analysis/filters.py, and plain words.
import { textOf } from "./runs.js";

const FILTER = /^([^=!<>]+?)\s*(!=|>=|<=|==|=|>|<)\s*(.*)$/s;
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$/;
const LIST_ITEM = /(?:"[^"]*"|'[^']*'|\[[^\]]*]|[^,])+/g;
const WORD = /(?:"[^"]*"|'[^']*'|\S)+/g; // as a shell splits a line
const ORDERINGS = { ">": (a, b) => a > b, ">=": (a, b) => a >= b, "<": (a, b) => a < b, "<=": (a, b) => a <= b };
const COLUMN_OF_CHOICE = new Map([["pairs", "pairs.name"], ["method", "method.name"]]);
const MOST_OFFERS = 12;

const columnOf = (key) => COLUMN_OF_CHOICE.get(key) ?? key;

function isWrittenAs(value, written) {
  const text = written.trim().replace(/^['"]+|['"]+$/g, "");
  if (typeof value === "string") return value === text;
  if (value === null || typeof value === "boolean") return String(value) === text.toLowerCase();
  if (typeof value === "number") return NUMBER.test(text) && value === Number(text);
  if (!(Array.isArray(value) && text.startsWith("[") && text.endsWith("]"))) return false;
  const items = text.slice(1, -1).match(LIST_ITEM) ?? [];
  return items.length === value.length && value.every((item, i) => isWrittenAs(item, items[i]));
}

function testOf(filter, columns) {
  const [, key, relation, wanted] = filter.match(FILTER), column = columnOf(key);
  if (!columns.includes(column)) throw new Error(`No run has a value of ${key}.`);
  if (relation in ORDERINGS) {
    if (!NUMBER.test(wanted)) throw new Error(`${filter} needs a number after ${relation}.`);
    const isNumber = (value) => ["number", "boolean"].includes(typeof value);
    return ({ values }) => isNumber(values[column]) && ORDERINGS[relation](values[column], Number(wanted));
  }
  const options = [wanted, ...wanted.split(",")];
  return ({ values }) => options.some((text) => isWrittenAs(values[column] ?? null, text)) === (relation !== "!=");
}

/** One quoted word may hold several filters, unless it is about an arm, whose name can look like several. */
function filtersIn(word) {
  const pieces = word.split(/\s+/), isOfAnArm = ["arm", "label"].includes(word.match(FILTER)[1]);
  return !isOfAnArm && pieces.every((piece) => FILTER.test(piece)) ? pieces : [word];
}

/**
 * Keep the runs that pass every word, such as `dropout.p=0.1`, `dev > 70` or `label="p = 0"`. A word that is no filter
 * is looked for in `wordsOf(run)`. Throws if a filter cannot be read.
 */
export function filtered(runs, columns, text, wordsOf) {
  const closedUp = text.replace(/("[^"]*"|'[^']*')|\s*(!=|>=|<=|=|>|<)\s*/g, "$1$2");
  const words = (closedUp.match(WORD) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2").trim());
  const tests = words.flatMap((word) =>
    FILTER.test(word)
      ? filtersIn(word).map((filter) => testOf(filter, columns))
      : [(run) => wordsOf(run).toLowerCase().includes(word.toLowerCase())]
  );
  return runs.filter((run) => tests.every((passes) => passes(run)));
}

/** Quote a value, if the filter box would not read it as it stands. */
function quoted(text) {
  if (text && !/[\s"'=!<>]/.test(text)) return text;
  return text.includes('"') ? `'${text}'` : `"${text}"`;
}

/** Offer ways to finish the last word: the keys that contain it, or after a key its values. `text` is the whole box. */
export function offersFor(runs, columns, typed) {
  const last = /\S$/.test(typed) ? typed.match(WORD).at(-1) : "", before = typed.slice(0, typed.length - last.length);
  const containing = (begun, texts) => {
    const found = texts.filter((text) => text.toLowerCase().includes(begun.toLowerCase()));
    return found.sort((a, b) => b.startsWith(begun) - a.startsWith(begun)).slice(0, MOST_OFFERS);
  };
  const [, key, relation, wanted] = last.match(FILTER) ?? [];
  if (!key) return containing(last, columns).map((column) => ({ label: column, text: `${before}${column}=` }));
  if (!columns.includes(columnOf(key))) {
    return containing(key, columns).map((column) => ({ label: column, text: before + column + relation + wanted }));
  }
  if (relation in ORDERINGS) return [];
  const values = [...new Set(runs.map((run) => textOf(run.values[columnOf(key)] ?? null)))];
  const listed = wanted.slice(0, wanted.lastIndexOf(",") + 1), begun = wanted.slice(listed.length).replace(/["']/g, "");
  return containing(begun, values).map((label) => ({
    label,
    text: `${before}${key}${relation}${listed}${quoted(label)} `,
  }));
}
