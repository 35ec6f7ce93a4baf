"""A page that is left open while cells train, in a real browser; and what a search leaves on it."""

import getpass
import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
import runs
from pages import check_fits_and_is_accessible, drawn
from playwright.sync_api import expect

import experiments
from experiments.analysis.progress import Stopwatch
from experiments.records import archive
from experiments.records.store import RunFolder, Store
from experiments.report import watch
from experiments.report.watch import Watcher
from simcse_core import Trainer

pytestmark = pytest.mark.slow  # the page looks for news every 2 seconds

STUDY = {
    "title": "Two <i>rates</i>",
    "axis": "train.lr",
    "arms": {
        "fast": {"label": "<i>fast</i>", "overrides": ["train.lr=0.01"]},
        "slow": {"overrides": ["train.lr=1e-4"]},
    },
    "claims": [{"text": "Fast is better", "higher": "fast", "lower": "slow"}],
}


class Cell(runs.Folder):
    """A trained cell that a test takes back to its start, and then plays through again."""

    def __init__(self, path):
        super().__init__(path)
        self.finished, self.rows = self.result(), self.history()
        self.lock = Store(path.parents[1]).lock(self.finished["id"])

    def undo(self):
        for name in ("result.json", "history.jsonl"):
            (self.path / name).unlink()

    def reach(self, step):
        """Hold the lock, and log up to this step at 30 seconds a step."""
        self.lock.is_locked or self.lock.acquire()
        file = self.path / "history.jsonl"
        file.write_text("".join(json.dumps(row) + "\n" for row in self.rows if row["step"] <= step) + '{"step": 9')
        os.utime(file, (0, 1000 + 30 * step))

    def finish(self):
        (self.path / "history.jsonl").write_text("".join(json.dumps(row) + "\n" for row in self.rows))
        self.write_result(self.finished)
        self.lock.release()


@pytest.fixture(scope="module")
def outputs(tmp_path_factory, quick, toy_data):
    folder = tmp_path_factory.mktemp("watched")
    (folder / "study").mkdir()
    (folder / "study/rates.yaml").write_text(json.dumps(STUDY))
    data = [f"data.dir={toy_data}", "data.corpus=null", "data.dev=stsb_dev", "log_every=1"]
    experiments.train(*quick, *data, "study=rates", "seeds=[0,1]", f"output_dir={folder}/outputs", config_dir=folder)
    Watcher([folder / "outputs"]).look()
    return folder / "outputs"


@pytest.fixture
def cells(outputs, no_images):
    """The cells of a copy in ./outputs: fast at seeds 0 and 1, and then slow."""
    copy = shutil.copytree(outputs, Path("outputs").resolve(), ignore=shutil.ignore_patterns("*.js"))
    found = [Cell(folder.path) for folder in runs.folders(copy)]
    return sorted(found, key=lambda cell: (-cell.finished["config"]["train"]["lr"], cell.finished["config"]["seed"]))


def visit(page, state=""):
    page.goto(Path("outputs/reports/index.html").resolve().as_uri() + state)
    page.evaluate("window.isTheSameDocument = true")


def values_of(figure):
    figure.get_by_text("Values").click()
    expect(figure.locator(".values tbody tr").first).to_be_visible()
    return [row.split("\t") for row in figure.locator(".values tbody tr").all_inner_texts()]


@pytest.mark.parametrize("page", [1366, 390], indirect=True)
def test_a_running_cell_shows_its_curve_and_pace_before_any_has_finished_and_then_beside_its_arm(page, cells):
    first, second, *_ = cells
    for cell in cells:
        cell.undo()
    watcher = Watcher(["outputs"])
    for step in (0, 1, 2):
        first.reach(step)
        watcher.look()
    visit(page)
    row = page.locator("#progress tbody td")
    dev = f"{first.rows[2]['dev']:.2f}"
    expect(row).to_have_text(["<i>fast</i>, seed 0", "running", "2 of 4", "30.0 s a step", "60 s", dev])
    expect(page.locator("#progress")).to_contain_text("0 done, 1 running, 0 failed, 3 waiting or missing; about 7 min")
    expect(drawn(page, "growing-dev").locator(".role-mark.mark-symbol path")).to_have_count(2)
    assert page.title().startswith("(1 running)")

    first.lock.release()  # as between two rounds of pruning
    watcher.look()
    first.reach(2)
    assert watcher.look()["rates"].cells[0].seconds_left == pytest.approx(60)

    first.finish()
    second.reach(3)
    watcher.look()
    expect(row.nth(2)).to_have_text("3 of 4")
    expect(drawn(page, "growing-dev").locator(".role-mark.mark-line path")).to_have_count(2)
    page.get_by_label("Second chart").select_option("grad_norm")
    expected = [(0, "done", row) for row in first.rows[1:]] + [(1, "running", row) for row in second.rows[1:4]]
    shown = values_of(drawn(page, "growing-metric"))
    assert [row[1:4] for row in shown] == [[str(seed), state, str(row["step"])] for seed, state, row in expected]
    assert [float(row[4]) for row in shown] == pytest.approx([row["grad_norm"] for *_, row in expected], rel=0.01)
    check_fits_and_is_accessible(page)
    assert page.evaluate("isTheSameDocument")


