// Copy or download a table, a figure or a command. Python has written each table in every format, in exports.py.
// Only rows that the reader chose in the browser are written here, and only as CSV.
import { element, say, unpackText } from "./basics.js";

const SUFFIXES = { CSV: "csv", Markdown: "md", LaTeX: "tex", SVG: "svg", PNG: "png" };

/** Maps the element that holds a chart or the explorer's table to a function from a format to its content, if any. */
export const sources = new WeakMap();

/** Write a header and its rows. Text that starts like a formula gets a leading ', as in report/writers.py. */
export function csvOf(rows) {
  function cell(text) {
    const safe = /^\s*[=+\-@]/.test(text) && !Number.isFinite(Number(text)) ? `'${text}` : text;
    return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  }
  return rows.length > 1 ? rows.map((row) => `${row.map(cell).join(",")}\n`).join("") : null;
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
