import shutil
from pathlib import Path

import pytest
import toys

from experiments import identity
from experiments.compose import Composer
from experiments.inputs import Inputs
from simcse_core.data.hub import SAMPLE


@pytest.fixture
def cell_id(quick):
    composer = Composer()
    return lambda *more: Inputs([Path.cwd()]).cell(composer.compose([*quick, *more]).config).id


def test_one_hash_is_pinned():
    """If this fails, stored runs are no longer found. A new key belongs in LATER_KEYS."""
    config = Composer().compose(["scale=laptop", "precision=fp32", "model.pooler=cls", "model.head=train"]).config
    fingerprints = {"model": "m", "augmenter": None, "data.train": "t", "data.dev": "d", "processes": 1}
    assert identity.digest(identity.identity(config, fingerprints)) == "2d3d8ed7614d"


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
        ids.add(cell_id("pairs._target_=mine.f", "+pairs.words=words.txt"))
    assert len(ids) == 3
