import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import runs

from experiments.config import CONF


def test_help_runs_and_mistakes_answer_without_importing_torch():
    script = (
        "import sys; from experiments.cli import main\n"
        "main([]); main(['train', 'dropuot.p=1']); main(['status'])\n"
        "main(['runs', sys.argv[1], 'top=1']); main(['train', 'study=dropout', 'arms=[p9]', 'dry_run=true'])\n"
        "try: main(['train', '--help'])\n"
        "except SystemExit: print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, CONF.parent / "outputs/published"]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert out.endswith("False\n")
    assert all(text in out for text in ("status", "laptop, paper, sample, short", "shared_mask", "--config-dir"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dropout.q=0.1", "Choose from: dropout.p, dropout.shared_mask"),
        ("dropuot.p=0.1", "Did you mean dropout.p?"),
        ("dropout=0.2", "group of keys. Choose from: dropout.p"),
        ("-m dropout.p=range(1,0)", "has no values"),
        ("stduy=dropout", "Did you mean study?"),
        ("lr=0.1", "Did you mean train.lr?"),
        ("model.name=no/such/folder", "no model folder"),
        ("+typo=1", "There is no key typo"),
        ("+train.typo=1", "train.lr"),
        ("study=dropuot", "dropout, hard_negatives"),
        ("scale=tiny", "laptop, paper, sample, short"),
        ("pairs=corp", "crop"),
        ("pairs.rate=0.2", "There is no key pairs.rate"),
        ("pairs=crop pairs.rate=20", "0.1 is 10%"),
        ("pairs=crop pairs.rounding=half", "nearest, down, up, random"),
        ("pairs=crop +pairs.rat=0.2", "It takes rate, rounding"),
        ("precision=fp8", "'auto', 'fp32', 'bf16' or 'fp16'"),
        ("model.pooler=max", "'cls', 'mean'"),
        ("eval.tasks=[sts17]", "sts12, sts13"),
        ("dropout.p=1", "less than 1"),
        ("dropout.p=nan", "dropout.p cannot be"),
        ("train.batch_size=1", "train.batch_size cannot be 1"),
        ("train.max_length=500", "past the 130 tokens"),
        ("train.decay_steps=2", "would be zero"),
        ("workers=0", "workers cannot be 0: it should be greater than or equal to 1, or it should be 'auto'"),
        ("seed=-1", "seed cannot be -1"),
        ("seeds=[1,1]", "repeats a seed"),
        ("dropout.p=0,0.1", "add -m"),
        ("-m dropout.p=interval(0,0.5)", "optuna"),
        ("-m seed=range(0,1000000000)", "limit of 10,000 cells"),
        ("study=dropout arms=[p9]", "Choose from: p0, p0.01"),
        ("study=dropout dropout.p=0.3", "would be equal"),
        ("study=dropout arms=[p0] dropout.p=0.3", "would be equal"),
        ("study=augmentation pairs.rate=0.2", "crop10 and crop20"),
        ("pairs=paranmt", "data.paranmt=FILE"),
        ("loss.objective=sbert", "contrastive"),
        ("method=sbert pairs=dropout", "pairs=sbert"),
        ("model.encoders=2 dropout.shared_mask=true", "model.encoders=1"),
        ("post.kind=whitening post.sentences=20", "needs more than 20"),
        ("arms=[p0]", "add study=NAME"),
        ("pairs=crop dropout.shared_mask=true", "cannot share a mask"),
        ("data.corpus=absent.txt", "No such file: absent.txt"),
        ("data.corpus=null data.dir=absent", "not a folder"),
        ("data.dev=stsb_test", "on a test set"),
        ("device=tpu", "Choose from: auto"),
        ("hydra/launcher=submitit_slurm workers=2", "array_parallelism"),
        ("hydra/launcher=submitit_slurm hydra.launcher.timeout_min=2", "signal_delay_s=120"),
        ("hydra/launcher=submitit_slurm device=gpu", "Choose from: auto, cpu, cuda"),
        ("workers=many", "workers"),
        ("eval.precision=fp16", "eval.precision"),
        ("hydra/launcher=submitit_slurm precision=auto", "set precision"),
        ("wandb.mode=online", "wandb login"),
        ("--fast", "unrecognized"),
        ("dropout", "Write key=value"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(simcse, quick, arguments, message):
    error = simcse("train", *quick, *arguments.split(), code=2).err
    assert message in error and error.count("\n") == 1
    assert not Path("outputs").exists()


def test_odd_paths_are_taken_as_they_are(simcse, quick):
    Path("données (1), final.txt").write_text("one two\nthree four\n")
    simcse("train", *quick, "data.corpus=données (1), final.txt", "output_dir=007 [red]")
    assert runs.results("007 [red]")[0]["data"]["train"]["name"] == "données (1), final.txt"
    assert "1 done" in simcse("status", "007 [red]").out


def test_pairs_shows_examples_and_the_share_changed(simcse, quick):
    out = simcse("pairs", *quick, "pairs=delete_one").out
    anchors, positives = (
        [x.split()[1:] for x in out.splitlines() if x.startswith(role)] for role in ("anchor", "positive")
    )
    assert len(anchors) == 8 and [len(words) - 1 for words in anchors] == [len(words) for words in positives]
    assert "100.0% of 256 sentences" in out


def test_the_version_is_the_projects(simcse):
    project = tomllib.loads((CONF.parent / "pyproject.toml").read_text())["project"]
    assert simcse("--version").out.split() == [project["name"], project["version"]]
