// Copy or download a table or a figure. What the browser filters or selects has to be written here, and not in Python.
// Users' text stays text, by the rules of report/writers.py and report/latex.py.
import { element, say, state, unpack } from "./basics.js";

const SUFFIXES = { CSV: "csv", Markdown: "md", LaTeX: "tex", SVG: "svg", PNG: "png" };
const IN_LATEX = {
  "\\": "\\textbackslash{}",
  "~": "\\textasciitilde{}",
  "^": "\\textasciicircum{}",
  "<": "$<$",
  ">": "$>$",
  "|": "$|$",
  "\u00b1": "$\\pm$",
  "\u2212": "$-$",
};

/** Maps the element that holds a table or a figure to the `rows()` and `image(format)` that are exported for it. */
export const sources = new WeakMap();

function csvCell(text) {
  const isFormula = /^\s*[=+\-@]/.test(text) && !Number.isFinite(Number(text));
  const safe = isFormula ? `'${text}` : text;
  return /[",\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function latexCell(text) {
  const escape = (letter) => {
    if (letter in IN_LATEX) return IN_LATEX[letter];
    if ("&%$#_{}".includes(letter)) return `\\${letter}`;
    const isPrintable = /[ -~]/.test(letter.normalize("NFD")[0]) && letter < "\u0100";
    return isPrintable ? letter : `[U+${letter.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}]`;
  };
  return `{${[...text].map(escape).join("")}}`;
}

const AS_TEXT = {
  CSV: (rows) => rows.map((row) => row.map(csvCell).join(",")),
  Markdown([header, ...rows]) {
    const line = (row) => `| ${row.map((text) => text.replace(/[\\`*_[\]<>|&$~#]/g, "\\$&")).join(" | ")} |`;
    return [line(header), line(header.map(() => "---")), ...rows.map(line)];
  },
  LaTeX([header, ...rows]) {
    const line = (row) => `${row.map(latexCell).join(" & ")} \\\\`;
    const start = `\\begin{tabular}{l${"r".repeat(header.length - 1)}}`;
    return [start, "\\toprule", line(header), "\\midrule", ...rows.map(line), "\\bottomrule", "\\end{tabular}"];
  },
};

function rowsShownIn(holder) {
  const shown = [...holder.querySelector("table").rows].filter((row) => !row.hidden);
  return shown.map((row) => [...row.cells].map((cell) => cell.textContent));
}

async function contentOf(holder, option) {
  const format = option.value, source = sources.get(holder);
  if (option.dataset.file) return (await unpack(`files:${state().get("study")}`))[option.dataset.file];
  if (!(format in AS_TEXT)) return source.image(format);
  const rows = source ? await source.rows() : rowsShownIn(holder);
  return AS_TEXT[format](rows.map((row) => row.map((text) => text.replace(/\s+/g, " ").trim()))).join("\n") + "\n";
}

export async function exportBy(button) {
  const menu = button.closest(".export"), option = menu.querySelector("select").selectedOptions[0];
  const content = await contentOf(menu.closest(".exportable"), option); // text, or for PNG a Blob
  if (button.dataset.act === "download") {
    const href = URL.createObjectURL(new Blob([content]));
    element("a", { href, download: `${menu.dataset.name}.${SUFFIXES[option.value]}` }).click();
    return;
  }
  try {
    if (content instanceof Blob) await navigator.clipboard.write([new ClipboardItem({ "image/png": content })]);
    else await navigator.clipboard.writeText(content);
    say(`Copied as ${option.value}`);
  } catch {
    say("This browser does not let the page copy. Download it instead");
  }
}
