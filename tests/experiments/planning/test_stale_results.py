"""A stored run is reused while all that it read is unchanged, and never otherwise."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import runs

import experiments
from simcse_core import Trainer, shipped

LOSS = "def f(z1, z2, z3, temperature{settings}):\n    {line}\n    return 0 * z1.sum() + float({value})\n"


@pytest.fixture(autouse=True)
def project(monkeypatch, tmp_path):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", str(tmp_path / "hub")))
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(name, text):
    (path := Path(name).expanduser()).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def train(quick):
    """Returns the cells' ids, and the loss that each logged last."""

    def run(*overrides):
        results = experiments.train(*quick, *overrides)
        return list(results.runs["cell"]), list(results.history.query("step == 4")["loss"])

    return run


@pytest.mark.parametrize("when", ["as it is imported", "in a step"])
@pytest.mark.parametrize(
    ("line", "value", "file"),
    [
        ("import helper", "helper.VALUE", "helper.py"),
        ("helper = __import__('hel' + 'per')", "helper.VALUE", "helper.py"),
        ("import importlib; helper = importlib.import_module('deep.er.helper')", "helper.VALUE", "deep/er/helper.py"),
        ("from deep import helper", "helper.VALUE", "deep/helper.py"),
        ("import runpy; helper = runpy.run_path('../far/helper.py')", "helper['VALUE']", "../far/helper.py"),
        (
            "import os, sys; sys.path.append(os.path.abspath('../lib')); import helper",
            "helper.VALUE",
            "../lib/helper.py",
        ),
        ("import numpy; text = numpy.loadtxt('.data/w.txt', str)", "text[-1]", ".data/w.txt"),
        ("text = open('words.txt').read()", "text[-1]", "words.txt"),
        ("import pathlib; text = pathlib.Path('~/w.txt').expanduser().read_text()", "text[-1]", "~/w.txt"),
        ("import pandas; text = pandas.read_csv('w.csv').columns[0]", "text[-1]", "w.csv"),
    ],
)
def test_an_edit_to_anything_that_a_method_reads_is_run_and_undoing_it_reuses_the_first_run(
    train, when, line, value, file
):
    at_top = when == "as it is imported"
    write("mine.py", f"{line if at_top else ''}\n" + LOSS.format(settings="", line="" if at_top else line, value=value))
    found = []
    for number in (1, 2, 2, 1):
        write(file, f"VALUE = {number}")
        found.append(train("method._target_=mine.f"))
    assert [losses for _, losses in found] == [[1], [2], [2], [1]] and len(runs.results("outputs")) == 2


@pytest.mark.parametrize(
    ("setting", "file", "reading"),
    [
        ("'~/words.txt'", "~/words.txt", "Path(words).expanduser().read_text()"),
        ("lists", "lists/a.txt", "(Path(words) / 'a.txt').read_text()"),
        ("lists", "lists/b.txt", "' '.join(p.read_text() for p in sorted(Path(words).glob('*.txt')))"),
        ("lists", "lists/deep/a.txt", "pyarrow.OSFile(words + '/deep/a.txt').read().decode()"),  # which C++ opens
        ("none", "lists/b.txt", "' '.join(p.read_text() for p in sorted(Path('lists').glob('*.txt')))"),
    ],
)
def test_an_augmenters_word_list_counts_however_it_is_found(train, setting, file, reading):
    write("mine.py", f"from pathlib import Path\nimport pyarrow\ndef f(text, rng, words):\n    return text + {reading}")
    for name in ("~/words.txt", "lists/a.txt", "lists/deep/a.txt"):
        write(name, " dog")
    command = ["pairs._target_=mine.f", f"+pairs.words={setting}"]
    first = train(*command)
    write("notes.md", "which nothing reads")
    assert train(*command) == first
    write(file, " water")
    cells, losses = train(*command)
    assert cells != first[0] and losses != first[1]


def test_a_file_that_a_forked_worker_reads_counts(train):
    in_a_pool = "with ProcessPoolExecutor(1, get_context('fork')) as pool:\n        VALUE = pool.submit(read).result()"
    top = "from concurrent.futures import ProcessPoolExecutor\nfrom multiprocessing import get_context\n"
    top += "def read():\n    return open('w.txt').read()\n"
    write("mine.py", top + LOSS.format(settings="", line=in_a_pool, value="VALUE"))
    for number in (1, 2):
        write("w.txt", str(number))
        assert train("method._target_=mine.f")[1] == [number]


def test_a_word_that_happens_to_name_a_file_is_still_that_word(train):
    write("mine.py", "def f(text, rng, end):\n    return f'{text} {end}'")
    for name in ("dog", "water"):
        write(name, "")
    cells, losses = train("pairs._target_=mine.f", "+pairs.end=dog,water,'.','/'")
    assert len(set(cells)) == 4 and losses[0] != losses[1]


