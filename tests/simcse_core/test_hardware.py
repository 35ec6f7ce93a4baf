import pytest
import torch

from simcse_core import InputError
from simcse_core.hardware import best_precision, pick_device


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
