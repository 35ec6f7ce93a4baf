from functools import reduce

import pytest
import torch

from simcse_core import InputError
from simcse_core.device.hardware import best_precision, faster_precision_hint, pick_device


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


@pytest.mark.parametrize(
    ("name", "used_in"),
    [
        ("torch.cpu._is_avx512_bf16_supported", "hardware.py"),
        ("torch.cpu._is_amx_tile_supported", "hardware.py"),
        ("torch.ops.mkldnn._linear_pointwise", "matmul.py"),
        ("torch.utils._python_dispatch.TorchDispatchMode", "matmul.py"),
    ],
)
def test_torch_still_has_the_private_functions_that_we_call(name, used_in):
    if "mkldnn" in name and not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split(".")[1:], torch)
    assert callable(found), f"torch {torch.__version__} no longer has {name}, which {used_in} needs"


@pytest.mark.parametrize(
    ("capability", "has_bf16", "is_told"), [((7, 5), False, True), ((6, 1), False, False), ((8, 0), True, False)]
)
def test_a_card_whose_tensor_cores_have_only_fp16_is_told_so(monkeypatch, capability, has_bf16, is_told):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_bf16)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla T4")
    assert ("precision=fp16" in (faster_precision_hint(torch.device("cuda")) or "")) == is_told
