import numpy as np
import pytest
import torch
import toys
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer

from simcse_core import Encoder, PairBatch, SimCSE, Trainer, TrainSettings, fit_flow, fit_whitening

TEXTS = [*toys.SENTENCES[:5], "water"]
POOLINGS = [("cls", "keep"), ("cls", "train"), ("cls", "none"), ("mean", "none"), ("mean", "keep")]
POOLINGS += [("first_last", "none"), ("layer1_last", "none")]


def trained(name, pooler, head):
    encoder = Encoder.load(name, pooler=pooler, head=head)
    Trainer(encoder, TrainSettings(max_steps=1, lr=0.01)).step(PairBatch(encoder.tokenize(TEXTS)))
    return encoder


def through_simcse(folder):
    return SimCSE(folder).encode(TEXTS, return_numpy=True, normalize_to_unit=False)


@pytest.mark.parametrize(("pooler", "head"), POOLINGS)
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_the_trainer_simcse_and_sentence_transformers_agree(models, tmp_path, family, pooler, head):
    encoder = trained(models[family], pooler, head)
    encoder.save(tmp_path)
    np.testing.assert_allclose(through_simcse(tmp_path), encoder.encode(TEXTS), atol=1e-5)
    np.testing.assert_allclose(
        SentenceTransformer(str(tmp_path), device="cpu").encode(TEXTS), encoder.encode(TEXTS), atol=1e-5
    )


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_transformers_gives_the_head_as_pooler_output(models, tmp_path, family):
    encoder = trained(models[family], "cls", "keep")
    encoder.save(tmp_path)
    inputs = AutoTokenizer.from_pretrained(tmp_path)(TEXTS, padding=True, return_tensors="pt")
    with torch.no_grad():
        np.testing.assert_allclose(
            AutoModel.from_pretrained(tmp_path)(**inputs).pooler_output, encoder.encode(TEXTS), atol=1e-5
        )


def test_whitening_is_exported(models, tmp_path):
    encoder = Encoder.load(models["bert"], pooler="first_last")
    encoder.post = fit_whitening(encoder.encode(toys.SENTENCES))
    encoder.save(tmp_path)
    np.testing.assert_allclose(through_simcse(tmp_path), encoder.encode(TEXTS), atol=1e-5)
    theirs = SentenceTransformer(str(tmp_path), device="cpu").encode(TEXTS)
    np.testing.assert_allclose(theirs, encoder.encode(TEXTS), atol=1e-4)  # whitening magnifies rounding


def test_a_flow_is_saved_and_sentence_transformers_refuses_it(models, tmp_path):
    encoder = Encoder.load(models["bert"], pooler="mean")
    encoder.post = fit_flow(encoder.encode(toys.SENTENCES), steps=20)
    encoder.save(tmp_path)
    np.testing.assert_allclose(through_simcse(tmp_path), encoder.encode(TEXTS), atol=1e-5)
    with pytest.raises(ValueError, match=r"no module for a flow|FlowNeedsSimCSE"):
        SentenceTransformer(str(tmp_path), device="cpu")
