import shutil
from pathlib import Path

import pytest
import toys

from experiments import identity
from experiments.compose import Composer
from experiments.inputs import Inputs
from experiments.models import Pinned
from simcse_core.data.hub import SAMPLE


@pytest.fixture
def cell_id(quick):
    composer = Composer()
    return lambda *more: Inputs([Path.cwd()]).cell(composer.compose([*quick, *more]).config).id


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
    """If this fails, stored runs are no longer found. A new key belongs in LATER_KEYS."""
    monkeypatch.setattr("experiments.models.pin", lambda *_: Pinned(None, "toy"))
    assert cell_id(*arguments.split()) == pinned


def test_settings_that_are_never_read_do_not_count(cell_id):
    assert (
        cell_id("post.flow_steps=1", "post.pooler=mean", "loss.mlm_rate=0.5", "loss.hard_negative_weight=2")
        == cell_id()
    )
    assert cell_id("loss.objective=none", "train.lr=1", "seed=3") == cell_id("loss.objective=none")
    assert cell_id("pairs=crop", "pairs._target_=augment.Crop") == cell_id("pairs=crop")


def test_a_later_key_is_left_out_at_its_original_default(monkeypatch):
    config = Composer().compose([]).config
    monkeypatch.setattr(identity, "LATER_KEYS", {"new": 1})
    assert (
        identity.identity(config, {"new": 1}) == identity.identity(config, {}) != identity.identity(config, {"new": 2})
    )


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
