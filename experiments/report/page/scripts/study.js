// One study's view.
import { remember, state, unpack } from "./basics.js";
import { showChart, withArms } from "./charts.js";

export function showStudy(view, name) {
  const boxes = [...view.querySelectorAll(".arms input")];
  for (const box of boxes) box.checked = !state().getAll("hide").includes(box.value);

  async function specOf(chart) {
    const spec = (await unpack(`charts:${name}`))[chart];
    if (boxes.every((box) => box.checked)) return spec;
    return withArms(spec, boxes.filter((box) => box.checked).map((box) => [box.value]));
  }
  const redraws = [...view.querySelectorAll("figure")].map((one) => showChart(one, () => specOf(one.dataset.chart)));

  function onChange() {
    remember({ hide: boxes.filter((box) => !box.checked).map((box) => box.value) });
    for (const redraw of redraws) redraw();
  }
  for (const box of boxes) box.addEventListener("change", onChange);
  for (const button of view.querySelectorAll("[data-show]")) {
    button.addEventListener("click", () => {
      for (const box of boxes) box.checked = button.dataset.show === "all";
      onChange();
    });
  }

  const chosen = [...view.querySelectorAll("[data-claim]")].find((one) => one.dataset.claim === state().get("claim"));
  if (chosen) {
    chosen.querySelector("details").open = true;
    chosen.classList.add("chosen");
    chosen.focus();
  }
}
