"""The page of some published studies, which has two models, untrained arms, and runs from before some keys existed."""

import json
import re
import shlex
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from random import Random

import pytest
import runs
from pages import download, drawn, go, rows_in
from playwright.sync_api import expect

import experiments
from experiments.records.private import made_public
from experiments.report.charts import vega
from simcse_core.errors import InputError

pytestmark = pytest.mark.slow
both_widths = pytest.mark.parametrize("page", [1366, 390], indirect=True)

PUBLISHED = Path(__file__).resolve().parents[3] / "outputs/published"
STUDIES = ["dropout-*", "temperature-*", "sts-*", "hard_negatives-*", "trajectory-*", "successors-tuning-*"]
TINY_DROPOUT = "dropout-cc91e8b28af1"

# What is wrong with the page as it stands, in words.
FAULTS = """() => {
  const faults = [], { scrollWidth, scrollHeight } = document.documentElement;
  if (scrollWidth > innerWidth || scrollHeight > 30000) faults.push(`the page is ${scrollWidth} by ${scrollHeight}`);
  faults.push(...document.querySelector("main").innerText.match(/\\b(NaN|undefined|Infinity)\\b|\\[object/g) ?? []);
  for (const box of document.querySelectorAll(".chart")) {
    const { top, bottom, height } = box.getBoundingClientRect(), svg = box.querySelector("svg");
    const fault = (what) => faults.push(`${box.parentElement.dataset.chart} ${what}`);
    if (!height || bottom < 0 || top > innerHeight || box.textContent === "There is nothing to show.") continue;
    if (!svg) { fault("is blank"); continue; }
    const width = svg.width.baseVal.value;
    if (height > 3000 || width > box.clientWidth + 1) fault(`is ${width} by ${height}, in ${box.clientWidth}`);
    const marks = [...svg.querySelectorAll(".role-mark > *")].map((mark) => mark.getBBox());
    if (!marks.some(({ width, height }) => width || height)) fault("has no marks");
    if (/NaN|Infinity/.test(svg.outerHTML)) fault("has a non-number");
  }
  return faults;
}"""
SETTLED = """async () => {
  for (let calm = 0; calm < 4; calm = document.querySelector("[aria-busy]") ? 0 : calm + 1) {
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  }
}"""


def copy_of(folder, patterns):
    for name in ("runs", "gold"):
        shutil.copytree(PUBLISHED / name, folder / name, dirs_exist_ok=True)
    (folder / "studies").mkdir(exist_ok=True)
    for path in (path for pattern in patterns for path in PUBLISHED.glob(f"studies/{pattern}")):
        shutil.copy(path, folder / "studies")
    return folder


def write_report(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vega, "render", lambda _: {"png": b"", "pdf": b""})
        return experiments.load(folder).write_report().page


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = copy_of(tmp_path_factory.mktemp("published"), STUDIES)
    run = runs.Folder(experiments.load(folder).best(f"study={TINY_DROPOUT}", "arm=p0.5").folder)
    result = run.result()
    run.write_result(result | {"checksum": None, "best": result["best"] | {"dev": None, "collapsed": True}})
    write_report(folder)
    return folder


@pytest.fixture(scope="module")
def results(outputs):
    return experiments.load(outputs)


def check_is_sound(page, after=""):
    page.evaluate(SETTLED)
    assert page.evaluate(FAULTS) == [], f"{after} at {page.url}"


def check_every_chart(page):
    for figure in page.locator("figure:visible").all():
        figure.scroll_into_view_if_needed()
        check_is_sound(page)


def ticks(figure, axis):
    labels = figure.locator(f"[aria-label^='{axis}-axis'] .role-axis-label text").all_text_contents()
    return [float(label.replace("\u2212", "-")) for label in labels if label]


def explore(page, state):
    go(page, f"view=explorer&{state}")
    expect(page.locator("#count")).not_to_be_empty()


