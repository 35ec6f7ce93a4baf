"""The changes to a view's tokens, each alone, and through both forward passes."""

from collections import Counter
from itertools import groupby
from random import Random

import pytest
import torch
import toys
from transformers import AutoModel

from simcse_core import (
    Encoder,
    InputError,
    Method,
    PairBatch,
    Trainer,
    TrainSettings,
    View,
    ViewSettings,
)
from simcse_core.model import packed, views


@pytest.fixture(scope="module")
def encoder(models):
    return Encoder.load(models["bert"], template='This sentence : "{text}" means [MASK].', pooler="mask")


def view_of(encoder, text):
    return View("positive", encoder.tokenize([text])[0], encoder.template, text)


@pytest.mark.parametrize(("length", "bound"), [(1, 1), (4, 1), (5, 2), (14, 5), (60, 10)])
def test_repeat_doubles_a_uniform_number_of_the_sentences_own_tokens(encoder, length, bound):
    view, rng = view_of(encoder, "a").with_sentence_ids(range(100, 100 + length)), Random(0)
    counts = Counter()
    for _ in range(200 * bound):
        repeated = views.repeat(view, 0.32, rng)
        runs = [len(list(run)) for _, run in groupby(repeated.sentence_ids)]
        once = repeated.with_sentence_ids([token for token, _ in groupby(repeated.sentence_ids)])
        assert once.ids == view.ids and max(runs) <= 2
        counts[len(repeated.ids) - len(view.ids)] += 1
    assert set(counts) == set(range(bound)) and min(counts.values()) > 150


def test_repeat_stays_within_the_models_positions(encoder):
    view = view_of(encoder, "dog " * 500)
    assert {len(views.repeat(view, 1.0, Random(seed)).ids) for seed in range(5)} == {encoder.max_tokens}


def test_mask_span_replaces_characters_and_leaves_a_short_text(encoder):
    text, starts = "abcdefghijklmnopqrstuvwxyz0123", set()
    for seed in range(300):
        before, after = views.mask_span(view_of(encoder, text), 5, Random(seed)).text.split(" [MASK] ")
        assert text.startswith(before) and text.endswith(after) and len(before + after) == 25
        starts.add(len(before))
    assert starts == set(range(25))
    assert views.mask_span(view_of(encoder, text[:29]), 5, Random(0)).text == text[:29]


def test_cut_off_zeroes_whole_rows_and_columns_without_rescaling():
    x = views.cut_off(torch.ones(20, 100), ViewSettings(token_cutoff=0.15, feature_cutoff=0.29), Random(0))
    assert ((x.sum(1) == 0).sum(), (x.sum(0) == 0).sum(), x.sum()) == (3, 29, 17 * 71)


class Recorder(Method):
    def change_embeddings(self, x, view):
        self.seen.append(view)
        return x * torch.linspace(0, 2, len(x))[:, None]

    def loss(self, step):
        self.z = torch.cat([step.z1, step.z2]).detach()
        return super().loss(step)


@pytest.mark.parametrize(
    ("family", "fast"), [(family, fast) for family in ("bert", "roberta", "distilbert") for fast in (True, False)]
)
def test_shuffled_positions_and_changed_embeddings_give_what_the_stock_model_does(models, family, fast):
    encoder, method = Encoder.load(models[family], pooler="mean", dropout=0, fast=fast), Recorder()
    method.seen = []
    run = Trainer(encoder, TrainSettings(max_steps=1, second_view=ViewSettings(shuffle=True)), method=method)
    run.backward(PairBatch(encoder.tokenize(toys.SENTENCES[:3])))
    stock, first = AutoModel.from_pretrained(models[family]), 2 if family == "roberta" else 0
    stock.embeddings.register_forward_hook(lambda _, __, x: x * torch.linspace(0, 2, x.shape[1])[:, None])
    for view, z in zip(method.seen, method.z, strict=True):
        in_order = list(range(len(view.ids)))
        if view.role == "positive":
            assert sorted(view.positions) == in_order != view.positions
        positions = first + torch.tensor([view.positions or in_order])
        expected = stock(torch.tensor([view.ids]), torch.ones_like(positions), position_ids=positions)[0][0].mean(0)
        torch.testing.assert_close(z, expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    "change", [{"mask_span": 5}, {"repeat": 1}, {"shuffle": True}, {"token_cutoff": 0.3}, {"feature_cutoff": 0.2}]
)
def test_a_change_tells_the_views_apart_without_dropout_and_keeps_the_padding_free_pass(models, monkeypatch, change):
    encoder, seen, texts = Encoder.load(models["bert"], dropout=0), [], toys.SENTENCES[:6]

    class Spy(Method):
        def loss(self, step):
            seen.extend([step.z1, step.z2])
            return super().loss(step)

    monkeypatch.setattr(encoder.backbone, "forward", lambda **_: pytest.fail("the stock pass was used"))
    assert packed.supports(encoder.backbone.config)
    batch = PairBatch(encoder.tokenize(texts), texts=texts)
    Trainer(encoder, TrainSettings(max_steps=1, second_view=ViewSettings(**change)), method=Spy()).backward(batch)
    torch.testing.assert_close(seen[0], encoder(batch.anchors))
    assert not torch.allclose(*seen, atol=1e-3)
    with pytest.raises(InputError, match="cannot share a dropout mask"):
        Trainer(encoder, TrainSettings(max_steps=1, shared_mask=True, first_view=ViewSettings(**change))).backward(
            batch
        )