def test_new_seeds_never_join_those_that_read_another_version(train):
    write("mine.py", LOSS.format(settings="", line="", value="open('w.txt').read()"))
    write("w.txt", "1")
    train("method._target_=mine.f", "seeds=[0,1]")
    write("w.txt", "2")
    assert train("method._target_=mine.f", "seeds=[2,3]")[1] == [2, 2]
    assert train("method._target_=mine.f", "seeds=[0,1]")[1] == [2] * 4
    outdated = [study.outdated_code for study in experiments.load().studies.values()]
    assert outdated == [[], ["w.txt"]]


def test_an_edit_during_a_command_leaves_out_the_runs_before_it_and_changes_no_code(train, monkeypatch):
    write("mine.py", "import helper\n" + LOSS.format(settings="", line="", value="helper.TENS + open('w.txt').read()"))
    write("helper.py", "TENS = '1'")
    write("w.txt", "1")

    def step(trainer, batch, real=Trainer.step):
        if trainer.settings.seed == 1 and trainer.done == 0 and Path("w.txt").read_text() == "1":
            write("w.txt", "2")
            write("helper.py", "TENS = '9'")
        return real(trainer, batch)

    monkeypatch.setattr(Trainer, "step", step)
    assert train("method._target_=mine.f", "seeds=[0,1,2]")[1] == [12, 12]
    assert "2 (1 outdated)" in str(experiments.load().table())


def test_a_checkpoint_is_not_resumed_under_another_word_list(simcse, quick, monkeypatch):
    write("mine.py", LOSS.format(settings="", line="", value="open('w.txt').read()"))
    write("w.txt", "1")
    command = ["train", *quick, "method._target_=mine.f", "checkpoint_seconds=0", "log_every=1"]
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", lambda t, b, real=Trainer.step: 1 / 0 if t.done == 3 else real(t, b))
        simcse(*command, code=1)
    write("w.txt", "2")
    simcse(*command)
    assert [row.get("loss") for row in runs.folders("outputs")[0].history()] == [None, 2, 2, 2, 2]


def test_a_file_that_a_plug_in_writes_is_no_input(train):
    log = "print(1, file=open(folder + '/log.txt', 'a')); open(folder + '/log.txt').read()"
    write("mine.py", LOSS.format(settings=", folder", line=log, value="1"))
    Path("logs").mkdir()
    command = ["method._target_=mine.f", "+method.folder=logs", "seeds=[0,1]"]
    assert train(*command) == train(*command) and len(experiments.load().runs) == 2


@pytest.mark.parametrize(
    "line",
    [
        "import sqlite3, time; sqlite3.connect('db').execute(f'create table t{time.time_ns()}(x)')",
        "import os, torch; torch.load('c.pt') if os.path.exists('c.pt') else torch.save(1, 'c.pt')",
        "import importlib.metadata; importlib.metadata.version('nltk')",
    ],
)
def test_nor_is_a_cache_that_compiled_code_writes_or_a_search_of_pythons_path(train, line):
    write("mine.py", LOSS.format(settings="", line=line, value="1"))
    first = train("method._target_=mine.f", "seeds=[0,1,2]")
    write("slurm-1.out", "")
    assert len(first[0]) == 3 and train("method._target_=mine.f", "seeds=[0,1,2]") == first


@pytest.mark.parametrize("look", ["pathlib.Path('flag').exists()", "os.path.isfile('flag')"])
def test_a_file_that_was_looked_for_counts(train, look):
    write("mine.py", LOSS.format(settings="", line="import os, pathlib", value=look))
    before = train("method._target_=mine.f")[1]
    write("flag", "")
    assert (before, train("method._target_=mine.f")[1]) == ([0], [1])


@pytest.mark.parametrize("place", ["beside it", "imported by the caller", "on Python's path"])
def test_each_cell_starts_from_freshly_loaded_code(train, quick, place):
    folder = Path("../lib" if place == "on Python's path" else ".").resolve()
    write(folder / "counter.py", "import itertools\nCALLS = itertools.count(1)")
    write(folder / "mine.py", "from counter import CALLS\n" + LOSS.format(settings="", line="", value="next(CALLS)"))
    with (folder / "mine.py").open("a") as file:
        file.write("class Longer:\n    n = 0\n    def __call__(self, text, rng):\n")
        file.write("        self.n += 1\n        return text + ' dog' * (self.n % 3)")
    if place != "beside it":
        sys.path.insert(0, str(folder))
    callers = __import__("counter") if place == "imported by the caller" else None
    assert train("method._target_=mine.f", "seeds=[0,1]")[1] == [4, 4]
    assert sys.modules.pop("counter", None) is callers
    together, alone = (
        train("pairs._target_=mine.Longer", *more)[1] for more in (["seed=0,1"], ["seed=1", "output_dir=b"])
    )
    assert together[1:] == alone


