"""The commands and code of the README, the docs and `--help` do what they say, on a toy model and for two steps."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import runs
import toys
from nbclient import NotebookClient
from PIL import Image

import experiments
from experiments.cli import usage
from experiments.config.overrides import is_sweep, key_of, parse
from experiments.config.schema import flatten
from experiments.planning.expand import expand
from experiments.planning.request import Request
from experiments.report.charts import vega

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FOLDERS = ("augment", "conf", "experiments", "simcse_core")
START_PROCESSES = ("hydra/launcher", "workers=", "torchrun", "simcse bench")
WRITES = {
    "report": "outputs/reports/index.html",
    "log": "outputs/wandb/offline-run-*",
    "dashboard": "outputs/wandb/w*.json",
}
SAYS = {"status": " done, 0 running", "pairs": "Changed: ", "eval": " x 100", "bench": "GFLOP", "table": "the best"}
SAYS |= {"compare": "Against the rest", "doctor": "Failed: 0.", "fetch": "fetched and checked"}


def blocks(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def commands():
    lines = [line for block in blocks("bash") for line in block.replace("\\\n", "").splitlines()]
    lines += [f"simcse {example}" for command in usage.COMMANDS.values() for example in command.examples]
    return list(dict.fromkeys(shlex.join(shlex.split(line, comments=True)) for line in lines))


def cases():
    for command in commands():
        if command.startswith(("simcse", "torchrun")) and "outputs/published" not in command:  # see test_published
            is_slow = " study=" in command or any(s in command for s in START_PROCESSES)
            is_slow |= "simcse train" in command and command not in PAGES[0].read_text()  # the README's stay quick
            yield pytest.param(command, marks=[pytest.mark.slow] if is_slow else [])


@pytest.fixture
def small(models, toy_data, monkeypatch, fake_wordnet):
    """The files that the examples name, and overrides that shrink a command."""
    monkeypatch.setenv("SIMCSE_DATA", str(toy_data))
    Image.new("1", (1, 1)).save("dot.png")
    monkeypatch.setattr(vega, "render", lambda *_: {"png": Path("dot.png").read_bytes(), "pdf": b""})
    shutil.copytree(ROOT / "docs/example", ".", dirs_exist_ok=True)
    sentences = toys.SENTENCES[:40]
    Path("FILE").write_text("\n".join(sentences))
    Path("reviews.csv").write_text("stars,text\n" + "".join(f'5,"{text}"\n' for text in sentences))
    Path("pairs.tsv").write_text("anchor\tpositive\n" + "".join(f"{text}\tso {text}\n" for text in sentences))
    graded = "".join(f"{a},{b},{score + 1}\n" for a, b, score in toys.scored_pairs(60, 0))
    Path("graded.csv").write_text("sentence1,sentence2,score\n" + graded)
    toys.save_own_tasks()
    toys.write_table("more_tickets.csv", ["subject", "team"], toys.labelled_texts(60, 6))
    for seed, name in enumerate(["dev.csv", "test.csv"], 6):
        labelled = [(a, b, int(shared > 2)) for a, b, shared in toys.scored_pairs(60, seed)]
        toys.write_table(name, ["sentence1", "sentence2", "label"], labelled)
    model = [f"model.name={models['bert']}", f"model.masked_lm={models['bert']}", "precision=fp32"]
    return [*model, "train.max_steps=2", "train.batch_size=8", "post.flow_steps=2"]


@pytest.mark.parametrize("command", [case for case in cases() if "simcse train" in case.values[0]])
def test_a_command_is_valid_as_printed(small, command):
    """The next test shrinks each command, and so would hide a wrong value of a key that it sets."""
    parsed = usage.parser("train").parse_intermixed_args(shlex.split(command.partition("simcse train")[2]))
    request = Request(parsed.words, parsed.config_dir, parsed.multirun)
    assert request.is_search or expand(request.composer, request.overrides)[0].arms


def shrunk(command, argv, small):
    argv = [*argv, *small]
    if "method.teacher=" in command:
        argv += [small[0].replace("model.name", "method.teacher"), "arms=[simcse,rankcse]"]
    if "simcse bench" in command and "eval.tasks" in command:
        argv.append("eval.tasks=[cr_dev]")
    if "simcse bench work=" in command:
        argv.append("work=encode")
    if "study=transfer" in command:
        argv.append("arms=[bert_mean]")
    if "bert_whitening" in command:  # on one toy model, it would equal the arm roberta_whitening
        argv.append("arms=[unsup_bert]")
    if " study=" in command and "seed" not in command:
        argv.append("seeds=[0]")
    if "prune=true" in command:
        argv += ["eval.every=1", "confirm=2"]
    if "seeds=auto" in command:
        argv += ["arms=[p0,p0.1]", "max_seeds=3"]
    if "data.rows=1000," in command:
        argv.append("data.rows=8,null")
    if "optuna" in command:
        argv.append("hydra.sweeper.n_trials=2")
    if "wiki1m_head" in command:
        argv.append("data.corpus=FILE")
    if "simcse bench study=" in command and "arms=" not in command:
        argv.append("arms=[p0.1]")
    if "slurm" in command:
        argv.append("dry_run=true")
    return argv


def check_that_its_settings_were_used(printed, added):
    configs = [flatten(result["config"]) for result in runs.results("outputs")]
    for override in printed:
        key = key_of(override)
        if key in configs[0] and key not in map(key_of, added) and "interval" not in override:
            values = list(parse(override).sweep_iterator()) if is_sweep(override) else [parse(override).value()]
            if key == "data.where":  # which is stored as lists of texts
                values = [{column: [str(wanted)] for column, wanted in value.items()} for value in values]
            if override == "seeds=auto":
                key, values = "auto_seeds", [True]
            if "prune=true" in printed and is_sweep(override):  # a stopped point has no result
                assert any(config[key] in values for config in configs), override
                continue
            assert all(value in [config.get(key) for config in configs] for value in values), override


@pytest.mark.parametrize("command", list(cases()))
def test_a_command(simcse, small, monkeypatch, command):
    launcher, _, rest = command.partition("simcse ")
    name, *printed = argv = shlex.split(rest)
    if usage.COMMANDS[name].reads_folders:
        sweep = ["train", "-m", "scale=sample", "dropout.p=0,0.1", *small, "report=false"]
        simcse(*sweep, *(["train.lr=1e-4,1e-3"] if "train.lr" in command else []))
        if "baseline=method=" in command:
            simcse("train", "-m", "scale=sample", "method=simcse,arccse", *small, "report=false")
        if "theirs" in argv:
            simcse(*sweep, "seed=7", "output_dir=theirs")
        monkeypatch.setenv("WANDB_MODE", "offline")
    else:
        argv = shrunk(command, argv, small)
    if launcher:
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
        meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        torchrun = [Path(runs.SIMCSE).with_name("torchrun"), *meeting, *launcher.split()[1:]]
        done = subprocess.run([*torchrun, runs.SIMCSE, *argv], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        out = done.stdout
    else:
        out = simcse(*argv).out
    if "wandb" in sys.modules:
        sys.modules["wandb"].teardown()

    options = dict(word.partition("=")[::2] for word in printed)
    if "out" in options or "slim" in options:
        assert Path(options.get("out") or options["slim"]).stat().st_size
    elif "dry_run=true" in argv:
        assert "Time: about" in out and not Path("outputs").exists()
    elif name == "train":
        check_that_its_settings_were_used(printed, added=argv[1 + len(printed) :])
    elif name == "runs":
        assert any(result["id"] in out for result in runs.results("outputs"))
    elif name == "clean":
        assert ("Removed" if "remove" in options else "Nothing was removed") in out
    elif name in WRITES:
        assert list(Path().glob(WRITES[name]))
    elif name == "bench" and "study" in options:
        assert "Cells an hour" in out
    elif name == "bench" and "work" in options:
        assert "Encode a list" in out
    elif name == "bench" and "eval.tasks" in options:
        assert "at once" in out
    else:
        assert SAYS[name] in out


def test_every_other_line_is_a_target_of_the_makefile():
    targets = {f"make {name}" for name in re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)}
    others = {command for command in commands() if not command.startswith(("simcse", "torchrun"))}
    assert others <= {*targets, "source .venv/bin/activate", "pip install ."}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks("python", [page])], ids=lambda page: page.name)
def test_the_python(simcse, small, monkeypatch, page):
    train = experiments.train
    monkeypatch.setattr(
        experiments, "train", lambda *words, **settings: train(*words, *small, **settings), raising=False
    )
    if page.name == "models.md":
        simcse("train", "scale=sample", *small)
        runs.folders("outputs")[0].path.rename("outputs/runs/NAME")
    names = {}
    for block in blocks("python", [page]):
        exec(block, names)
    if page.name == "models.md":
        assert names["model"].search("A cat sleeps.", top_k=1) == [("A cat sleeps.", pytest.approx(1))]
    elif page.name == "README.md":
        embeddings = names["model"].encode(["A dog runs.", "A cat sleeps."])
        assert embeddings.norm(dim=1).tolist() == pytest.approx([1, 1])
        assert names["both_ways"](embeddings, embeddings, None, 0.05, 0.5).ndim == 0
    elif page.name == "extending.md":
        assert set(names["repeat_words"]("a b c", names["Random"](0), 0.9).split()) == {"a", "b", "c"}
    else:
        assert set(names["results"].runs["cell"]) == {result["id"] for result in runs.results("outputs")}


def test_each_file_that_the_manual_prints_is_an_example_that_the_commands_use():
    examples = [path.read_text() for kind in ("py", "yaml") for path in ROOT.glob(f"docs/example/**/*.{kind}")]
    printed = blocks("yaml") + [block for block in blocks("python") if "def " in block]
    assert printed and [block for block in printed if not any(text.endswith(block) for text in examples)] == []


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_the_tutorial_runs_in_jupyter_and_ends_in_a_pdf(small):
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    shrink = "import experiments\ntrain = experiments.train\n"
    shrink += f"experiments.train = lambda *words, **settings: train(*words, *{small}, **settings)"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(shrink))
    NotebookClient(notebook, timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    html = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert re.findall(r'<progress value="(\d+)" max="\1"></progress> (\d+)/\2 cells', html)[:3] == [
        ("12", "6"),
        *[("6", "3")] * 2,
    ]
    assert html.count("<table") == 8 and "my_ideas.swap_neighbours" in html
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    warnings = [line for output in outputs if output.get("name") == "stderr" for line in output["text"].splitlines()]
    assert all("are unknown to" in line for line in warnings)  # the toy model has few words
    of_the_sweeps = [result for result in runs.results("outputs") if result["dev_set"] != "my_dev.csv"]
    assert max(of_the_sweeps, key=lambda result: result["best"]["dev"])["id"] in json.dumps(outputs)
    pdf = subprocess.run(["pdftotext", "draft/main.pdf", "-"], capture_output=True, text=True, check=True).stdout
    assert "Adapting a small BERT" in pdf and "Which model to use" in pdf and "my_test.csv" in pdf.replace(" ", "_")


def test_the_pages_that_the_code_names_exist():
    sources = [path for folder in FOLDERS for kind in ("py", "yaml") for path in (ROOT / folder).rglob(f"*.{kind}")]
    named = {page for path in sources for page in re.findall(r"docs/\w+\.md", path.read_text())}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_links_lead_to_files_and_headings():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (page, anchor)
