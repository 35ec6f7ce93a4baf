"""Nothing that is made for sharing has a secret, an absolute path, the user's name or the host's."""

import base64
import gzip
import re
import shlex
import shutil
from pathlib import Path

import pytest
import runs
import wandb
from PIL import Image

import experiments
from experiments.config import environment
from experiments.records import private
from simcse_core.data.hub import SAMPLE

SECRET = "sk0made0up0secret"  # with no character that Markdown or LaTeX would escape
SOURCE = """
def f(text, rng, key, headers, words, route):
    assert key.startswith("sk0") and headers == {"auth": ["Bearer " + key]} and route == "/v1/chat"
    return text + open(words).read()

class Refused:
    calls = 0
    def __init__(self, key, after):
        self.key, self.after = key, after
    def __call__(self, text, rng):
        self.calls += 1
        if self.calls > self.after:
            raise OSError(f"node7 refused {self.key} of zuleika, in {__file__}")
        return text + " dog"
"""
YAML = """_target_: mine.f
key: ${oc.env:MY_KEY}
headers: {auth: ["Bearer ${pairs.key}"]}
words: ${data.dir}/words.txt
route: /v1/chat
"""


@pytest.fixture
def lab(monkeypatch, tmp_path, toy_data, models):
    """A project, with its data and a model in a folder that has the user's name."""
    lab = tmp_path / "Shared drives (2)" / "zuleika" / "lab"
    shutil.copytree(models["bert"], lab / "my model")
    shutil.copytree(toy_data, lab / "data")
    (lab / "data/words.txt").write_text(" dog")
    for name in ("a", "b"):
        (lab / name).mkdir()
        (lab / name / "text.txt").write_text(f"{name}\n" + (SAMPLE / "corpus.txt").read_text())
    Path("work/conf/pairs").mkdir(parents=True)
    monkeypatch.chdir("work")
    Path("mine.py").write_text(SOURCE)
    Path("conf/pairs/mine.yaml").write_text(YAML)
    monkeypatch.setenv("MY_KEY", SECRET)
    monkeypatch.setenv("SIMCSE_DATA", str(lab / "data"))
    monkeypatch.setattr(private, "_private_names", lambda: {"zuleika": "USER", "node7": "HOST"})
    Image.new("1", (1, 1)).save(dot := tmp_path / "dot.png")
    monkeypatch.setattr("experiments.report.charts.vega.render", lambda _: {"png": dot.read_bytes(), "pdf": b""})
    monkeypatch.setattr("experiments.report.charts.printing.pdf_of", lambda chart: repr(chart.spec).encode())
    return lab


def content_of(*patterns):
    """With what the page has compressed, and without the breaks that LaTeX has in long words."""
    files = [path for pattern in patterns for path in Path().glob(pattern) if path.is_file()]
    assert len(files) >= len(patterns)
    texts = {path: path.read_bytes().decode(errors="ignore").replace(r"\allowbreak{}", "") for path in files}
    for path in (path for path in files if path.suffix == ".html"):
        for packed in re.findall(r"[>\"](H4sI[\w+/=]+)", texts[path]):
            texts[path] += gzip.decompress(base64.b64decode(packed)).decode()
    return texts


def files_with(texts, *words):
    return [(str(path), word) for path, text in texts.items() for word in words if word in text]


