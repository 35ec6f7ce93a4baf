import os
import subprocess
import sys
from pathlib import Path

import pytest
import runs
import torch

from experiments.running.process_setup import shrink_kernel_caches

MANY_SHAPES = """
import torch
from experiments.running.process_setup import shrink_kernel_caches
shrink_kernel_caches()
for rows in (*range(2, 200), 2):
    torch.nn.functional.gelu(torch.ones(rows, 8))
"""


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
def test_the_kernel_of_a_shape_long_unseen_is_not_kept():
    env = {key: value for key, value in os.environ.items() if not key.endswith("CACHE_CAPACITY")}
    env["ONEDNN_VERBOSE"] = "profile_create"
    log = subprocess.run([sys.executable, "-c", MANY_SHAPES], env=env, capture_output=True, text=True, check=True)
    assert log.stdout.count("cache_miss") == 199


def test_the_users_own_size_of_the_kernel_cache_is_kept(monkeypatch):
    monkeypatch.setattr(os, "environ", {"LRU_CACHE_CAPACITY": "5"})
    shrink_kernel_caches()
    assert os.environ["LRU_CACHE_CAPACITY"] == "5"


def test_what_a_plug_in_left_behind_is_still_finalised_at_exit():
    plug_in = "import pathlib\nclass Log:\n def __del__(_): pathlib.Path('log').write_text('kept')\nlog = Log()"
    script = f"from experiments.running.process_setup import configure; configure(); exec({plug_in!r}, {{}})"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path("log").read_text() == "kept"


@pytest.mark.slow
def test_a_sweep_goes_on_when_the_reader_of_its_output_has_gone(quick):
    """As under `2>&1 | head -1`, with an augmenter that prints too."""
    Path("mine.py").write_text(
        "import sys\ndef f(text, rng):\n    print(text, flush=True)\n    print(text, file=sys.stderr)\n"
        "    return text + ' the'\n"
    )
    command = [runs.SIMCSE, "train", "-m", *quick, "pairs._target_=mine.f", "seed=0,1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
        assert not runs.results("outputs")
        assert process.wait(200) == 0
    assert len(runs.results("outputs")) == 2
