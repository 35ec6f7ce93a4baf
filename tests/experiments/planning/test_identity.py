import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import runs
import toys

from experiments import identity
from experiments.config import CONF
from experiments.config.compose import Composer
from experiments.config.keys import ROLES
from experiments.inputs.loader import Loader
from experiments.inputs.pinning import Pinned
from experiments.planning.cells import make_cell
from simcse_core.data.hub import SAMPLE


@pytest.fixture
def cell_id(quick):
    composer = Composer()

    def of(*more):
        config = composer.compose([*quick, *more]).config
        return make_cell(config, Loader([Path.cwd()]).load(config)).id

    return of


@pytest.mark.parametrize(
    ("arguments", "pinned"),
    [
        ("seed=0", "6b01fc78dd44"),
        ("pairs=crop", "823385f003e5"),
        ("pairs=next_sentence", "b81e4f6424d5"),
        ("pairs=supervised", "92047a6e517e"),
        ("loss.objective=none post.kind=whitening", "5e92b1da8f50"),
    ],
)
def test_hashes_are_pinned(cell_id, monkeypatch, arguments, pinned):
    """If this fails, stored runs are no longer found. A new key needs the role ADDED_LATER."""
    monkeypatch.setattr("experiments.inputs.pinning.pin", lambda *_, **__: Pinned(None, "toy"))
    assert cell_id(*arguments.split()) == pinned


def test_settings_that_are_never_read_do_not_count(cell_id):
    assert (
        cell_id("post.flow_steps=1", "post.pooler=mean", "loss.mlm_rate=0.5", "loss.hard_negative_weight=2")
        == cell_id()
    )
    assert cell_id("loss.objective=none", "train.lr=1", "seed=3") == cell_id("loss.objective=none")
    assert cell_id("pairs=crop", "pairs._target_=augment.Crop") == cell_id("pairs=crop")


def test_every_key_has_a_row_that_says_what_it_counts_for():
    keys = set(Composer().compose([]).config.flat()) - {"pairs._target_", "method._target_"}  # of plug-ins
    assert keys == set(ROLES) - {"study", "pairs", "method", "preset", "eval.own"}


NEXT_RELEASE = """
import experiments
for smoothing in ([], ["loss.smoothing=0"], ["loss.smoothing=0.5"]):
    results = experiments.train(*{command}, *smoothing)
    print(*results.runs["cell"], *(path.name for study in results.studies.values() for path in study.files))
"""


@pytest.mark.slow
def test_a_key_that_a_later_release_adds_renames_no_cell_and_no_study(simcse, quick):
    """The key is really added, to a copy of the source, in the way that docs/internals.md describes."""
    command = [*quick, "study=dropout", "arms=[p0]", "seed=0"]
    simcse("train", *command)
    [result], [study_file] = runs.results("outputs"), Path("outputs/studies").iterdir()

    for package in ("augment", "conf", "experiments", "simcse_core"):
        shutil.copytree(CONF.parent / package, Path("next", package))
    for file, line, addition in [
        ("conf/config.yaml", "  mlm_rate: 0.15\n", "  smoothing: 0.0\n"),
        ("experiments/config/schema.py", "    mlm_weight: NonNegative\n", "    smoothing: float = 0.0\n"),
        (
            "experiments/config/keys.py",
            "ROLES = {\n",
            '    "loss.smoothing": SETTING | IDENTITY | PAPER | ADDED_LATER,\n',
        ),
        ("simcse_core/settings.py", "    mlm_rate: float = 0.15\n", "    smoothing: float = 0.0\n"),
    ]:
        text = Path("next", file).read_text()
        assert text.count(line) == 1
        Path("next", file).write_text(text.replace(line, line + addition))
    make_shipped = "from simcse_core import shipped; shipped.LIST.write_text(shipped.list_as_it_should_be())"
    subprocess.run([sys.executable, "-c", make_shipped], env=os.environ | {"PYTHONPATH": "next"}, check=True)
    script, environment = NEXT_RELEASE.format(command=command), os.environ | {"PYTHONPATH": "next"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    unset, at_default, in_use = (line.split() for line in done.stdout.splitlines())
    assert unset == at_default == [result["id"], study_file.name]
    assert len(in_use) == 2 and not set(in_use) & set(unset)


def test_what_decides_the_result_changes_the_hash(cell_id, monkeypatch):
    Path("c.txt").write_text("a\nb\n")
    changes = (
        "seed=1 dropout.p=0.2 dropout.shared_mask=true precision=bf16 model.pooler=mean model.fast=false pairs=crop"
    )
    changes += (
        " train.lr=0.1 train.decay_steps=9 train.micro_batch_size=2 eval.every=1 loss.temperature=1 data.corpus=c.txt"
    )
    ids = [cell_id(), *map(cell_id, changes.split()), cell_id("pairs=crop", "pairs.rate=0.2")]
    ids += [cell_id("pairs=crop", "pairs.views=both"), cell_id(f"model.name={toys.save_model(Path('other'), seed=1)}")]
    monkeypatch.setattr(identity, "RESULT_VERSION", 99)
    assert len({*ids, cell_id()}) == len(ids) + 1


def test_paths_names_logging_and_spelling_do_not(cell_id, models, toy_data):
    shutil.copytree(models["bert"], "moved")
    Path("c.txt").write_text((SAMPLE / "corpus.txt").read_text(), newline="\r\n")
    same = "model.name=moved data.corpus=c.txt output_dir=x save_model=true log_every=1 wandb.project=x threads=2"
    same += f" eval.tasks=[sts16] data.dir={toy_data} model.pooler=cls model.head=train train.decay_steps=4"
    assert cell_id(*same.split(), "train.max_grad_norm=1", "pairs.views=both", "study=dropout") == cell_id()


def test_a_users_source_file_and_word_list_count(cell_id):
    ids = set()
    for source, words in [("text", "a"), ("text.upper()", "a"), ("text.upper()", "b")]:
        Path("mine.py").write_text(f"def f(text, rng, words):\n    return {source}\n")
        Path("words.txt").write_text(words)
        ids.add(cell_id("pairs._target_=mine.f", "+pairs.words=[words.txt]"))
    assert len(ids) == 3


def test_the_file_that_names_a_function_counts_too(cell_id):
    Path("maker.py").write_text("def make(n):\n    return lambda text, rng: text * n\n")
    ids = set()
    for n in (1, 2):
        Path("mine.py").write_text(f"from maker import make\nf = make({n})\n")
        ids.add(cell_id("pairs._target_=mine.f"))
    assert len(ids) == 2