@pytest.mark.parametrize(("study", "apart"), [("dropout", "Fixed 0.1"), ("temperature", "Dot product")])
def test_any_subset_of_arms_gives_sound_charts_and_an_empty_one_is_not_exported(page, study, apart):
    go(page, f"study={study}")
    page.get_by_role("checkbox", name=apart).uncheck()
    assert apart not in drawn(page, "score").locator("svg").text_content()
    check_every_chart(page)
    page.get_by_role("button", name="None").click()
    score = page.locator("[data-chart=score]")
    expect(score).to_contain_text("There is nothing to show.")
    for form in ("PNG", "SVG", "CSV"):
        for act in ("copy", "download"):
            page.locator("#said").evaluate("box => box.textContent = ''")
            score.locator("select").select_option(form)
            score.locator(f"[data-act={act}]").click()
            expect(page.locator("#said")).to_contain_text("nothing to export")
    page.get_by_role("checkbox", name=apart).check()
    check_every_chart(page)


def test_an_axis_with_one_value_is_labelled_with_that_value(page, results):
    go(page, "study=temperature")
    page.get_by_role("button", name="None").click()
    page.get_by_role("checkbox", name="0.05").check()
    assert ticks(drawn(page, "score"), "X") == [0.05]  # which is logarithmic
    run = results.best("study=sts", "arm=bert_first_last")
    explore(page, "run=sts:bert_first_last:0")
    plane = drawn(page, "plane")
    assert [*ticks(plane, "X"), *ticks(plane, "Y")] == pytest.approx([run.uniformity, run.alignment], rel=1e-3)
    assert ticks(drawn(page, "curves"), "Y") == pytest.approx([run.dev], rel=1e-3)


def random_filter(rng, rows, columns):
    """Mostly one that some runs pass, in any of the ways to write it."""

    def written(value):
        if isinstance(value, list):
            return f"[{rng.choice([',', ', ']).join(map(written, value))}]"
        if isinstance(value, str):
            return rng.choice([value] * 8 + [value.upper(), value[:-1]])
        if isinstance(value, float):
            return rng.choice([repr(value), f"{value:.17e}", f"{value:.2f}"])
        return rng.choice([json.dumps(value), str(value)])

    column = rng.choice(columns)
    values = [row.get(column) for row in rng.sample(rows, rng.choice([1, 1, 2, 3]))]
    key = rng.choice([column, {"pairs.name": "pairs", "method.name": "method"}.get(column, column)] * 15 + ["typo"])
    if rng.random() < (0.5 if isinstance(values[0], int | float) else 0.03):
        return f"{key}{rng.choice(['<', '<=', '>', '>='])}{written(values[0])}"
    return f"{key}{rng.choice(['=', '=', '==', '!='])}{','.join(map(written, values))}"


def test_the_page_and_the_command_agree_on_random_filters(page, outputs, results, simcse):
    rows = [run.row for run in results.ranked()]
    columns = list(dict.fromkeys(column for row in rows for column in row if column not in ("wandb.entity", "folder")))
    columns = [name for name in columns if all(made_public(row.get(name)) == row.get(name) for row in rows[::20])]
    varying = [name for name in columns if len({repr(row.get(name)) for row in rows}) > 1]
    rng, outcomes = Random(0), Counter()
    by_hand = [["method.name=simcse"], ["dev<1"], ["collapsed=true"], ["train.lr=null"], ["seed=0 dev>70"]]
    cases = [[random_filter(rng, rows, rng.choice([columns, varying])) for _ in range(1 + i % 2)] for i in range(200)]
    explore(page, "column=cell&column=arm")
    for filters in by_hand + cases:
        page.locator("#filter").fill(shlex.join(filters))
        try:
            wanted = [run.row for run in results.ranked(*filters)]
        except InputError:
            outcomes["refused"] += 1
            assert re.search("No run has|needs a number", page.inner_text("#count")), filters
            continue
        if filters in by_hand:
            wanted = json.loads(simcse("runs", outputs, *filters, "format=json").out)
        outcomes["all" if len(wanted) == len(rows) else "some" if wanted else "none"] += 1
        assert page.inner_text("#count") == f"{len(wanted)} of {len(rows)} runs.", filters
        if 0 < len(wanted) < len(rows):
            found = rows_in(page, page.locator(".exportable:has(#runs)"))
            names = [sorted((row["study"], row["arm"], row["cell"]) for row in some) for some in (found, wanted)]
            assert names[0] == names[1], filters
    assert outcomes["some"] > 60 and min(outcomes[kind] for kind in ("all", "none", "refused")) > 3


