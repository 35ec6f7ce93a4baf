import atexit
import gc
import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from experiments.running.process_setup import silence_libraries

# Before any library reads them. W&B is off, or offline where a test turns it on.
_SCRATCH = tempfile.mkdtemp()
atexit.register(shutil.rmtree, _SCRATCH, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith("WANDB_") or name == "SIMCSE_DATA"]:
    del os.environ[_name]
os.environ.update(
    WANDB_MODE="disabled",
    WANDB_ERROR_REPORTING="false",
    **dict.fromkeys(["WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "HF_DATASETS_CACHE"], _SCRATCH),
    HF_MODULES_CACHE=f"{_SCRATCH}/modules",
    NETRC=f"{_SCRATCH}/netrc",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    HF_HUB_DISABLE_TELEMETRY="1",
    SLURM_CONF=os.devnull,  # so that no test reaches a cluster that it did not start
    COLUMNS="200",
    OMP_NUM_THREADS="1",
)
if not os.environ.get("SIMCSE_TEST_GPU"):  # most tests expect a run to repeat exactly, as it does on a CPU
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
silence_libraries()
gc.set_threshold(100_000)  # Hydra makes many short-lived objects, and each collection walks all of torch's too
REAL_DATA = Path(os.environ["SIMCSE_TEST_DATA"]).resolve() if os.environ.get("SIMCSE_TEST_DATA") else None


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    import nltk
    import torch

    monkeypatch.setattr(nltk, "download", lambda *args, **kwargs: pytest.fail("NLTK's downloader was called"))
    monkeypatch.chdir(tmp_path)
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    import toys

    return {name: toys.save_model(tmp_path_factory.mktemp(name), name) for name in ("bert", "roberta", "distilbert")}


@pytest.fixture(scope="session")
def decoders(tmp_path_factory):
    import toys

    return {name: toys.save_decoder(tmp_path_factory.mktemp(name), name) for name in ("gpt2", "llama")}


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    import toys

    return toys.save_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def real_data():
    if REAL_DATA is None:
        pytest.skip("set SIMCSE_TEST_DATA to a data folder")
    return REAL_DATA


@pytest.fixture(scope="session")
def quick(models):
    """Overrides under which a cell takes a moment."""
    model = models["bert"]
    sizes = ["train.max_steps=4", "train.batch_size=8", "eval.every=2"]
    return [
        "scale=sample",
        f"model.name={model}",
        f"model.masked_lm={model}",
        *sizes,
        "precision=fp32",
        "threads=1",
        "report=false",
    ]


@pytest.fixture
def simcse(capsys):
    """Run the command in this process."""
    from experiments.cli import main

    def run(*argv, code=0):
        capsys.readouterr()
        returned = main([str(arg) for arg in argv])
        out, err = capsys.readouterr()
        assert returned == code, out + err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def no_images(monkeypatch):
    """Rendering is most of a report's time."""
    monkeypatch.setattr("experiments.report.charts.vega.render", lambda *_: {"png": b"", "pdf": b""})


@pytest.fixture
def fake_wordnet(monkeypatch):
    """nlpaug's real augmenter over a thesaurus of a few words."""
    from nlpaug.model.word_dict import WordNet

    thesaurus = {"big": ["big", "large"], "dog": ["dog", "domestic_dog"], "water": ["H2O"], "lonely": ["Lonely"]}
    monkeypatch.setattr("augment.synonym.require_wordnet", lambda: None)
    monkeypatch.setattr(WordNet, "read", lambda self: None)
    monkeypatch.setattr(WordNet, "predict", lambda self, word, pos=None: thesaurus.get(word.lower(), []))
    monkeypatch.setattr(WordNet, "pos_tag", classmethod(lambda cls, tokens: [(token, "NN") for token in tokens]))
