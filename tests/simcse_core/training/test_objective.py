"""Two encoders, SBERT and the auxiliary MLM loss, each against an independent computation."""

import numpy as np
import pytest
import torch
import toys
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.losses import SoftmaxLoss
from transformers import AutoModelForMaskedLM

from simcse_core import Encoder, LossSettings, MaskedLM, PairBatch, Trainer, TrainSettings, contrastive_loss
from simcse_core.methods.sbert import SBERT
from simcse_core.seeding import stream_seed
from simcse_core.training.masked_lm import corrupt

FIRST, SECOND = toys.SENTENCES[:5], toys.SENTENCES[50:55]


def embedding_gradient(encoder):
    return encoder.backbone.get_input_embeddings().weight.grad


@pytest.mark.parametrize("micro", [None, 3])
@pytest.mark.parametrize("scored", ["anchor", "positive"])
def test_each_of_two_encoders_learns_from_its_own_side(models, scored, micro):
    encoder, left, right = (Encoder.load(models["bert"], dropout=0).train() for _ in range(3))
    anchors, positives = encoder.tokenize(FIRST), encoder.tokenize(SECOND)
    run = Trainer(encoder, TrainSettings(max_steps=1, encoders=2, scored_encoder=scored, micro_batch_size=micro))
    run.backward(PairBatch(anchors, positives))
    contrastive_loss(left(anchors), right(positives)).backward()
    found = [embedding_gradient(encoder), embedding_gradient(run.objective.partner)]
    expected = [embedding_gradient(left), embedding_gradient(right)][:: 1 if scored == "anchor" else -1]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert len(run.parameters) == 2 * len(Trainer(left, TrainSettings(max_steps=1)).parameters)


def test_sbert_is_sentence_transformers_softmax_loss(models):
    encoder, labels = Encoder.load(models["bert"], pooler="mean", dropout=0), [0, 1, 2, 2, 0]
    run = Trainer(encoder, TrainSettings(max_steps=1), method=SBERT())
    ours = run.backward(PairBatch(encoder.tokenize(FIRST), encoder.tokenize(SECOND), labels=labels))
    model = SentenceTransformer(models["bert"], device="cpu").eval()
    softmax = SoftmaxLoss(model, 32, 3)
    softmax.classifier.load_state_dict(run.method.classifier.state_dict())
    theirs = softmax([model.preprocess(FIRST), model.preprocess(SECOND)], torch.tensor(labels))
    theirs.backward()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(embedding_gradient(encoder), model[0].auto_model.get_input_embeddings().weight.grad)
    torch.testing.assert_close(run.method.classifier.weight.grad, softmax.classifier.weight.grad)


@pytest.mark.parametrize("micro", [None, 3])
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_the_mlm_term_is_the_stock_models_loss(models, family, micro):
    encoder, plain = (Encoder.load(models[family], dropout=0) for _ in range(2))
    batch, tokenizer = PairBatch(encoder.tokenize(FIRST), encoder.tokenize(SECOND)), encoder.tokenizer
    settings = TrainSettings(max_steps=1, micro_batch_size=micro, loss=LossSettings(mlm_weight=0.5))
    both = Trainer(encoder, settings, MaskedLM(encoder, models[family])).backward(batch)
    contrastive = Trainer(plain, TrainSettings(max_steps=1)).backward(batch)

    sentences = [*batch.anchors, *batch.positives]
    inputs, chosen = corrupt(sentences, tokenizer, 0.15, np.random.default_rng(stream_seed(0, "masked_lm", 0)))
    padded, stock = (
        tokenizer.pad({"input_ids": inputs}, return_tensors="pt"),
        AutoModelForMaskedLM.from_pretrained(models[family]),
    )
    labels = torch.full_like(padded["input_ids"], -100)
    for row, positions in enumerate(chosen):
        labels[row, positions] = torch.tensor(sentences[row])[positions]
    term = 0.5 * stock(**padded, labels=labels).loss
    term.backward()
    torch.testing.assert_close(both, contrastive + term)
    expected = embedding_gradient(plain) + stock.get_input_embeddings().weight.grad
    torch.testing.assert_close(embedding_gradient(encoder), expected, atol=1e-4, rtol=1e-4)


def test_masking_follows_berts_rule(models):
    tokenizer = Encoder.load(models["bert"]).tokenizer
    inputs = np.array(corrupt([[2, *[77] * 100, 3]] * 1000, tokenizer, 0.15, np.random.default_rng(0))[0])
    assert (inputs[:, [0, -1]] == [2, 3]).all()
    assert (inputs[:, 1:-1] == tokenizer.mask_token_id).mean() == pytest.approx(0.15 * 0.8, abs=0.004)
    assert (inputs[:, 1:-1] == 77).mean() == pytest.approx(1 - 0.15 * 0.9, abs=0.004)
