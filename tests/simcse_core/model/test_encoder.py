import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import toys
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer

from simcse_core import Encoder, InputError

TEXTS = [*toys.SENTENCES[:6], "water", toys.SENTENCES[0]]
POOLERS = ["cls", "mean", "first_last", "layer1_last"]


def stock_embedding(model, tokenizer, text, pooler):
    """One sentence alone, so there is no padding to get wrong."""
    states = model(tokenizer(text, return_tensors="pt")["input_ids"], output_hidden_states=True).hidden_states
    first = {"mean": -1, "first_last": 0, "layer1_last": 1}
    return states[-1][0, 0] if pooler == "cls" else ((states[first[pooler]] + states[-1]) / 2)[0].mean(0)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("pooler", POOLERS)
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_embeddings_are_those_of_stock_transformers(models, family, pooler, fast):
    model, tokenizer = AutoModel.from_pretrained(models[family]), AutoTokenizer.from_pretrained(models[family])
    encoder = Encoder.load(models[family], pooler=pooler, fast=fast).train()
    expected = torch.stack([stock_embedding(model, tokenizer, text, pooler) for text in TEXTS]).detach()
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-5)
    assert encoder.skips_padding == fast
    assert encoder.training


def test_each_distinct_sentence_is_encoded_once_longest_first(models):
    encoder, seen = Encoder.load(models["bert"]), []
    encoder.register_forward_pre_hook(lambda _, args: seen.extend(args[0]))
    assert encoder.encode(toys.SENTENCES * 2).shape == (1024, 32)
    assert len(seen) == 512
    assert [len(ids) for ids in seen] == sorted(map(len, seen), reverse=True)
    assert encoder.encode([]).shape == (0, 32)


@pytest.mark.parametrize(("family", "limit"), [("bert", 130), ("roberta", 128)])
def test_scoring_cuts_text_only_where_the_model_must(models, family, limit):
    encoder = Encoder.load(models[family])
    assert len(encoder.tokenize(["the water " * 500])[0]) == limit
    assert np.isfinite(encoder.encode(["the water " * 500])).all()


def test_the_head_acts_in_training_only_unless_it_is_kept(models):
    bare, trained, kept = (Encoder.load(models["bert"], head=h, dropout=0) for h in ("none", "train", "keep"))
    raw = torch.from_numpy(bare.encode(TEXTS))
    with_head = torch.tanh(raw @ kept.head.weight.T).detach()
    np.testing.assert_array_equal(trained.encode(TEXTS), raw)
    np.testing.assert_allclose(kept.encode(TEXTS), with_head, atol=1e-6)
    torch.testing.assert_close(trained.train()(trained.tokenize(TEXTS)), with_head)


def test_the_head_depends_on_the_seed_alone(models):
    first = Encoder.load(models["bert"], seed=0).head.weight
    torch.rand(5)
    assert torch.equal(first, Encoder.load(models["bert"], seed=0, dropout=0.5).head.weight)
    assert not torch.equal(first, Encoder.load(models["bert"], seed=1).head.weight)


@pytest.mark.parametrize(("pooler", "head"), [("cls", "keep"), ("cls", "train"), ("first_last", "none")])
def test_a_saved_model_comes_back_with_its_pooler_and_head(models, tmp_path, pooler, head):
    encoder = Encoder.load(models["bert"], pooler=pooler, head=head, dropout=0.5, seed=3)
    encoder.save(tmp_path / "saved")
    np.testing.assert_array_equal(Encoder.load(str(tmp_path / "saved")).encode(TEXTS), encoder.encode(TEXTS))
    assert json.loads((tmp_path / "saved/config.json").read_text())["hidden_dropout_prob"] == 0.1


def test_a_model_that_would_be_partly_random_is_refused(models):
    shutil.copytree(models["bert"], "cut")
    weights = load_file("cut/model.safetensors")
    save_file({k: v for k, v in weights.items() if "layer.1.output" not in k}, "cut/model.safetensors")
    with pytest.raises(InputError, match="lacks 4 weights"):
        Encoder.load("cut")


def test_a_model_without_its_tokenizer_is_refused(models):
    shutil.copytree(models["bert"], "bare")
    for path in Path("bare").glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match="tokenizer"):
        Encoder.load("bare")
