"""Cards as torch would report them. No real one is used."""

import pytest
import torch

from simcse_core import InputError, SimCSE
from simcse_core.device.cuda_support import usable_cards
from simcse_core.device.hardware import device_or_cpu, fallback_warning, pick_device

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
CUDA_12 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90a"]
V100, GTX_1080, RTX_4090, H100, RTX_5090 = (7, 0), (6, 1), (8, 9), (9, 0), (12, 0)


@pytest.fixture
def machine(monkeypatch):
    def with_cards(*cards, kernels=CUDA_13, driver_works=True):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: driver_works)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: kernels if driver_works else [])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda card: cards[card])
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda card: "Some Card")
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    return with_cards


@pytest.mark.parametrize(
    ("card", "kernels"),
    [(RTX_4090, CUDA_13), ((13, 0), CUDA_13), (GTX_1080, CUDA_12), (H100, CUDA_12), ((9, 4), ["gfx90a", "gfx942"])],
)
def test_a_card_that_has_kernels_is_used(machine, card, kernels):
    machine(card, kernels=kernels)
    assert pick_device() == torch.device("cuda") and fallback_warning() is None


@pytest.mark.parametrize(
    ("card", "build", "cause", "install"),
    [
        (V100, {}, "compute capability 7.0", "cu126"),
        (RTX_5090, {"kernels": CUDA_12}, "compute capability 12.0", "cu130"),
        (H100, {"driver_works": False}, "driver", "cu126"),
    ],
)
def test_one_that_cannot_be_used_is_passed_over_by_auto_and_refused_by_name(machine, card, build, cause, install):
    machine(card, **build)
    assert pick_device() == torch.device("cpu") and fallback_warning("cpu") is None
    assert cause in fallback_warning() and fallback_warning().endswith(install)
    with pytest.raises(InputError, match=f"{cause}.*{install}"):
        pick_device("cuda")
    assert device_or_cpu("cuda") == "cpu"


def test_an_old_card_beside_a_new_one(machine):
    machine(GTX_1080, RTX_4090)
    assert usable_cards() == [1] and pick_device() == torch.device("cuda:1") and fallback_warning() is None


def test_a_command_and_the_class_say_it_once_and_go_on(machine, simcse, quick, models):
    machine(H100, driver_works=False)
    assert simcse("train", "-m", *quick, "seed=0,1").out.count("so this runs on the CPU") == 1
    with pytest.warns(UserWarning, match="runs on the CPU"):
        assert SimCSE(models["bert"], pooler="cls_before_pooler").device == "cpu"
