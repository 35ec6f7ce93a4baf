"""The padding-free pass against stock transformers."""

import numpy as np
import pytest
import torch
import toys

from simcse_core import Encoder, PairBatch, Trainer, TrainSettings, contrastive_loss
from simcse_core.model import attention, packed
from simcse_core.model.dropout import cheap_dropout

FAMILIES = ["bert", "roberta", "distilbert", "mpnet"]


@pytest.fixture(scope="module")
def models(models, tmp_path_factory):
    return models | {"mpnet": toys.save_model(tmp_path_factory.mktemp("mpnet"), "mpnet")}


def sentences(encoder, seed):
    """Ragged, with a one-word sentence, a lone token, and the padding token inside a text."""
    texts = [toys.SENTENCES[i] for i in np.random.default_rng(seed).choice(512, 5, replace=False)]
    ids = encoder.tokenize([*texts, "a", f"the {encoder.tokenizer.pad_token} water"], 32)
    return [*ids, ids[0][:1]]


def outputs(encoder, anchors, positives):
    z = encoder.train()([*anchors, *positives])
    loss = contrastive_loss(*z.chunk(2))
    loss.backward()
    return {"z": z, "loss": loss} | {name: p.grad for name, p in encoder.named_parameters() if p.requires_grad}


@pytest.mark.parametrize("pooler", ["cls", "mean", "first_last", "layer1_last", "last"])
@pytest.mark.parametrize("family", [*FAMILIES, "xlm-roberta", "camembert"])
def test_embeddings_loss_and_every_gradient_match(models, tmp_path, family, pooler):
    name = models.get(family) or toys.save_model(tmp_path, family)
    fast, stock = (Encoder.load(name, pooler=pooler, dropout=0, fast=flag) for flag in (True, False))
    batch = sentences(fast, 0), sentences(fast, 1)[::-1]
    assert fast.skips_padding and not stock.skips_padding
    torch.testing.assert_close(outputs(fast, *batch), outputs(stock, *batch), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("pooler", ["cls", "mean"])
@pytest.mark.parametrize("family", FAMILIES)
def test_under_the_same_masks_it_is_the_stock_model(models, monkeypatch, family, pooler):
    """Each site is there, in its place and at its own rate: the stock model's masks are replayed into ours."""
    fast, stock = (Encoder.load(models[family], pooler=pooler, fast=flag) for flag in (True, False))
    stock.backbone.set_attn_implementation("eager")
    for encoder in (fast, stock):
        for i, site in enumerate(m for m in encoder.modules() if isinstance(m, torch.nn.Dropout)):
            site.p = 0.1 + 0.05 * i
    batch = sentences(fast, 0), sentences(fast, 1)
    lengths = torch.tensor([len(ids) for ids in (*batch[0], *batch[1])])
    real, drawn = torch.arange(lengths.max()) < lengths[:, None], []

    def record(x, p, *args, **kwargs):
        drawn.append((p, (torch.rand(x.shape) >= p) / (1 - p)))
        return x * drawn[-1][1]

    def replay(x, p, residual=0):
        if not p:  # DistilBERT has no dropout after its attention
            return x + residual
        rate, mask = drawn.pop(0)
        assert p == rate
        if mask.ndim == 4:  # attention: every query, or [CLS] alone
            return x * (mask if x.ndim == 4 else mask[:, :, 0])
        return x * (mask[real] if len(x) == real.sum() else mask[:, 0]) + residual

    monkeypatch.setattr(torch.nn.functional, "dropout", record)
    expected = outputs(stock, *batch)
    assert len(drawn) == 1 + (2 if family == "distilbert" else 3) * 2
    for module in (packed, attention):
        monkeypatch.setattr(module, "cheap_dropout", replay)
    torch.testing.assert_close(outputs(fast, *batch), expected, atol=1e-4, rtol=1e-4)
    assert not drawn


def test_masks_are_independent_between_views_and_sites(models, monkeypatch):
    masks = []

    def spy(x, p, residual=None):
        masks.append(cheap_dropout(torch.ones_like(x), p))
        return x * masks[-1] + (0 if residual is None else residual)

    for module in (packed, attention):
        monkeypatch.setattr(module, "cheap_dropout", spy)
    encoder = Encoder.load(models["bert"], dropout=0.3)
    Trainer(encoder, TrainSettings(max_steps=1)).backward(PairBatch(encoder.tokenize(toys.SENTENCES[:256], 32)))
    views = [half.flatten()[:8192] for mask in masks for half in mask.chunk(2)]
    assert len(views) == 14
    assert (torch.stack(views).corrcoef() - torch.eye(14)).abs().max() < 0.05  # 4.5 standard errors
    assert all(abs((view == 0).float().mean() - 0.3) < 0.025 for view in views)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_accelerator_path_reads_nothing_back(models, family):
    """A meta tensor has no values, so any read by the host would raise."""
    encoder = Encoder.load(models[family]).to("meta").train()
    z = encoder(encoder.tokenize(toys.SENTENCES[:6]))
    contrastive_loss(*z.chunk(3)).backward()
    assert all(p.grad.is_meta for p in encoder.parameters() if p.requires_grad)