def test_an_update_keeps_the_place_and_the_choices_in_a_study(page, cells):
    for cell in (cells[1], cells[3]):
        cell.undo()
    watcher = Watcher(["outputs"])
    watcher.look()
    visit(page, "#study=rates")
    page.get_by_text("Each comparison").click()
    page.get_by_role("checkbox", name="slow").uncheck()
    curves = drawn(page, "curves")
    before = values_of(curves)
    top = curves.bounding_box()["y"]
    page.get_by_role("checkbox", name="slow").evaluate("box => box.focus({preventScroll: true})")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('#figures h2'))")

    for cell in (cells[1], cells[3]):
        cell.finish()
    watcher.look()
    expect(page.locator(".slices")).to_have_count(1)  # which is new, and above the reader's place
    mean = (cells[0].rows[-1]["dev"] + cells[1].rows[-1]["dev"]) / 2
    expect(curves.locator(".values tbody tr").last).to_contain_text(f"<i>fast</i>4{mean:.2f}")
    expect(curves.locator(".values tbody tr")).to_have_count(len(before))
    expect(page.get_by_role("checkbox", name="slow")).to_be_focused()
    expect(page.locator(".verdicts details").first).to_have_attribute("open", "")
    assert curves.bounding_box()["y"] == pytest.approx(top, abs=2) and page.evaluate("scrollY > 0 && isTheSameDocument")
    assert page.evaluate("String(getSelection())") == "Charts"

    text = page.locator("#scores").inner_text(), page.locator(".verdicts li > div").first.inner_text()
    page.reload()
    assert (page.locator("#scores").inner_text(), page.locator(".verdicts li > div").first.inner_text()) == text


def test_an_update_keeps_the_selected_runs_and_a_filter_that_is_half_typed(page, cells):
    for cell in cells[1:3]:
        cell.undo()
    watcher = Watcher(["outputs"])
    watcher.look()
    visit(page, "#view=explorer")
    box = page.get_by_role("checkbox", name="slow, seed 1")
    box.check()
    cells[1].finish()
    watcher.look()
    expect(page.locator("#count")).to_have_text("3 of 3 runs.")
    expect(box).to_be_focused()

    page.locator("#filter").press_sequentially("seed<5 train.lr<1")
    page.keyboard.press("ArrowLeft")
    cells[2].finish()
    watcher.look()
    expect(page.locator("#count")).to_have_text("4 of 4 runs.")
    page.keyboard.type("0.00")
    expect(page.locator("#filter")).to_have_value("seed<5 train.lr<0.001")
    expect(page.locator("#count")).to_have_text("2 of 4 runs.")
    expect(box).to_be_checked()


def train_and_hang(arguments):
    real = Trainer.step
    Trainer.step = lambda trainer, batch: time.sleep(600) if trainer.done == 2 else real(trainer, batch)
    experiments.train(*arguments)


def test_the_count_is_true_after_the_training_is_killed_and_after_it_starts_again(page, quick, no_images):
    command = [*quick, "dropout.p=0.1,0.3", "log_every=1"]
    training = runs.call(__file__, "train_and_hang", command)
    try:
        runs.wait_for(lambda: any('"step": 2' in path.read_text() for path in Path().glob("outputs/runs/*/*.jsonl")))
        watcher = Watcher(["outputs"])
        watcher.look()
        visit(page)
        page.locator("#progress a").click()
        expect(page.locator("#progress")).to_contain_text("0 done, 1 running")
        expect(page.locator("#scores")).to_contain_text("1 running")
    finally:
        os.kill(training.pid, signal.SIGKILL)
        training.join()
    watcher.look()
    expect(page.locator("#progress")).to_contain_text("0 done, 0 running")
    expect(page.locator("#progress tbody tr")).to_contain_text("interrupted2 of 4")
    expect(page.locator("#scores")).not_to_contain_text("running")
    assert "running" not in page.title()

    results = experiments.train(*command, "report=true")  # which writes a page that does not poll
    assert watcher.look() == {} and "data-version" in Path("outputs/reports/index.html").read_text()[:200]
    expect(page.locator("#scores")).to_contain_text(f"{results.arms['dev'].iloc[1]:.1f}")
    assert page.evaluate("isTheSameDocument")


