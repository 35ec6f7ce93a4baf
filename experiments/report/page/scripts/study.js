// One study's view.
import { remember, state, unpack } from "./basics.js";
import { showChart, withArms } from "./charts.js";

export function showStudy(view, name) {
  const boxes = () => [...view.querySelectorAll(".arms input")], redraws = new WeakMap(); // by figure

  async function specOf(chart) {
    const spec = (await unpack(`charts:${name}`))[chart];
    if (boxes().every((box) => box.checked)) return spec;
    return withArms(spec, boxes().filter((box) => box.checked).map((box) => [box.value]));
  }

  function refresh() {
    for (const box of boxes()) box.checked = !state().getAll("hide").includes(box.value);
    for (const figure of view.querySelectorAll("figure")) {
      if (redraws.has(figure)) redraws.get(figure)();
      else redraws.set(figure, showChart(figure, () => specOf(figure.dataset.chart)));
    }
  }

  function hide(some) {
    remember({ hide: some.map((box) => box.value) });
    refresh();
  }
  view.addEventListener(
    "change",
    ({ target }) => target.closest(".arms") && hide(boxes().filter((box) => !box.checked)),
  );
  view.addEventListener(
    "click",
    ({ target: { dataset } }) => dataset.show && hide(dataset.show === "all" ? [] : boxes()),
  );
  refresh();

  const chosen = [...view.querySelectorAll("[data-claim]")].find((one) => one.dataset.claim === state().get("claim"));
  if (chosen) {
    chosen.querySelector("details").open = true;
    chosen.classList.add("chosen");
    chosen.focus();
  }
  return refresh;
}
