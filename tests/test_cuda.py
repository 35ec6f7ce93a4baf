"""What only an NVIDIA card can show. `make test-gpu` runs these, and `make test` skips them."""

import numpy as np
import pytest
import runs
import torch
import toys

from simcse_core import Encoder, PairBatch, SimCSE, Trainer, TrainSettings
from simcse_core.device.cuda_support import usable_cards
from simcse_core.device.hardware import DTYPES
from simcse_core.model.dropout import attention_with_exact_dropout

pytestmark = pytest.mark.skipif(not usable_cards(), reason="needs an NVIDIA card")


def batch_of(encoder, number=0):
    """Each number gives 16 other sentences."""
    return PairBatch(encoder.tokenize(toys.SENTENCES[16 * number : 16 * (number + 1)], 32))


def gradient_of(trainer):
    return torch.cat([weight.grad.flatten() for weight in trainer.parameters]).cpu()


def error_of(found, expected):
    return float((found - expected).norm() / expected.norm())


@pytest.mark.parametrize(("precision", "within"), [("fp32", 1e-4), ("bf16", 0.2), ("fp16", 0.03)])
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_the_gradient_is_that_of_the_stock_pass_on_a_cpu(models, family, precision, within):
    def gradient(device, fast, precision):
        encoder = Encoder.load(models[family], dropout=0, fast=fast).to(device)
        trainer = Trainer(encoder, TrainSettings(max_steps=1, precision=precision))
        anchors, positives = batch_of(encoder, 0).anchors, batch_of(encoder, 1).anchors
        trainer.objective.train().backward(PairBatch(anchors, positives), 0, torch.ones((), device=device))
        return gradient_of(trainer)

    assert error_of(gradient("cuda", True, precision), gradient("cpu", False, "fp32")) < within


def test_each_step_has_its_own_masks_and_draws_them_again_alike(models):
    trainer = Trainer(encoder := Encoder.load(models["bert"]).to("cuda"), TrainSettings(max_steps=1))
    batch, losses = batch_of(encoder), []
    for step in (0, 1, 0):
        trainer.done = step
        losses.append(trainer.backward(batch).item())
        trainer.optimizer.zero_grad()
        assert not torch.equal(trainer.objective.last_step.z1, trainer.objective.last_step.z2)
    assert losses[0] == losses[2] != losses[1]


def test_micro_batches_replay_their_masks(models):
    """The gradient along itself, against the loss's own slope."""
    encoder = Encoder.load(models["bert"]).to("cuda")
    trainer = Trainer(encoder, TrainSettings(max_steps=1, micro_batch_size=8))
    batch, distance = batch_of(encoder), 1e-3
    trainer.backward(batch)
    length = gradient_of(trainer).norm().item()
    direction, losses = [weight.grad / length for weight in trainer.parameters], []
    for move in (distance, -2 * distance):
        with torch.no_grad():
            torch._foreach_add_(trainer.parameters, direction, alpha=move)
        losses.append(trainer.backward(batch).item())
    assert (losses[0] - losses[1]) / (2 * distance) == pytest.approx(length, rel=0.02)


def test_a_step_does_not_wait_for_the_card(models):
    encoder = Encoder.load(models["bert"]).to("cuda")
    trainer = Trainer(encoder, TrainSettings(max_steps=2, precision="bf16"))
    batch = batch_of(encoder)
    trainer.step(batch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = trainer.step(batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert found.isfinite().all()


@pytest.mark.parametrize(
    "more",
    [
        "precision=bf16",
        "precision=fp16",
        "precision=bf16 eval.precision=bf16",
        "precision=bf16 pairs=supervised train.batch_size=8",
        "precision=bf16 pairs=sbert",
        "precision=bf16 loss.mlm_weight=0.1",
        "precision=bf16 model.encoders=2",
        "precision=bf16 model.lora.rank=2",
        "precision=bf16 model.fast=false",
        "post.kind=whitening",
        "post.kind=flow post.flow_steps=5",
        *(f"precision=bf16 method={name}" for name in ("esimcse", "consert", "mirror", "promptbert")),
        *(f"precision=bf16 method={name}" for name in ("mixcse", "arccse", "gaussian")),
        "precision=bf16 method=rankcse method.teacher={teacher}",
    ],
)
def test_a_cell_trains_and_its_model_embeds_alike_on_a_cpu(simcse, quick, models, more):
    simcse("train", *quick, "device=cuda", *more.format(teacher=models["roberta"]).split())
    [run] = runs.folders("outputs")
    assert run.result()["hardware"]["device"] == torch.cuda.get_device_name()
    assert run.result()["last"]["alignment"] != run.result()["start"]["alignment"]
    on_card, on_cpu = (SimCSE(str(run.model), device=device).encode(toys.SENTENCES[:20]) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(on_card, on_cpu, atol=2e-3)


def test_without_dropout_a_cell_scores_as_on_a_cpu(simcse, quick, toy_data):
    command = ["train", *quick, f"data.dir={toy_data}", "dropout.p=0", "pairs=crop", "eval.tasks=[sts16,trec]"]
    for device in ("cuda", "cpu"):
        simcse(*command, f"device={device}", f"output_dir={device}")
    [on_card], [on_cpu] = runs.results("cuda"), runs.results("cpu")
    assert on_card["scores"] == pytest.approx(on_cpu["scores"], abs=0.5)
    assert on_card["last"]["alignment"] == pytest.approx(on_cpu["last"]["alignment"], rel=1e-3)


def test_a_checkpoint_resumes_to_the_same_losses(models):
    def fresh():
        return Trainer(Encoder.load(models["bert"]).to("cuda"), TrainSettings(max_steps=6, lr=1e-3))

    whole, resumed = fresh(), fresh()
    batches = [batch_of(whole.encoder, number) for number in range(6)]
    for batch in batches[:3]:
        whole.step(batch)
    torch.save(whole.state_dict(), "checkpoint.pt")
    resumed.load_state_dict(torch.load("checkpoint.pt", map_location="cpu"))
    for batch in batches[3:]:
        assert resumed.step(batch).tolist() == pytest.approx(whole.step(batch).tolist(), rel=1e-3)


def test_out_of_memory_names_a_micro_batch_that_fits(simcse, quick):
    command = ["train", *quick, "device=cuda", "train.batch_size=512"]
    simcse(*command, "train.micro_batch_size=8", "output_dir=small")
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 60e6  # for this process alone
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    try:
        out = simcse(*command, code=1).out
        size = out.split("train.micro_batch_size=")[1].split(" fits")[0]
        simcse(*command, f"train.micro_batch_size={size}")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("p", [0.01, 0.05, 0.1])
def test_attention_drops_its_weights_at_the_rate_that_was_asked_for(precision, p):
    """With equal scores, and values that are the identity, the output is the weights after dropout."""
    q = torch.zeros(256, 8, 64, 64, device="cuda", dtype=DTYPES[precision])
    v = torch.eye(64, device="cuda", dtype=q.dtype).expand_as(q).contiguous()
    for mask in (None, torch.ones(256, 1, 1, 64, dtype=torch.bool, device="cuda")):
        with attention_with_exact_dropout(q.device):
            weights = torch.nn.functional.scaled_dot_product_attention(q, q, v, mask, dropout_p=p)
        assert (weights == 0).float().mean().item() == pytest.approx(p, abs=5e-4)  # 5 standard errors at p = 0.1