def test_without_its_watcher_the_page_does_not_claim_to_know_what_runs(page, cells):
    cells[1].undo()
    cells[1].reach(2)
    Watcher(["outputs"]).look()
    page.clock.install()
    visit(page)
    line = page.locator("#progress p").first
    expect(line).to_contain_text("1 running, 0 failed; about", use_inner_text=True)
    page.clock.fast_forward(20_000)
    expect(page.get_by_role("alert")).to_contain_text("has not been watched since")
    expect(line).to_contain_text("when last seen, 3 done, 1 running", use_inner_text=True)
    assert "left" not in line.inner_text() and "running" not in page.title()

    cells[1].finish()
    (watcher := Watcher(["outputs"])).look()
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("#progress")).to_have_text("")
    watcher.close()
    expect(page.get_by_role("alert")).to_be_visible()
    shutil.move("outputs/reports/index.html", "mailed.html")
    page.goto(Path("mailed.html").resolve().as_uri())
    expect(page.locator("#overview")).to_contain_text("Fast is better")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_failed_cell_gives_its_cause_without_a_private_path(page, cells):
    watcher = Watcher(["outputs"])
    watcher.look()
    visit(page, "#study=rates")
    cells[2].fail(f"Cannot read /srv/the-lab/{getpass.getuser()}/words.txt </script><i>")
    watcher.look()
    expect(page.locator("#progress tbody tr")).to_be_visible()
    expect(page.locator("#progress tbody tr")).to_contain_text(
        "slow, seed 0failed: Cannot read .../words.txt </script>"
    )
    written = "".join(Path("outputs/reports", name).read_text() for name in ("index.html", "news.js", "update.js"))
    assert "the-lab" not in written and str(Path.cwd()) not in written and page.locator("i").count() == 0


def test_a_look_reads_only_what_changed_and_the_page_waits_while_cells_train(cells, monkeypatch):
    first, second, *_ = cells
    for cell in (first, second):
        cell.undo()
    monkeypatch.setattr(watch, "SHARE_OF_A_CORE", 1e-9)
    watcher, read, real = Watcher(["outputs"]), [], archive.intact_result
    watcher.look()
    first.reach(1)
    watcher.look()
    before = Path("outputs/reports/update.js").read_text()
    monkeypatch.setattr(archive, "intact_result", lambda run: read.append(run.path.resolve()) or real(run))
    first.reach(2)
    watcher.look(waits_for_page=False)
    assert read == []
    first.finish()
    second.reach(1)
    assert watcher.look(waits_for_page=False)["rates"].counts == {"done": 3, "running": 1}
    assert sorted(read) == sorted([first.path, second.path])
    assert watcher._building is None and Path("outputs/reports/update.js").read_text() == before

    second.finish()
    monkeypatch.setattr(watch, "SECONDS_BETWEEN_CELLS", 0)
    watcher.look(waits_for_page=False)
    runs.wait_for(lambda: Path("outputs/reports/update.js").read_text() != before)
    assert len(read) == 3


def test_a_cell_that_hangs_has_no_time_left_and_one_that_is_trained_again_runs(cells, monkeypatch):
    first, second, *_ = cells
    first.undo()
    first.reach(2)
    watcher = Watcher(["outputs"])
    assert watcher.look()["rates"].seconds_left
    monkeypatch.setattr(Stopwatch, "LEAST_STALL", 0)
    hung = watcher.look()["rates"]
    assert hung.cells[0].seconds_stalled and hung.seconds_left is hung.cells[0].seconds_left is None

    first.finish()
    with second.lock:
        RunFolder(second.path).repeat.path.mkdir()
        assert watcher.look()["rates"].counts == {"done": 3, "running": 1}
    assert not watcher.look()


def test_the_page_says_when_its_tables_are_behind_or_are_a_snapshot(page, cells):
    first, second, *_ = cells
    first.undo()
    second.undo()
    watcher = Watcher(["outputs"])
    for cell in (first, second):
        cell.reach(1)
        watcher.look()
    visit(page)
    first.finish()
    watcher.look(waits_for_page=False)
    expect(page.locator("#lag")).to_be_visible()
    watcher.look()
    expect(page.locator("#lag")).to_be_hidden()
    expect(page.locator("#snapshot")).to_be_hidden()
    watcher.close()
    page.reload()
    expect(page.locator("#snapshot")).to_contain_text(time.strftime("%Y"))


