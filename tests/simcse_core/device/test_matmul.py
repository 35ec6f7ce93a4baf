import pytest
import torch
import toys
from torch import nn

from simcse_core import Encoder, InputError, PairBatch, Trainer, TrainSettings
from simcse_core.device import matmul

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


@pytest.fixture
def products(monkeypatch):
    """The shapes that go to oneDNN."""
    seen, real = [], matmul.onednn_product
    monkeypatch.setattr(matmul, "onednn_product", lambda a, *more: (seen.append(a.shape), real(a, *more))[1])
    return seen


@pytest.mark.parametrize(
    ("cpu", "instructions", "width", "expected"),
    [
        ("AMD EPYC 9654", "AVX512", 768, "onednn"),
        ("AMD64 Family 25 Model 97 Stepping 2, AuthenticAMD", "AVX512", 384, "onednn"),
        ("AMD EPYC 9654", "AVX512", 128, "default"),
        ("AMD EPYC 7763", "AVX2", 768, "default"),
        ("Intel64 Family 6 Model 143 Stepping 8, GenuineIntel", "AVX512", 768, "default"),
    ],
)
def test_the_rule(monkeypatch, cpu, instructions, width, expected):
    monkeypatch.delenv(matmul.VARIABLE, raising=False)
    on_windows = "Family" in cpu
    monkeypatch.setattr("simcse_core.device.hardware.cpu_name", lambda: "AMD64" if on_windows else cpu)
    monkeypatch.setattr("platform.processor", lambda: cpu if on_windows else "")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    monkeypatch.setattr(torch.backends.mkl, "is_available", lambda: True)
    assert matmul.library_for(CPU, width) == expected and matmul.library_for(torch.device("cuda"), width) == "default"


def test_a_misspelt_library_is_refused(monkeypatch):
    monkeypatch.setenv(matmul.VARIABLE, "openblas")
    with pytest.raises(InputError, match="default, onednn"):
        matmul.library_for(CPU, 768)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(131, 200), (3, 50, 200)])
def test_a_linear_layer_and_its_gradient_are_exact_on_whole_numbers(products, shape, bias):
    torch.manual_seed(0)
    x, weight, offset = (torch.randint(-9, 9, size).float().requires_grad_() for size in (shape, (150, 200), (150,)))
    inputs = [x, weight, offset] if bias else [x, weight]
    upstream = torch.randint(-9, 9, (*shape[:-1], 150)).float()

    def outputs():
        y = nn.functional.linear(*inputs)
        return [y, *torch.autograd.grad(y, inputs, upstream)]

    with matmul.ProductsInOneDnn():
        ours = outputs()
    assert len(products) == 3
    torch.testing.assert_close(ours, outputs(), rtol=0, atol=0)


@pytest.mark.parametrize("family", ["bert", "distilbert"])
def test_training_and_scoring_agree_with_the_default_and_repeat_exactly(models, monkeypatch, products, family):
    monkeypatch.setattr(matmul, "SHORTEST_SIDE", 8)

    def outputs(library):
        monkeypatch.setenv(matmul.VARIABLE, library)
        trainer = Trainer(encoder := Encoder.load(models[family]), TrainSettings(max_steps=1))
        trainer.backward(PairBatch(encoder.tokenize(toys.SENTENCES[:16], 32)))
        in_training = len(products)
        embeddings = encoder.encode(toys.SENTENCES[:16])
        assert (len(products) > in_training > 0) == (library == "onednn")
        return [embeddings, *(weight.grad for weight in trainer.parameters)]

    default, onednn = outputs("default"), outputs("onednn")
    torch.testing.assert_close(onednn, default, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(onednn, outputs("onednn"), atol=0, rtol=0)