def test_everything_that_is_shared_is_clean_and_its_command_trains_the_same_cells(simcse, quick, lab, monkeypatch):
    corpora = f"data.corpus={lab}/a/text.txt,{lab}/b/text.txt"
    words = ["-cd", Path("conf").resolve(), "pairs=mine", f"model.name={lab}/my model", corpora, "seeds=[0,1]"]
    where = [f"output_dir={Path('outputs').resolve()}", "save_model=true", "wandb.mode=offline", "wandb.entity=zuleika"]
    said = simcse("train", "-m", *quick, *words, *where, "report=true").out
    wandb.teardown()
    said += simcse("report", f"baseline=data.corpus={lab}/a/text.txt").out + simcse("status").out
    for command in (
        "paper",
        "clean slim=slim",
        "runs out=runs.json",
        "table out=table.tex",
        "report slim",
        "dashboard",
    ):
        said += simcse(*command.split()).out
    simcse("eval", *quick, f"model.name={lab}/my model", "out=scores.json")

    assert SECRET not in said and not files_with(content_of("outputs/**/*"), SECRET)
    shared = ["outputs/reports/**/*", "outputs/paper/**/*", "outputs/runs/*/model/*", "slim/**/*", "*.json", "*.tex"]
    assert not files_with(content_of(*shared), SECRET, str(lab.parents[2]), "zuleika")
    assert not files_with(
        {"W&B": repr([run["config"] for run in runs.read_wandb("outputs")])}, str(lab.parents[2]), "zuleika"
    )
    report = Path("outputs/reports/sweep-data.corpus.md").read_text()
    assert "oc.env:MY" in report and "route=/v1/chat" in report and "## Claims" in report

    monkeypatch.setenv("SIMCSE_FILES", str(lab))
    command = next(line for line in report.splitlines() if line.startswith("    simcse train"))
    assert "4 already finished" in simcse(*shlex.split(command)[1:], "wandb.mode=disabled").out


@pytest.mark.parametrize(
    "study",
    [
        "arms: {a: {overrides: [pairs=mine, 'pairs.key=${oc.env:MY_KEY}']}}",
        "{overrides: [pairs=mine], arms: {a: {}}, grid: {pairs.key: ['${oc.env:MY_KEY}']}}",
    ],
)
def test_a_study_can_give_the_key_too(simcse, quick, lab, study):
    Path("conf/study").mkdir()
    Path("conf/study/keyed.yaml").write_text(study)
    said = simcse("train", *quick, "-cd", "conf", "study=keyed", "seed=0", "report=true").out
    assert SECRET not in said and not files_with(content_of("outputs/**/*"), SECRET)


def test_a_key_is_hidden_as_a_url_spells_it_too(monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "sk/a+b==")
    assert environment.expanded("${oc.env:OTHER_KEY}") == "sk/a+b=="
    assert environment.hidden("401 for ?key=sk%2Fa%2Bb%3D%3D") == "401 for ?key=${oc.env:OTHER_KEY}"


def test_a_setting_that_is_one_path_is_replaced_whole():
    settings = ["/mnt/Shared drives/bob/a=1.txt", r"C:\Users\John Smith\b.txt", "~bob/x/c.txt"]
    shown = private.PublicPaths({}).values([*settings, f"It read {settings[0]} twice"])
    assert shown == [".../a=1.txt", ".../b.txt", ".../c.txt", "It read .../a=1.txt twice"]


def test_another_value_of_the_variable_is_another_cell(quick, lab, monkeypatch):
    for key in (SECRET, "sk0another", SECRET):
        monkeypatch.setenv("MY_KEY", key)
        experiments.train(*quick, "pairs=mine", config_dir="conf")
    assert len(runs.results("outputs")) == 2


@pytest.mark.parametrize(("after", "code"), [(0, 2), (20, 1)])
def test_an_error_that_repeats_the_key_is_shown_without_it(simcse, quick, lab, after, code):
    plug_in = ["pairs._target_=mine.Refused", "+pairs.key=${oc.env:MY_KEY}", f"+pairs.after={after}"]
    said = simcse("train", *quick, *plug_in, "seeds=[0,1]", "report=true", code=code)
    assert "refused ${oc.env:MY_KEY}" in said.out + said.err and SECRET not in said.out + said.err
    if code == 1:
        simcse("clean", "slim=slim")
        assert not files_with(content_of("outputs/**/*"), SECRET)
        assert not files_with(content_of("outputs/reports/**/*", "slim/**/*"), "zuleika", "node7 ", str(lab.parents[2]))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("model.name=/scratch/bob/bert, and '/mnt/x y/z.txt'", "model.name=.../bert, and '.../x y/z.txt'"),
        (r"data.dir=C:\Users\bob\data", "data.dir=.../data"),
        ("/a/b/x.txt and /a/c/x.txt.", ".../x.txt and .../c/x.txt."),
        *((text, text) for text in ("owner/model", "../data", "https://a.org/b/c", "1 / 3", "50%/7%", "~/words.txt")),
    ],
)
def test_the_paths_of_another_machine(text, shown):
    assert private.PublicPaths({}).text(text) == shown == private.PublicPaths({}).text(shown)
