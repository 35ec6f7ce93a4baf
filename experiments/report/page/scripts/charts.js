// Draw a chart when it is seen, at the width that there is. Its definition comes from report/charts/.
import { element, tableOf, unpack } from "./basics.js";
import { sources } from "./exporting.js";

let library;

function loadLibrary() {
  library ??= unpack("library").then((source) => document.head.append(element("script", {}, source)));
  return library;
}

/** Copy a chart with only these arms, each given as [label, {colour, shape}], so that hidden arms get no tooltip. */
export function withArms(original, arms) {
  const spec = structuredClone(original), labels = arms.map(([label]) => label);
  spec.data.values = spec.data.values.filter((row) => !("Arm" in row) || labels.includes(row.Arm));
  for (const { encoding } of [spec, ...spec.layer ?? []]) {
    for (const [channel, { field, scale, legend }] of Object.entries(encoding ?? {})) {
      if (field !== "Arm") continue;
      const styleOf = ([label, style]) =>
        style?.[channel === "color" ? "colour" : "shape"] ?? scale.range[scale.domain.indexOf(label)];
      const own = arms.filter(([label, style]) => style || scale.domain.includes(label));
      if (scale.range) scale.range = own.map(styleOf);
      scale.domain = own.map(([label]) => label);
      if (legend?.values) legend.values = legend.values.filter((label) => labels.includes(label));
    }
  }
  return spec;
}

/** Fit a chart to this width, with its legend below and not at the side. */
function fitted(original, width) {
  const spec = structuredClone(original), room = width - 60;
  const longest = Math.max(8, ...spec.data.values.map((row) => row.Arm?.length ?? 0));
  const columns = Math.max(1, Math.floor(room / (6.5 * longest + 70)));
  Object.assign(spec.config.legend, { orient: "bottom", columns, labelLimit: room - 20 });
  spec.config.legend.layout = { bottom: { direction: "vertical", margin: 4 } }; // if there are two
  if (spec.facet) {
    spec.columns = Math.max(2, Math.floor(width / 190));
    spec.spec.width = width / spec.columns - 48;
    spec.config.legend.columns = spec.columns;
    return spec;
  }
  if (spec.encoding.y.field === "Arm") spec.encoding.y.axis.labelLimit = width / 2;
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
  const line = (row) => shown.map(({ field, format }) => formatted(row[field], format));
  return [shown.map(({ title }) => title), ...data.values.map(line)];
}

/** `specOf` gives what the figure shows now. Returns a function to call when that has changed. */
export function showChart(figure, specOf) {
  const box = figure.querySelector(".chart"), values = figure.querySelector(".values");
  let view, isSeen = false, drawnAt = null, queue = Promise.resolve();

  async function draw() {
    if (drawnAt === box.clientWidth || !box.clientWidth) return;
    drawnAt = box.clientWidth;
    const [spec] = await Promise.all([specOf(), loadLibrary()]);
    view?.finalize();
    view = null;
    if (!spec.data.values.length) return box.replaceChildren("There is nothing to show.");
    view = (await globalThis.vegaEmbed(box, fitted(spec, drawnAt), { actions: false, renderer: "svg" })).view;
    // A finger does not hover, so a tap shows the tooltip too.
    view.addEventListener("click", (event, item) => view.tooltip()(view, event, item, item?.tooltip));
  }
  const drawInTurn = () => queue = queue.then(draw).catch(console.error);

  const rows = async () => valuesOf(await specOf());

  async function listValues() {
    if (!values.open) return;
    const [header, ...body] = await rows(), { shown } = (await specOf()).usermeta;
    values.lastElementChild.replaceChildren(tableOf(header, body, shown.map(({ format }) => format)));
  }

  async function image(format) {
    await drawInTurn();
    if (!view) return "";
    return format === "SVG"
      ? view.toSVG()
      : view.toCanvas(2).then((canvas) => new Promise((done) => canvas.toBlob(done)));
  }

  new IntersectionObserver((entries) => {
    isSeen = entries.at(-1).isIntersecting;
    if (isSeen) drawInTurn();
  }, { rootMargin: "100px" }).observe(box);
  new ResizeObserver(() => isSeen && drawInTurn()).observe(box);
  values.addEventListener("toggle", listValues);
  sources.set(figure, { rows, image });
  return () => {
    drawnAt = null;
    if (isSeen) drawInTurn();
    listValues();
  };
}
