import os
import subprocess
import sys

import pytest
import torch

from simcse_core import InputError
from simcse_core.hardware import best_precision, keep_few_kernels, pick_device


@pytest.mark.parametrize(("avx512_bf16", "amx", "expected"), [(0, 0, "fp32"), (1, 0, "bf16"), (0, 1, "bf16")])
def test_bf16_only_where_the_cpu_has_it(monkeypatch, avx512_bf16, amx, expected):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: avx512_bf16)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: amx)
    assert best_precision(torch.device("cpu")) == expected
    assert best_precision(torch.device("mps")) == "fp32"


def test_emulated_bf16_on_an_old_gpu_does_not_count(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert best_precision(torch.device("cuda")) == "fp32"


def test_an_absent_device_names_the_choices():
    with pytest.raises(InputError, match=r"Choose from: auto.*cpu"):
        pick_device("cuda:99")


MANY_SHAPES = """
import torch
from simcse_core.hardware import keep_few_kernels
keep_few_kernels()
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
    keep_few_kernels()
    assert os.environ["LRU_CACHE_CAPACITY"] == "5"