def test_an_untrained_model_has_no_learning_rate(page, results):
    untrained = results.runs[results.runs["loss.objective"] == "none"]
    assert len(untrained) > 3 and untrained["train.lr"].isna().all() and untrained["model.pooler"].notna().all()
    assert results.ranked("train.lr>0", "loss.objective=none") == []
    assert len(results["sts-a6bace86d681"].pivot("train.lr>0", rows="arm")) == 1  # of its two arms
    explore(page, "filter=study%3Dsts-a6bace86d681&setting=train.lr")
    trained = results.ranked("study=sts-a6bace86d681", "loss.objective!=none")
    assert [row["Arm"] for row in rows_in(page, drawn(page, "against"))] == [trained[0].label]


def test_a_cell_equals_itself_and_an_old_run_has_the_later_keys(page, results):
    [(cell, _)] = Counter(run.cell for run in results.ranked("loss.objective!=none")).most_common(1)
    explore(page, f"filter=cell%3D{cell}")
    page.get_by_role("button", name="Select these").click()
    assert page.locator("#differences tbody tr").count() > 1
    expect(page.locator("#differences th")).to_have_text(["Arm"])
    old, new = (
        results.best(f"study={TINY_DROPOUT}", "arm=p0.1"),
        results.best("study=successors-tuning", "method=simcse"),
    )
    assert (
        "train.layer_decay"
        not in json.loads((PUBLISHED / f"studies/{TINY_DROPOUT}.json").read_text())["arms"][0]["settings"]
    )
    explore(page, "&".join(f"run={run.study}:{run.arm}:{run.seed}".replace(" ", "+") for run in (old, new)))
    expect(page.locator("#differences tbody tr")).to_have_count(2)
    headings = page.locator("#differences th").all_inner_texts()
    assert "train.lr" in headings and not any(re.match(r"views\.|train\.layer_decay|method\.", key) for key in headings)


def test_a_legend_names_the_model_only_when_two_differ_in_it(page):
    explore(page, f"run=dropout:p0.1:4&run={TINY_DROPOUT}:p0.1:0")
    legend = drawn(page, "curves").locator(".role-legend-label")
    expect(legend).to_have_text([re.compile("^BERT-base.*p = 0.1"), re.compile("^BERT-tiny.*p = 0.1")])
    explore(page, "run=dropout:p0:4&run=dropout:p0.1:4")
    expect(drawn(page, "curves").locator(".role-legend-label")).to_have_text(["p = 0", "p = 0.1"])


def test_links_last_when_the_name_passes_to_another_table_or_a_round_renames_the_file(page):
    folder = copy_of(Path("outputs").resolve(), [f"{TINY_DROPOUT}.json"])
    page.goto(write_report(folder).as_uri())
    page.locator(".matrix tr", has_text="The fixed mask is worst").get_by_role("link").click()
    expect(page.locator(".chosen")).to_be_visible()
    of_claim = page.url
    page.get_by_role("link", name="Explore its runs").click()
    expect(page.locator("#filter")).to_have_value("study=dropout")
    page.locator("#runs input").first.check()
    of_runs = page.url
    go(page, "study=dropout")
    expect(page.locator("#view h1")).to_have_text("Dropout rate")
    typed = page.url

    (folder / f"studies/{TINY_DROPOUT}.json").rename(folder / "studies/dropout-0123456789ab.json")
    write_report(copy_of(folder, ["dropout-c4f*"]))
    for link in (typed, of_claim):
        page.goto("about:blank")
        page.goto(link)
        expect(page.locator("#view h1 + p")).to_contain_text("BERT-tiny")
    expect(page.locator(".chosen")).to_contain_text("The fixed mask is worst")
    page.goto(of_runs)
    expect(page.locator("#filter")).to_have_value("study=dropout-0123456789ab")
    expect(page.locator("#runs tr:has(input:checked)")).to_contain_text("BERT-tiny")
    go(page, "study=dropout")
    expect(page.locator("#view h1 + p")).to_contain_text("BERT-base")