def test_a_script_can_define_its_own_plug_in_if_it_guards_its_call(quick):
    call = f"import experiments; print(experiments.train(*{quick}, 'method._target_=__main__.f').runs['dev'][0])"
    for guard, code in (("True", 1), ("__name__ == '__main__'", 0)):
        write("script.py", LOSS.format(settings="", line="", value="1") + f"if {guard}:\n    {call}")
        done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
        assert done.returncode == code and ("__main__" in done.stderr) == bool(code)


def test_the_version_of_a_package_that_it_imports_counts(train):
    site = Path("../site").resolve()
    sys.path.append(str(site))
    write("mine.py", LOSS.format(settings="", line="import their_library", value="their_library.VALUE"))
    for version in (1, 2):
        shutil.rmtree(site, ignore_errors=True)
        write(site / "their_library/__init__.py", f"VALUE = {version}")
        write(site / f"their_library-{version}.dist-info/METADATA", f"Name: their_library\nVersion: {version}")
        write(site / f"their_library-{version}.dist-info/RECORD", "their_library/__init__.py,,")
        assert train("method._target_=mine.f")[1] == [version]
        del sys.modules["their_library"]  # as a new command would find it
    assert sorted(result["manifest"]["packages"]["their_library"] for result in runs.results("outputs")) == ["1", "2"]


def test_a_table_says_if_its_runs_had_different_versions_of_torch(train):
    train("seeds=[0,1]")
    assert "different versions" not in str(experiments.load().table())
    folder = runs.folders("outputs")[0]
    folder.write_result((result := folder.result()) | {"versions": result["versions"] | {"torch": "2.0.1+cu118"}})
    assert "torch 2.0.1 (1) and " in str(experiments.load().table())


def test_the_list_of_what_we_shipped_is_true():
    assert shipped.LIST.read_text() == shipped.list_as_it_should_be(), (
        "Our code differs from simcse_core/shipped.txt, so its cells count as edited. That is right for an experiment. "
        "For a release, run `make shipped`, and raise RESULT_VERSION if any result changes."
    )


IN_THE_CLONE = """
import sys, experiments
from pathlib import Path
for words in sys.argv[1:]:
    if words == "edit":
        Path("../clone/simcse_core/methods/losses.py").write_text("")
        continue
    results = experiments.train(*{quick}, *words.split())
    print(",".join(results.runs["cell"]), "with edits" in str(results.table()))
"""


@pytest.mark.slow
def test_an_edit_to_our_own_code_makes_new_cells_for_what_it_can_reach(quick):
    """The copy is on Python's path, as a clone is after `pip install -e .`."""
    for package in (*shipped.PACKAGES, "conf"):
        shutil.copytree(shipped.INSTALLED / package, f"../clone/{package}", ignore=shutil.ignore_patterns("*.pyc"))

    def run(*commands):
        script, variables = IN_THE_CLONE.format(quick=quick), os.environ | {"PYTHONPATH": "../clone"}
        done = subprocess.run([sys.executable, "-Bc", script, *commands], env=variables, capture_output=True, text=True)
        return done.stdout.splitlines() if done.returncode == 0 else done.stderr

    def edit(file, old, new):
        text = Path("../clone", file).read_text()
        assert old in text
        write(Path("../clone", file), text.replace(old, new))

    added = "from .losses import contrastive_loss\ndef f(z1, z2, z3, t):\n    return 2 * contrastive_loss(z1, z2)"
    write("../clone/simcse_core/methods/mine.py", added)
    commands = ["seeds=[0,1]", "method=arccse", "method._target_=simcse_core.methods.mine.f"]
    plain, arccse, mine = run(*commands)
    edit("experiments/report/table.py", "A table", "One table")
    edit("simcse_core/methods/mine.py", "2 *", "3 *")
    assert [now == then for now, then in zip(run(*commands), (plain, arccse, mine), strict=True)] == [True, True, False]
    edit("simcse_core/methods/arccse.py", "math.radians(margin)", "math.radians(2 * margin)")
    assert [now == then for now, then in zip(run(*commands[:2]), (plain, arccse), strict=True)] == [True, False]

    edit("simcse_core/methods/losses.py", "/ settings.temperature", "/ settings.temperature / 2")
    more_seeds, again = run("seeds=[2,3]", "seeds=[0,1]")
    assert (more_seeds.count(","), again.count(",")) == (1, 3) and again.endswith("True") and plain[:12] not in again
    assert "Restart Python" in run("seed=0", "edit", "seed=0")
