import pytest
import torch
import toys
from torch.utils._python_dispatch import TorchDispatchMode

from simcse_core import Encoder, LossSettings, MaskedLM, PairBatch, Trainer, TrainSettings
from simcse_core.device.matmul import ProductsInFp32

SHAPES = {"mm": [(5, 300), (300, 7)], "addmm": [(7,), (5, 300), (300, 7)], "bmm": [(2, 5, 300), (2, 300, 7)]}


class Kernels(TorchDispatchMode):
    """The types of the matrix products that reach PyTorch's kernels."""

    def __init__(self):
        super().__init__()
        self.types = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket.__name__.endswith("mm"):
            self.types.add(args[-1].dtype)
        return func(*args, **(kwargs or {}))


def step(name, monkeypatch, instructions, precision="bf16", **settings):
    monkeypatch.setattr("simcse_core.device.matmul.has_bf16", lambda device: instructions)
    encoder = Encoder.load(name)
    masked_lm = MaskedLM(encoder, name) if "loss" in settings else None
    run = Trainer(encoder, TrainSettings(max_steps=1, precision=precision, **settings), masked_lm)
    with Kernels() as kernels:
        loss = run.backward(PairBatch(run.encoder.tokenize(toys.SENTENCES[:7], 32)))
    return kernels.types, loss, torch.cat([p.grad.flatten() for p in run.parameters if p.grad is not None])


@pytest.mark.parametrize("product", SHAPES)
def test_a_product_is_exact_and_rounded_once(product):
    generator = torch.Generator().manual_seed(0)
    # Sums of these whole numbers are exact in fp32, in any order, and far from it in bf16.
    matrices = [torch.randint(-100, 100, shape, generator=generator) for shape in SHAPES[product]]
    with ProductsInFp32():
        ours = getattr(torch, product)(*(matrix.bfloat16() for matrix in matrices))
    torch.testing.assert_close(ours, getattr(torch, product)(*matrices).bfloat16(), rtol=0, atol=0)


def test_an_fp32_product_is_not_rounded():
    with ProductsInFp32():
        assert torch.mm(torch.tensor([[257.0]]), torch.ones(1, 1)).item() == 257


@pytest.mark.parametrize("settings", [{}, {"micro_batch_size": 4}, {"loss": LossSettings(mlm_weight=0.1)}])
def test_without_the_instructions_a_step_needs_no_bf16_kernel_and_has_the_same_gradient(models, monkeypatch, settings):
    stock_types, stock_loss, stock = step(models["bert"], monkeypatch, True, **settings)
    types, loss, ours = step(models["bert"], monkeypatch, False, **settings)
    assert torch.bfloat16 in stock_types and types == {torch.float32}
    assert loss.item() == pytest.approx(stock_loss.item(), rel=0.01)
    assert (ours - stock).norm() < 0.02 * stock.norm()
    assert not torch.equal(ours, step(models["bert"], monkeypatch, False, "fp32", **settings)[2])