@pytest.mark.parametrize("page", [1366], indirect=True)
def test_the_overview_sums_up_shows_every_model_and_counts_as_the_studies_do(page, results):
    verdicts = results.claims.drop_duplicates(["study", "claim"])["claim verdict"]
    held, reversed_ = verdicts.str.startswith("holds").sum(), (verdicts == "reverses").sum()
    still_open = verdicts.isin(["inconclusive", "no verdict"]).sum()
    tied = len(verdicts) - held - reversed_ - still_open
    lines = [f"Held: {held}", f"Reversed: {reversed_}", f"Tied: {tied}", f"Open: {still_open}"]
    expect(page.locator("#summary dt")).to_have_text(lines)
    expect(page.locator("#summary")).to_be_in_viewport(ratio=1)
    assert page.locator("#summary a").count() == page.locator(".matrix a").count() == len(verdicts)

    page.locator(".matrix tbody tr").last.scroll_into_view_if_needed()
    assert page.locator(".matrix thead th").count() == 6 and page.evaluate("scrollY") > 500
    for heading in page.locator(".matrix thead th").all():
        expect(heading).to_be_in_viewport(ratio=0.99)

    counted = page.locator(".matrix a", has_text=re.compile(r"\d of \d"))
    counts = counted.evaluate_all(r"links => links.map((link) => [link.hash, link.innerText.match(/\d+ of \d+/)[0]])")
    assert len(counts) > 5 and "not judged" in " ".join(counted.all_inner_texts())
    for link, count in counts:
        go(page, link)
        expect(page.locator(f".chosen[data-claim='{link.rpartition('=')[2]}']")).to_contain_text(f"{count} comparisons")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_every_table_that_is_copied_as_latex_fits_a_paper(page):
    tables = []
    for state in ("view=overview", "study=sts-e6555c6de906", "study=dropout"):
        go(page, state)
        expect(page.locator("h1:visible")).not_to_have_count(0)
        check_is_sound(page)
        page.locator("main details").evaluate_all("all => all.forEach((one) => one.open = !one.matches('.values'))")
        for menu in page.locator(".export:visible", has_text="LaTeX").all():
            tables.append(download(page, menu.locator(".."), "LaTeX").decode())
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\textwidth=455pt\columnsep=17pt\begin{document}"
    Path("p.tex").write_text(start + "\n\\clearpage\n".join(tables) + r"\end{document}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "p.tex"], capture_output=True, check=True, text=True).stdout
    assert len(tables) > 10 and "Overfull" not in log and "too large" not in log


def test_the_score_against_a_setting_and_the_parallel_coordinates_show_each_arms_mean(page, results):
    wanted = results["temperature"].runs.groupby(["label", "loss.temperature"])["last"].mean()
    explore(page, "filter=study%3Dtemperature%20seed%3D0")  # the charts still take every seed
    page.locator("#score").select_option("last")
    page.locator("#setting").select_option("loss.temperature")
    against = drawn(page, "against")
    expect(against.locator(".role-mark.mark-symbol path")).to_have_count(len(wanted))
    found = {(row["Arm"], float(row["loss.temperature"])): float(row["last"]) for row in rows_in(page, against)}
    assert found == pytest.approx(wanted.to_dict(), abs=0.006)

    page.locator("#axis").select_option("train.lr")
    page.reload()
    parallel = drawn(page, "parallel")
    expect(parallel.locator(".role-mark.mark-line path")).to_have_count(len(wanted))
    axes = parallel.locator(".role-axis-label text").all_text_contents()
    assert axes == ["loss.temperature", "loss.similarity", "train.lr", "last"]
    ends = parallel.locator(".role-mark.mark-line path").evaluate_all(
        "lines => lines.map((line) => [-line.getPointAtLength(1e6).y, line.__data__.datum.Arm])"
    )
    assert [label for _, label in sorted(ends)] == [label for label, _ in wanted.sort_values().index]

    explore(page, f"filter=study%3D{TINY_DROPOUT}")  # an arm with a seed that collapsed has no mean
    labels = {row["Arm"] for row in rows_in(page, drawn(page, "against"))}
    assert "p = 0.3" in labels and "p = 0.5" not in labels


def test_the_filter_offers_keys_and_then_values(page, results):
    explore(page, "")
    page.locator("#filter").press_sequentially("seed=0 objec")
    page.locator("#offers").get_by_role("button", name="loss.objective").click()
    expect(page.locator("#offers button")).to_have_text(["contrastive", "none"])
    page.keyboard.type("contrastive label=fix")
    page.locator("#offers").get_by_role("button", name="Fixed 0.1").first.press("Enter")
    expect(page.locator("#filter")).to_have_value('seed=0 loss.objective=contrastive label="Fixed 0.1" ')
    expect(page.locator("#count")).to_contain_text(f"{len(results.ranked('seed=0', 'label=Fixed 0.1'))} of")


def test_a_search_counts_and_finds_any_text_of_a_study(page):
    page.locator("#search").fill("fixed mask is worst")
    expect(page.locator("#found")).to_contain_text("2 studies and 1 claim.")
    page.locator("#search").fill("Download")  # which every study's view has, and none says
    expect(page.locator("#found")).to_contain_text("0 studies")
    page.locator("#search").fill("study=temperature")  # in its command alone
    expect(page.locator("nav li:visible")).to_contain_text(["Temperature"])
    page.reload()
    expect(page.locator("#found")).to_contain_text("1 study and 0 claims")
    expect(page.locator(".matrix")).to_be_hidden()
    explore(page, "filter=collapsed")
    expect(page.locator("#runs tbody tr")).to_contain_text(["p = 0.5"])


@pytest.mark.parametrize("page", [390], indirect=True)
def test_on_a_phone_a_tooltip_stays_on_the_screen(page):
    explore(page, f"run=dropout:p0.1:4&run={TINY_DROPOUT}:p0.1:0&by=seed")
    points = drawn(page, "curves").locator(".role-mark.mark-symbol path")
    for point in (points.first, points.nth(2), points.nth(8), points.last):
        point.tap(force=True)
        expect(page.locator("#vg-tooltip-element")).to_contain_text("p = 0.1")
        expect(page.locator("#vg-tooltip-element")).to_be_in_viewport(ratio=1)


def test_the_skip_link_keeps_the_view_and_a_command_is_copied(page):
    page.goto(f"{page.url}#study=dropout")
    page.reload()
    expect(page.locator("#view h1")).to_have_text("Dropout rate")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Explore its runs")).to_be_focused()
    page.get_by_role("button", name="Copy the command").last.click()
    expect(page.locator("#said")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").startswith("simcse train study=dropout")


@both_widths
@pytest.mark.parametrize("start", ["study=dropout", "view=explorer"])
def test_a_walk_of_random_clicks_leaves_every_view_sound(page, start):
    rng = Random(f"{start} {page.viewport_size['width']}")
    kinds = {"main input[type=checkbox]": 8, "main select": 6, "main button:enabled": 6, "main summary": 1}
    kinds |= {"#offers button": 4, "input[type=search]": 2, "main a, nav a": 1}
    texts = [
        "",
        "",
        "dropout",
        "seed=0 dev>70",
        "loss.objective=none",
        "collapsed=true",
        "dev>",
        '"',
        "study=sts",
        "=<",
    ]
    go(page, start)
    check_is_sound(page)
    for step in range(60):
        present = {kind: weight for kind, weight in kinds.items() if page.locator(kind).filter(visible=True).count()}
        [kind] = rng.choices(list(present), list(present.values()))
        controls = page.locator(kind).filter(visible=True)
        control = controls.nth(rng.randrange(controls.count()))
        what = f"step {step}, {control.evaluate('one => one.outerHTML')[:100]}"
        if kind == "main select":
            control.select_option(index=rng.randrange(control.locator("option").count()))
        elif kind == "input[type=search]":
            control.fill(rng.choice(texts))
        else:
            control.click()
        check_is_sound(page, what)
        if figures := page.locator("figure:visible").all():
            rng.choice(figures).scroll_into_view_if_needed()
            check_is_sound(page, what)
        elif not page.locator("#view h1").count():
            go(page, start)
            check_is_sound(page)
