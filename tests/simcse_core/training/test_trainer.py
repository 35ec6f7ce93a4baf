import io
from itertools import repeat

import pytest
import torch
import toys
from transformers import AutoModel, get_linear_schedule_with_warmup

from simcse_core import DivergedError, Encoder, InputError, PairBatch, Trainer, TrainSettings, contrastive_loss
from simcse_core.seeding import stream_seed


def make(name, p=0.1, fast=True, **settings):
    return Trainer(Encoder.load(name, dropout=p, fast=fast), TrainSettings(**{"max_steps": 4, "lr": 1e-3} | settings))


def batch_of(run, start=0, size=7, columns=1):
    texts = (toys.SENTENCES[start + 100 * i : start + 100 * i + size] for i in range(columns))
    return PairBatch(*(run.encoder.tokenize(column, 32) for column in texts))


def gradients(run):
    return [p.grad for p in run.parameters]


@pytest.fixture
def views(monkeypatch):
    """The pairs (z1, z2) that reach the loss."""
    seen = []

    def spy(z1, z2, *rest):
        seen.append((z1.detach().clone(), z2.detach().clone()))
        return contrastive_loss(z1, z2, *rest)

    monkeypatch.setattr("simcse_core.methods.base.contrastive_loss", spy)
    return seen


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_the_fixed_mask_gives_equal_views_and_changes_from_step_to_step(models, views, family):
    run = make(models[family], shared_mask=True, lr=0)
    run.fit(repeat(PairBatch(run.encoder.tokenize(toys.SENTENCES[:1] * 2))))
    assert all(torch.equal(z1, z2) for z1, z2 in views)
    assert not torch.allclose(views[0][0], views[1][0], atol=1e-3)  # the weights stood still, so the mask moved
    assert not torch.allclose(*views[0][0], atol=1e-3)  # and each sentence has its own


def test_views_differ_under_dropout_and_not_at_p_zero(models, views):
    for p in (0.1, 0):
        run = make(models["bert"], p, lr=0, max_steps=2)
        run.fit(repeat(batch_of(run)))
    assert not torch.allclose(*views[0], atol=1e-3)
    assert all(torch.equal(z, views[2][0]) for z in (*views[2], *views[3]))


def test_one_pass_over_equal_views_gives_the_gradient_of_two(models):
    once, twice, rows = make(models["bert"], 0), make(models["bert"], 0), []
    once.encoder.register_forward_pre_hook(lambda _, args: rows.append(len(args[0])))
    batch = batch_of(once)
    torch.testing.assert_close(once.backward(batch), twice.backward(PairBatch(batch.anchors, batch.anchors)))
    torch.testing.assert_close(gradients(once), gradients(twice), atol=1e-5, rtol=1e-4)
    assert rows == [7]


@pytest.mark.parametrize("warmup", [0, 2])
def test_training_equals_a_plain_loop_with_the_papers_optimiser(models, warmup):
    run = make(models["bert"], 0, decay_steps=6, warmup_steps=warmup)
    model, head = AutoModel.from_pretrained(models["bert"]), torch.nn.Linear(32, 32)
    head.load_state_dict(run.encoder.head.state_dict())
    parameters = [*model.parameters(), *head.parameters()]
    optimizer = torch.optim.AdamW(parameters, lr=1e-3, weight_decay=0)
    schedule, expected, seen = get_linear_schedule_with_warmup(optimizer, warmup, 6), [], []
    batches = [batch_of(run, 7 * step, columns=2) for step in range(4)]
    for batch in batches:
        padded = (
            run.encoder.tokenizer.pad({"input_ids": x}, return_tensors="pt") for x in (batch.anchors, batch.positives)
        )
        z1, z2 = (head(model(**inputs).last_hidden_state[:, 0]).tanh() for inputs in padded)
        loss = torch.nn.functional.cross_entropy(torch.cosine_similarity(z1[:, None], z2, 2) / 0.05, torch.arange(7))
        loss.backward()
        expected += [loss.item(), torch.nn.utils.clip_grad_norm_(parameters, 1.0).item(), schedule.get_last_lr()[0]]
        optimizer.step(), schedule.step(), optimizer.zero_grad()
    run.fit(batches, on_metrics=seen.extend)
    assert [value for m in seen for value in (m.loss, m.grad_norm, m.lr)] == pytest.approx(expected, rel=1e-3)
    torch.testing.assert_close(run.encoder.head.weight, head.weight, atol=1e-5, rtol=0)


def test_the_best_checkpoint_is_kept_and_step_zero_does_not_compete(models):
    run, weights = make(models["bert"], max_steps=7, eval_every=2), {}

    def evaluate(step):
        weights[step] = run.encoder.head.weight.clone()
        return {2: -5.0, 4: 9.0, 6: None, 7: 9.0}[step]

    run.fit(repeat(batch_of(run)), evaluate)
    run.restore_best()
    assert list(weights) == [2, 4, 6, 7] and run.best_step == 4
    assert torch.equal(run.encoder.head.weight, weights[4]) and not torch.equal(weights[4], weights[7])


def test_a_saved_state_continues_exactly(models):
    whole, resumed, saved = make(models["bert"]), make(models["bert"]), io.BytesIO()
    batches = [batch_of(whole, 7 * step) for step in range(4)]
    whole.fit(batches, on_metrics=lambda _: whole.done == 2 and torch.save(whole.state_dict(), saved))
    resumed.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    resumed.fit(batches[2:])
    torch.testing.assert_close(resumed.encoder.state_dict(), whole.encoder.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize("micro", [1, 3, 100])
def test_micro_batches_give_the_full_batch_gradient(models, columns, micro):
    full, pieces = make(models["bert"], 0), make(models["bert"], 0, micro_batch_size=micro)
    batch = batch_of(full, columns=columns)
    torch.testing.assert_close(pieces.backward(batch), full.backward(batch))
    torch.testing.assert_close(gradients(pieces), gradients(full), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("fast", [True, False])
def test_micro_batches_replay_their_dropout_masks(models, fast):
    pieces, plain = make(models["bert"], fast=fast, micro_batch_size=4), make(models["bert"], fast=fast)
    batch, parts = batch_of(pieces), []
    for start in range(0, 14, 4):  # one graph over all the pieces, under the masks that they get
        torch.manual_seed(stream_seed(0, "dropout", 0, start))
        parts.append(plain.encoder.train()((batch.anchors * 2)[start : start + 4]))
    loss = contrastive_loss(*torch.cat(parts).chunk(2))
    loss.backward()
    torch.testing.assert_close(pieces.backward(batch), loss)
    torch.testing.assert_close(gradients(pieces), gradients(plain), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_low_precision_trains_near_fp32(models, precision):
    losses = []
    for run in (make(models["bert"], precision=precision), make(models["bert"])):
        run.fit(repeat(batch_of(run)), on_metrics=lambda steps: losses.append(steps[0].loss))
    assert losses[0] == pytest.approx(losses[4], rel=0.05) and losses[0] != losses[4]


def test_a_loss_that_is_not_finite_stops_the_run(models):
    run = make(models["bert"])
    run.encoder.head.bias.data[0] = torch.nan
    with pytest.raises(DivergedError, match="loss is not finite at step 1"):
        run.fit(repeat(batch_of(run)))


def test_too_few_batches_are_an_error(models):
    run = make(models["bert"])
    with pytest.raises(InputError, match="ended after step 1 of 4"):
        run.fit([batch_of(run)])