def test_the_command_watches_until_it_is_stopped(cells):
    watching = runs.start(["report", "outputs", "--watch"])
    runs.wait_for(Path("outputs/reports/news.js").exists)
    assert '<html lang="en" data-version=' in Path("outputs/reports/index.html").read_text()
    watching.terminate()
    assert runs.finish(watching) == 0 and '<html lang="en">' in Path("outputs/reports/index.html").read_text()


def test_a_pruned_search_shows_each_stopped_point_up_to_its_stop_and_the_effects(page, quick, no_images):
    grid = ["train.max_steps=16", "train.lr=0.001,0.01", "dropout.p=0.05,0.3"]
    results = experiments.train(*quick, *grid, "prune=true", "report=true")
    visit(page)
    page.locator("nav [data-study]").click()
    figure = drawn(page, "stopped")
    stored = [
        [(str(row["step"]), f"{row['dev']:.2f}") for row in runs.Folder(path).history() if "dev" in row]
        for path in Path("outputs/runs").iterdir()
    ]
    lines = {}
    for point, fate, step, score in values_of(figure):
        lines.setdefault((point, fate), []).append((step, score))
    assert sorted(lines.values()) == sorted(stored)
    ends = sorted((fate, int(line[-1][0])) for (_, fate), line in lines.items())
    assert ends == [("stopped", 2), ("stopped", 2), ("stopped", 4), ("went on", 16)]
    expect(figure.locator(".role-mark.mark-symbol").last.locator("path")).to_have_count(3)
    for key, effect in zip(results.effects["key"], results.effects["effect"], strict=True):
        expect(page.locator("#effects tr", has=page.get_by_text(key, exact=True))).to_contain_text(f"{effect:+.2f}")

    [survivor] = runs.folders("outputs")
    (survivor.path / "result.json").unlink()  # as it was before any point had reached its end
    assert experiments.load("outputs").write_report().problems == {}
    page.reload()
    assert max(int(step) for _, _, step, _ in values_of(drawn(page, "stopped"))) == 4
    survivor.fail("Out of memory")
    experiments.load("outputs").write_report()
    page.reload()
    assert {fate for _, fate, _, _ in values_of(drawn(page, "stopped"))} == {"stopped", "failed"}


def test_the_rounds_of_seeds_list_the_arms_that_got_more(page, quick, no_images, monkeypatch):
    runs.open_until_five_seeds(monkeypatch.setattr)
    Path("study").mkdir()
    arms = STUDY["arms"] | {"aside": {"overrides": ["train.lr=1e-3"]}}
    claim = STUDY["claims"][0] | {"metric": "uniformity", "checkpoint": "last"}
    Path("study/rates.yaml").write_text(json.dumps({"arms": arms, "claims": [claim]}))
    experiments.train(*quick, "study=rates", "seeds=auto", "max_seeds=7", "report=true", config_dir=".")
    visit(page, "#study=rates")
    expect(page.locator("#rounds td")).to_have_text(
        [
            *("3 seeds", "<i>fast</i>, slow, aside", "-", "9 of 9"),
            *("5 seeds", "<i>fast</i>, slow", "Fast is better (inconclusive)", "4 of 4"),
        ]
    )


@pytest.mark.parametrize("page", [1366, 390], indirect=True)
def test_each_claim_has_its_slices_and_none_of_the_items(page, cells, toy_data):
    experiments.load("outputs").write_report("untrained")
    visit(page, "#study=rates")
    dev = [cell.finished["best"]["dev"] for cell in cells]
    fast, slow, start = sum(dev[:2]) / 2, sum(dev[2:]) / 2, cells[0].finished["start"]["dev"]
    expect(page.locator(".slices")).to_have_count(3)
    for sliced, (a, b) in zip(page.locator(".slices").all(), [(fast, slow), (fast, start), (slow, start)], strict=True):
        sliced.get_by_text("Where they differ").click()
        assert sliced.locator("td").all_inner_texts()[:5] == ["All", "1,500", f"{a:.1f}", f"{b:.1f}", f"{a - b:+.1f}"]
        expect(sliced).to_contain_text("Overlap: ")
    check_fits_and_is_accessible(page)
    pairs = next(Path(toy_data).rglob("sts-dev.csv")).read_text().splitlines()
    shown = page.locator("#view").inner_text()
    assert not any(text in shown for pair in pairs for text in pair.split("\t")[5:])
