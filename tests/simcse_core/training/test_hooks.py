"""What any method is promised: one gradient however the batch is split, exact resuming, and clear faults."""

import io
import random

import numpy as np
import pytest
import torch
import toys
from own_methods import Everything

from simcse_core import (
    DivergedError,
    Encoder,
    InputError,
    LossSettings,
    Method,
    PairBatch,
    Trainer,
    TrainSettings,
    ViewSettings,
)
from simcse_core.methods.base import LossFunction
from simcse_core.methods.esimcse import ESimCSE
from simcse_core.methods.gaussian import gaussian
from simcse_core.methods.promptbert import PromptBERT
from simcse_core.methods.sbert import SBERT

TEMPLATE = 'This sentence of "{text}" means [MASK].'
CHANGES = ViewSettings(mask_span=5, repeat=0.5, shuffle=True, token_cutoff=0.2, feature_cutoff=0.2)
METHODS = {
    "everything": Everything,
    "esimcse": lambda: ESimCSE(queue_size=8, momentum=0.5),
    "promptbert": lambda: PromptBERT('This sentence : "{text}" means [MASK].'),
    "gaussian": lambda: LossFunction(gaussian),
}


def trainer(models, method, dropout=0, **settings):
    encoder = Encoder.load(models["bert"], dropout=dropout, pooler="mask", head="train", template=TEMPLATE)
    return Trainer(encoder, TrainSettings(max_steps=5, lr=1e-3, **settings), method=method)


def batch(run):
    texts = toys.SENTENCES[5 * run.done :][:5]
    return PairBatch(run.encoder.tokenize(texts, 16), texts=texts, max_length=16)


@pytest.mark.parametrize("name", METHODS)
def test_micro_batches_give_the_same_gradient(models, name):
    whole, pieces = (trainer(models, METHODS[name](), second_view=CHANGES, micro_batch_size=size) for size in (None, 3))
    whole.step(batch(whole))
    pieces.load_state_dict(whole.state_dict())
    found = [[run.backward(batch(run)), *(p.grad for p in run.parameters)] for run in (whole, pieces)]
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


def test_under_dropout_a_second_pass_repeats_the_first(models):
    run, passes = trainer(models, Everything(), dropout=0.1, first_view=CHANGES, micro_batch_size=5), []
    run.encoder.head.register_forward_hook(lambda _, __, z: passes.append(z.detach()))
    run.backward(batch(run))
    anchors, _positives, anchors_again = passes
    assert torch.equal(anchors, anchors_again)


@pytest.mark.parametrize("name", METHODS)
def test_a_resumed_run_is_the_unbroken_one(models, name):
    unbroken, resumed = (trainer(models, METHODS[name](), dropout=0.1, second_view=CHANGES) for _ in range(2))
    for _ in range(3):
        unbroken.step(batch(unbroken))
    file = io.BytesIO()
    torch.save(unbroken.state_dict(), file)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    for _ in range(2):
        assert torch.equal(unbroken.step(batch(unbroken)), resumed.step(batch(resumed)))


def test_a_checkpoint_with_the_first_releases_name_for_sberts_classifier_resumes(models):
    settings = TrainSettings(max_steps=3, lr=0.01)
    unbroken, resumed = (
        Trainer(Encoder.load(models["bert"], pooler="mean"), settings, method=SBERT()) for _ in range(2)
    )
    pairs = PairBatch(*(unbroken.encoder.tokenize(toys.SENTENCES[i : i + 3]) for i in (0, 3)), labels=[0, 1, 2])
    unbroken.step(pairs)
    file, state = io.BytesIO(), unbroken.state_dict()
    del state["method"]
    torch.save(state | {"weights": {name.removeprefix("method."): w for name, w in state["weights"].items()}}, file)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    for _ in range(2):
        assert torch.equal(unbroken.step(pairs), resumed.step(pairs))


def test_the_callers_generators_are_left_alone(models):
    run, before = trainer(models, Everything()), (random.getstate(), np.random.get_state()[1].tolist())
    run.step(batch(run))
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


@pytest.mark.parametrize(
    ("hook", "code", "message"),
    [
        ("loss", lambda self, step: step.z1.sum(1), r"must return a tensor of one number.*shape \[5\]"),
        ("loss", lambda self, step: step.z1.sum().item(), "and gave float"),
        ("loss", lambda self, step: step.z1.sum().detach(), "no gradient"),
        ("loss", lambda self, step: step.z1 @ step.z2, "RuntimeError: mat1 and mat2"),
        ("loss", lambda self, step: step.z1.sum() * torch.nan, None),
        ("loss", lambda self, step: (step.z1 - step.z1).square().sum().sqrt(), None),
        ("change_tokens", lambda self, view: list(view.ids), "must return a View"),
        ("change_tokens", lambda self, view: view.with_sentence_ids([10**6]), "a token id that is not"),
        ("change_tokens", lambda self, view: view.with_sentence_ids([9] * 200), "where the model takes 1 to 130"),
        ("change_tokens", lambda self, view: view.with_positions([0]), "not one for each token"),
        ("change_embeddings", lambda self, x, view: x[1:], r"must return a tensor of shape \[\d+, 32\]"),
        ("change_pooled", lambda self, z, views, encoder: None, "and gave NoneType"),
        ("after_step", lambda self, step, encoder: self.queue, "AttributeError"),
        ("set_up", lambda self, encoder, settings: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(models, hook, code, message):
    with pytest.raises(InputError if message else DivergedError, match=message or "not finite at step 1") as raised:
        run = trainer(models, type("Faulty", (Method,), {hook: code})())
        run.fit([batch(run)])
    assert f"test_hooks.py line {code.__code__.co_firstlineno}" in str(raised.value)


@pytest.mark.parametrize("setting", [{"similarity": "dot"}, {"hard_negative_weight": 2}])
def test_a_setting_that_a_function_would_never_see_is_refused(models, setting):
    with pytest.raises(InputError, match="would have no effect"):
        trainer(models, LossFunction(gaussian), loss=LossSettings(**setting))
