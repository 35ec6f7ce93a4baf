"""index.html in a real browser, offline, at a desktop's width and a phone's."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import runs
from markdown_it import MarkdownIt
from pages import check_fits_and_is_accessible, download, drawn, go
from PIL import Image
from playwright.sync_api import expect

import experiments
from experiments.report.charts import vega

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
both_widths = pytest.mark.parametrize("page", [1200, 380], indirect=True)

ODD = ["<b>50%_&$</b>", "=1+1", '[x] </script> \\ ^~{|} é " \u4e2d']
RATES = [0.01, 1e-9, 2e-9]  # the last two arms' curves lie on each other
STUDY = {
    "title": "Odd <i>names</i>",
    "source": "Table 0",
    "axis": "train.lr",
    "tasks": ["sts16"],
    "arms": {
        f"arm{i}": {"label": label, "overrides": [f"train.lr={rate}"], "paper": 80 - i}
        for i, (label, rate) in enumerate(zip(ODD, RATES, strict=True))
    },
    "claims": [
        {"text": "Training moves it", "metric": "uniformity", "higher": "arm0", "lower": "arm1"},
        {"text": "100% <i>better</i>", "higher": "arm1", "lower": "arm2"},
    ],
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory, quick, toy_data):
    folder = tmp_path_factory.mktemp("page")
    (folder / "study").mkdir()
    (folder / "study/odd.yaml").write_text(json.dumps(STUDY))
    shared = [*quick, f"data.dir={toy_data}", "data.corpus=null", "data.dev=stsb_dev", f"output_dir={folder}/outputs"]
    experiments.train(*shared, "study=odd", "seeds=[0,1]", config_dir=folder)
    experiments.train(*shared, "dropout.p=0,0.3")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vega, "render", lambda _: {"png": b"", "pdf": b""})
        experiments.load(folder / "outputs").write_report()
    return folder / "outputs"


def stored(outputs, rate):
    return [folder for folder in runs.folders(outputs) if folder.result()["config"]["train"]["lr"] == rate]


@both_widths
def test_the_overview_gives_each_verdict_and_leads_to_its_evidence(page, outputs):
    [_, claim] = experiments.load(outputs)["odd"].claims.to_dict("records")
    row = page.locator(".matrix tr", has_text="100% <i>better</i>")
    expect(row).to_contain_text(f"{claim['verdict']}")
    expect(row).to_contain_text(f"gap {claim['difference']:+.2f}, paper +1.0")
    assert row.locator("td").get_attribute("data-label").endswith(", 4 steps") and page.locator("svg").count() == 0
    check_fits_and_is_accessible(page)
    row.get_by_role("link").click()
    expect(page.locator(".chosen")).to_contain_text(claim["sentence"])
    expect(page.locator(".chosen table").first).to_be_visible()
    assert page.locator("[data-chart=cosines] svg").count() == 0  # it has not been seen
    for name in ("score", "curves", "gradients", "trajectories", "plane", "singular-values", "cosines"):
        drawn(page, name)
    check_fits_and_is_accessible(page)
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(one => one.scrollWidth <= one.clientWidth)")
    page.go_back()
    expect(row).to_be_visible()


def test_search_and_links_that_are_old_or_wrong(page):
    page.get_by_role("searchbox").fill("1+1")
    expect(page.locator("nav li:visible")).to_have_count(1)
    page.reload()
    expect(page.locator("nav li:visible")).to_contain_text("Odd <i>names</i>")
    go(page, "odd")
    expect(page.locator("#view h1")).to_have_text("Odd <i>names</i>")
    go(page, "study=<i>gone")
    expect(page.locator("#view h1")).to_have_text("This report has no study <i>gone")


@both_widths
def test_an_isolated_arms_tooltip_has_its_stored_value_and_survives_a_resize_and_a_reload(page, outputs):
    go(page, "study=odd")
    page.get_by_role("button", name="None").click()
    page.get_by_role("checkbox", name=ODD[1]).check()
    size = page.viewport_size
    page.set_viewport_size(size | {"width": size["width"] - 20})
    page.reload()
    curves = drawn(page, "curves")
    points, last = (
        curves.locator(".role-mark.mark-symbol path"),
        [one.result()["last"] for one in stored(outputs, 1e-9)],
    )
    expect(points).to_have_count(3)
    points.last.tap() if size["width"] < 500 else points.last.hover()
    tooltip, score = page.locator("#vg-tooltip-element"), f"{np.mean([one['dev'] for one in last]):.2f}"
    expect(tooltip.locator("td.value").first).to_have_text(ODD[1])
    assert tooltip.locator("td.value").all_inner_texts()[1:3] == ["4", score.replace("-", "\u2212")]
    assert tooltip.locator("td.key").all_inner_texts()[2].startswith("STS-B dev, Spearman")
    curves.get_by_text("Values").press("Enter")
    expect(curves.locator(".values tbody tr").last).to_contain_text(f"{ODD[1]}4{score}")


@both_widths
def test_the_explorer_filters_sorts_and_compares(page, outputs):
    page.get_by_role("link", name="Explore the runs").click()
    expect(page.locator("#count")).to_have_text("8 of 8 runs.")
    page.locator("#filter").fill("lr=1")
    expect(page.locator("#count")).to_have_text("No run has a value of lr.")
    page.locator("#filter").fill('study=odd train.lr!=2e-9 seed < 5 "sts-b dev"')
    page.locator("#column").select_option("sts16")
    page.get_by_role("button", name="sts16").click()
    wanted = sorted(
        (one.result()["scores"]["sts16"] for rate in RATES[:2] for one in stored(outputs, rate)), reverse=True
    )
    assert page.locator("#runs td:last-child").all_inner_texts() == [f"{score:.2f}" for score in wanted]
    page.get_by_role("button", name="Select these").click()
    page.locator("#metric").select_option("loss")
    page.reload()
    expect(page.locator("#differences th")).to_have_text(["Arm", "train.lr"])
    curves = drawn(page, "curves")
    rows = list(csv.DictReader(io.StringIO(download(page, curves, "CSV").decode())))
    [last] = [row for row in rows if (row["Arm"], row["Step"]) == (ODD[0], "4")]
    assert float(last["Loss"]) == pytest.approx(
        np.mean([one.history()[-1]["loss"] for one in stored(outputs, 0.01)]), 1e-3
    )
    page.locator("#by").select_option("seed")
    expect(drawn(page, "curves").locator(".role-mark.mark-line path")).to_have_count(4)
    expect(drawn(page, "plane").locator(".role-mark.mark-symbol path")).to_have_count(4)
    check_fits_and_is_accessible(page)


@both_widths
def test_tables_and_figures_are_exported_and_names_stay_text(page, outputs):
    go(page, "study=odd")
    scores, tests = (page.locator(".exportable", has_text=heading).first for heading in ("Untrained", "Test sets"))
    assert download(page, scores, "CSV") == (outputs / "reports/odd.csv").read_bytes()
    assert download(page, tests, "LaTeX") == (outputs / "reports/odd.paper.tex").read_bytes()
    assert [row[0] for row in csv.reader(io.StringIO(download(page, tests, "CSV").decode()))][1:] == [
        ODD[0],
        "'=1+1",
        ODD[2],
    ]
    html = MarkdownIt("commonmark").enable("table").render(download(page, scores, "Markdown").decode())
    assert "<td>&lt;b&gt;50%_&amp;$&lt;/b&gt;</td>" in html
    scores.locator("[data-act=copy]").click()
    expect(page.locator("#said")).to_have_text("Copied as Markdown")
    assert page.evaluate("navigator.clipboard.readText()").startswith("| Arm | Seeds |")
    curves = drawn(page, "curves")
    assert ODD[0] in "".join(ElementTree.fromstring(download(page, curves, "SVG")).itertext())
    assert Image.open(io.BytesIO(download(page, curves, "PNG"))).width > 600
    table = download(page, scores, "LaTeX").decode()
    go(page, "view=explorer&filter=study%3Dodd")
    chosen = page.locator(".exportable:visible", has=page.locator("[data-name=runs]"))
    expect(chosen).to_contain_text(ODD[0])
    html = MarkdownIt("commonmark").enable("table").render(download(page, chosen, "Markdown").decode())
    assert "<td>&lt;b&gt;50%_&amp;$&lt;/b&gt;</td>" in html
    table += download(page, chosen, "LaTeX").decode()
    if shutil.which("pdflatex"):
        Path("p.tex").write_text(
            rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{table}\end{{document}}"
        )
        log = subprocess.run(["pdflatex", "-halt-on-error", "p.tex"], capture_output=True, check=True, text=True)
        assert "Overfull" not in log.stdout
