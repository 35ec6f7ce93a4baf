// Copy or download a table, a figure or a command. Python has written each table in every format, in exports.py.
// Only rows that the reader chose in the browser are written here. Users' text stays text, as in report/writers.py.
import { element, say, unpackText } from "./basics.js";

const SUFFIXES = { CSV: "csv", Markdown: "md", LaTeX: "tex", SVG: "svg", PNG: "png" };

/** Maps the element that holds a chart or the explorer's table to a function from a format to its content, if any. */
export const sources = new WeakMap();

const IN_LATEX = {
  "\\": "\\textbackslash{}",
  "~": "\\textasciitilde{}",
  "^": "\\textasciicircum{}",
  "\u00b1": "$\\pm$",
};
const SHRUNK_TO_FIT = "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{% needs graphicx";

function csvCell(text) {
  const safe = /^\s*[=+\-@]/.test(text) && !Number.isFinite(Number(text)) ? `'${text}` : text;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function latexLetter(letter) {
  if (letter in IN_LATEX) return IN_LATEX[letter];
  if ("<>|".includes(letter)) return `$${letter}$`;
  if ("&%$#_{}".includes(letter)) return `\\${letter}`;
  const isPrintable = /[ -~]/.test(letter.normalize("NFD")[0]) && letter < "\u0100";
  return isPrintable ? letter : `[U+${letter.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}]`;
}

const LINES_IN = {
  CSV: (rows) => rows.map((row) => row.map(csvCell).join(",")),
  Markdown([header, ...rows]) {
    const cell = (text) => text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>|&$~#]/g, "\\$&");
    return [header, header.map(() => "---"), ...rows].map((row) => `| ${row.map(cell).join(" | ")} |`);
  },
  LaTeX([header, ...rows]) {
    const cell = (text) => `{${[...text.replace(/\s+/g, " ")].map(latexLetter).join("")}}`;
    const line = (row) => `${row.map(cell).join(" & ")} \\\\`;
    const start = `\\noindent${SHRUNK_TO_FIT}\n\\begin{tabular}{${"l".repeat(header.length)}}`;
    return [start, "\\toprule", line(header), "\\midrule", ...rows.map(line), "\\bottomrule", "\\end{tabular}}"];
  },
};

/** Write a header and its rows. With no rows, there is nothing to export. */
export function written(format, rows) {
  return rows.length > 1 ? `${LINES_IN[format](rows).join("\n")}\n` : null;
}

async function copy(content, what) {
  try {
    if (content instanceof Blob) await navigator.clipboard.write([new ClipboardItem({ "image/png": content })]);
    else await navigator.clipboard.writeText(content);
    say(`Copied ${what}`);
  } catch {
    say("This browser does not let the page copy. Download it or select it instead");
  }
}

export async function exportBy(button) {
  const command = button.closest(".command");
  if (command) return copy(command.querySelector("pre").textContent, "the command");
  const menu = button.closest(".export"), format = menu.querySelector("select")?.value ?? "CSV";
  const content = menu.dataset.files // text, or for PNG a Blob
    ? (await unpackText(menu.dataset.files))[format]
    : await sources.get(menu.closest(".exportable"))?.(format);
  if (!content) return say("There is nothing to export");
  if (button.dataset.act === "copy") return copy(content, `as ${format}`);
  const href = URL.createObjectURL(new Blob([content]));
  element("a", { href, download: `${menu.dataset.name}.${SUFFIXES[format]}` }).click();
}
