// Draw a chart when it is seen, at the width that there is. Its definition comes from report/charts/.
import { element, tableOf, unpack } from "./basics.js";
import { sources, written } from "./exporting.js";

const MILLISECONDS_TO_SETTLE = 150; // so that typing a filter does not wait for a chart at each key
// At its usual level of logging, Vega warns of each layer that hidden arms leave empty.
const EMBEDDING = { actions: false, renderer: "svg", logLevel: 1 };

let library;

function loadLibrary() {
  library ??= unpack("library").then((source) => document.head.append(element("script", {}, source)));
  return library;
}

const encodingsOf = (spec) => [spec.encoding ?? {}, ...(spec.layer ?? []).flatMap(encodingsOf)];

/** Copy a chart with only these arms, each given as [label, {colour, shape}], so that hidden arms get no tooltip. */
export function withArms(original, arms) {
  const spec = structuredClone(original), labels = arms.map(([label]) => label);
  spec.data.values = spec.data.values.filter((row) => !("Arm" in row) || labels.includes(row.Arm));
  for (const [channel, definition] of encodingsOf(spec).flatMap(Object.entries)) {
    const { field, scale, legend } = definition;
    if (field !== "Arm" || !scale?.domain) continue;
    const styleOf = ([label, style]) =>
      style?.[channel === "color" ? "colour" : "shape"] ?? scale.range[scale.domain.indexOf(label)];
    const own = arms.filter(([label, style]) => style || scale.domain.includes(label));
    if (scale.range) scale.range = own.map(styleOf);
    scale.domain = own.map(([label]) => label);
    if (legend?.values) legend.values = legend.values.filter((label) => labels.includes(label));
    if (legend?.values?.length === 0) definition.legend = null; // Vega gives an empty legend an infinite height
  }
  return spec;
}

/** Fit a chart to this width, with its legend below and not at the side. */
function fitted(original, width) {
  const spec = structuredClone(original), room = width - 60;
  const longest = spec.data.values.reduce((most, row) => Math.max(most, row.Arm?.length ?? 0), 8);
  const columns = Math.max(1, Math.floor(room / (6.5 * longest + 70)));
  Object.assign(spec.config.legend, { orient: "bottom", columns, labelLimit: room - 20 });
  spec.config.legend.layout = { bottom: { direction: "vertical", margin: 4 } }; // if there are two
  if (spec.facet) {
    spec.columns = Math.max(2, Math.floor(width / 190));
    spec.spec.width = width / spec.columns - 48;
    spec.config.legend.columns = spec.columns;
    return spec;
  }
  if (spec.encoding?.y?.field === "Arm") {
    spec.encoding.y.axis.labelLimit = width / 2;
    spec.height = spec.height.step * Math.max(1, spec.encoding.y.scale.domain.length); // Vega-Lite warns of a step
  }
  return Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" } });
}

/** `format` is d3's: "d", or such as ".2f" for decimals and ".3g" for significant digits. */
function formatted(value, format) {
  if (value === null) return "";
  const digits = Number(format?.match(/\d/)?.[0]);
  if (!digits) return String(value);
  return format.endsWith("f") ? value.toFixed(digits) : String(Number(value.toPrecision(digits)));
}

function valuesOf({ usermeta: { shown }, data }) {
  const line = (row) => shown.map(({ field, format }) => formatted(row[field] ?? null, format));
  return [shown.map(({ title }) => title), ...data.values.map(line)];
}

/** `specOf` gives what the figure shows now. Returns a function to call when that may have changed. */
export function showChart(figure, specOf) {
  const box = figure.querySelector(".chart"), values = figure.querySelector(".values");
  let view, drawn, timer, isSeen = false, queue = Promise.resolve();

  async function draw() {
    if (!box.clientWidth) return;
    const [whole] = await Promise.all([specOf(), loadLibrary()]);
    const spec = fitted(whole, box.clientWidth), before = drawn;
    drawn = JSON.stringify(spec);
    if (drawn === before) return;
    view?.finalize();
    view = null;
    if (!spec.data.values.length) return box.replaceChildren("There is nothing to show.");
    box.style.height = `${box.offsetHeight}px`; // while it is empty, so that the page does not jump
    view = (await globalThis.vegaEmbed(box, spec, EMBEDDING)).view;
    box.style.height = "";
    // A finger does not hover, so a tap shows the tooltip too.
    view.addEventListener("click", (event, item) => view.tooltip()(view, event, item, item?.tooltip));
  }

  function drawInTurn() {
    clearTimeout(timer);
    timer = null;
    figure.ariaBusy = "true";
    const turn = queue.then(draw).catch(console.error).then(() => {
      if (queue === turn && !timer) figure.ariaBusy = null;
    });
    return queue = turn;
  }

  async function listValues() {
    if (!values.open) return;
    const spec = await specOf(), [header, ...body] = valuesOf(spec);
    values.lastElementChild.replaceChildren(tableOf(header, body, spec.usermeta.shown.map(({ format }) => format)));
  }

  sources.set(figure, async (format) => {
    if (format === "CSV") return written(format, valuesOf(await specOf()));
    await drawInTurn();
    if (format === "SVG") return view?.toSVG();
    return view?.toCanvas(2).then((canvas) => new Promise((done) => canvas.toBlob(done)));
  });
  new IntersectionObserver((entries) => {
    isSeen = entries.at(-1).isIntersecting;
    if (isSeen) drawInTurn();
  }, { rootMargin: "100px" }).observe(box);
  new ResizeObserver(() => isSeen && drawInTurn()).observe(box);
  values.addEventListener("toggle", listValues);
  return () => {
    listValues();
    if (!isSeen) return;
    figure.ariaBusy = "true";
    clearTimeout(timer);
    timer = setTimeout(drawInTurn, MILLISECONDS_TO_SETTLE);
  };
}
