import pytest
import torch
import toys

from simcse_core import Encoder, PairBatch, Trainer, TrainSettings
from simcse_core.model.dropout import attention_with_exact_dropout, cheap_dropout, has_noise
from simcse_core.training import objective


@pytest.mark.parametrize("p", [0.01, 0.1, 0.5, 0.9])
def test_rate_scale_and_gradient(p):
    torch.manual_seed(0)
    x = torch.ones(1001, 999, requires_grad=True)
    y = cheap_dropout(x, p)
    y.sum().backward()
    assert (y == 0).float().mean() == pytest.approx(p, abs=4 * (p * (1 - p) / x.numel()) ** 0.5)
    assert y.unique().tolist() == pytest.approx([0, 1 / (1 - round(p * 65536) / 65536)])
    assert torch.equal(x.grad, y)


def test_the_torch_seed_replays_a_mask_and_the_residual_is_added():
    x, residual = torch.ones(50, 7), torch.randn(50, 7)
    torch.manual_seed(1)
    first, second = cheap_dropout(x, 0.5), cheap_dropout(x, 0.5)
    torch.manual_seed(1)
    assert torch.equal(cheap_dropout(x, 0.5, residual), first + residual)
    assert not torch.equal(first, second)


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "modernbert", "mpnet", "deberta-v2"])
def test_the_rate_reaches_every_dropout_whatever_its_name(models, tmp_path, monkeypatch, family):
    name, rates, real = models.get(family) or toys.save_model(tmp_path, family), [], torch.nn.functional.dropout

    def spy(x, p=0.5, *args, **kwargs):
        rates.append((p, x.ndim))
        return real(x, p, *args, **kwargs)

    encoder = Encoder.load(name, dropout=0.37, fast=False).train()
    encoder.backbone.set_attn_implementation("eager")
    ids = encoder.tokenize(toys.SENTENCES[:4])
    monkeypatch.setattr(torch.nn.functional, "dropout", spy)
    encoder(ids)
    assert {p for p, _ in rates} == {0.37}
    assert sum(ndim == 4 for _, ndim in rates) == 2  # attention, in each layer
    assert has_noise(encoder.backbone)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_p_zero_has_no_noise(models, family, fast):
    encoder = Encoder.load(models[family], dropout=0, fast=fast).train()
    ids = encoder.tokenize(toys.SENTENCES[:4])
    assert torch.equal(encoder(ids), encoder(ids))
    assert not has_noise(encoder.backbone)


def test_a_training_pass_on_cuda_may_use_no_attention_that_rounds_the_rate(models, monkeypatch):
    """The switches are torch's own on any machine, so a CPU can stand in for the card."""
    monkeypatch.setattr(
        objective, "attention_with_exact_dropout", lambda _: attention_with_exact_dropout(torch.device("cuda"))
    )
    encoder, seen = Encoder.load(models["distilbert"]), []
    switches = (torch.backends.cuda.cudnn_sdp_enabled, torch.backends.cuda.flash_sdp_enabled)
    encoder.register_forward_hook(lambda *_: seen.append([is_on() for is_on in switches]))
    Trainer(encoder, TrainSettings(max_steps=1)).step(PairBatch(encoder.tokenize(["a dog", "the water"])))
    assert seen == [[False, False]] and all(is_on() for is_on in switches)
