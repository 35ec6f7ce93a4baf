"""Time the page in a browser, with a folder's studies repeated until it has thousands of runs."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from experiments.analysis.rows import finished_runs
from experiments.analysis.studies import StudyResults, public_study
from experiments.records.base import Record
from experiments.report import page
from experiments.report.charts import charts_of
from experiments.report.claim_slices import slices_of_claims
from experiments.report.content import content_of, findings_of
from experiments.report.page import packed
from simcse_core.errors import InputError

RUNS, ROUNDS = 3000, 5
FILTERS = ["method.name=simcse", "dev>60 seed!=1", "dropout.p=0,0.1 train.lr<0.001", "bert", ""]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

# Each script returns milliseconds by the browser's own clock, once the result has been painted.
PAINTED = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));"
OPENED = f"""async (selector) => {{
  do {{ {PAINTED} }} while (document.readyState === "loading" || !document.querySelector(selector));
  return performance.now();
}}"""
TYPED = f"""async ([id, text]) => {{
  const box = document.getElementById(id), start = performance.now();
  box.value = text;
  box.dispatchEvent(new Event("input"));
  {PAINTED}
  const answered = performance.now() - start;
  while (document.querySelector("[aria-busy]")) {PAINTED}
  return [answered, performance.now() - start];
}}"""


class PageTimings(Record):
    """The content of the file that `out=` names."""

    browser: str
    runs: int
    studies: int
    page_bytes: int
    milliseconds: dict[str, list[float]]  # of each try, by what was done

    def summary(self) -> dict[str, tuple[float, float]]:
        """Return the median and the worst time of each thing that was done."""
        return {name: (median(times), max(times)) for name, times in self.milliseconds.items()}


def time_page(studies: Sequence[StudyResults], announce: Callable[[str], None]) -> PageTimings:
    if not (find_spec("playwright") and shutil.which("chromium")):
        raise InputError('Timing the page needs chromium on PATH, and an optional extra: pip install ".[bench]"')
    announce("Writing the page")
    parts, runs = _repeated([_part_of(public_study(study)) for study in studies if study.finished])
    with TemporaryDirectory() as folder:
        path = Path(folder, "index.html")
        size = path.write_bytes(page.render(parts, {}, packed.pack_explorer(), None).encode())
        announce("Timing the page")
        browser, times = _timed(path.as_uri())
    return PageTimings(browser=browser, runs=runs, studies=len(parts), page_bytes=size, milliseconds=times)


def _part_of(study: StudyResults) -> page.Part:
    content, charts = content_of(study, findings_of(study, None), None), charts_of(study)
    specs = {chart.name: chart.spec for chart in charts}
    return page.Part(
        content, charts, slices_of_claims(study, content.claims), packed.pack(specs), *packed.for_the_explorer(study)
    )


def _repeated(parts: Sequence[page.Part]) -> tuple[list[page.Part], int]:
    """Copy the studies under new names until they have `RUNS` runs. Return the copies, and their number of runs."""
    if not parts:
        raise InputError("No run is finished yet, so there is no page to time")
    copies: list[page.Part] = []
    runs = 0
    for i in count():
        if runs >= RUNS:
            break
        part = parts[i % len(parts)]
        study = replace(part.content.study, file_stem=f"{part.content.study.file_stem}-{i}", first_runs=[str(i)])
        copies.append(replace(part, content=replace(part.content, study=study)))
        runs += len(list(finished_runs(study)))
    return copies, runs


def _timed(address: str) -> tuple[str, dict[str, list[float]]]:
    """Open each view afresh, offline, at a laptop's size. Return the browser's version and the times."""
    from playwright.sync_api import sync_playwright

    times: dict[str, list[float]] = {}

    def note(name: str, milliseconds: float) -> None:
        times.setdefault(name, []).append(milliseconds)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for _ in range(ROUNDS):
            with browser.new_page(viewport={"width": 1366, "height": 768}, offline=True) as tab:
                tab.goto(address, wait_until="commit")
                note("Open the overview", tab.evaluate(OPENED, "#overview h1"))
                note("Answer a search", tab.evaluate(TYPED, ["search", "dropout"])[0])
            with browser.new_page(viewport={"width": 1366, "height": 768}, offline=True) as tab:
                tab.goto(f"{address}#view=explorer", wait_until="commit")
                note("Open the explorer", tab.evaluate(OPENED, "#runs td"))
                tab.locator("[data-chart=parallel]").scroll_into_view_if_needed()
                tab.wait_for_selector("[data-chart=parallel]:not([aria-busy]) svg")
                for text in FILTERS:
                    answered, redrawn = tab.evaluate(TYPED, ["filter", text])
                    note("Answer a filter", answered)
                    note("Redraw the charts after a filter", redrawn)
        return f"Chromium {browser.version}", times
