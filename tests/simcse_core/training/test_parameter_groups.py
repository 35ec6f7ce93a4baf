import io
import re

import pytest
import torch
import toys
from transformers import AlbertConfig, AutoModel, MPNetConfig, OPTConfig, XLMConfig, get_linear_schedule_with_warmup

from simcse_core import Encoder, InputError, PairBatch, Trainer, TrainSettings
from simcse_core.training.parameter_groups import layers_of, scales_by_depth

RATES = {"lr": 1e-3, "layer_decay": 0.5, "head_lr_scale": 3.0}


def make(name, p=0.0, **settings):
    return Trainer(Encoder.load(name, dropout=p), TrainSettings(**{"max_steps": 4} | RATES | settings))


def batches_of(run):
    columns = ([toys.SENTENCES[start + 7 * step :][:7] for start in (0, 100)] for step in range(4))
    return [PairBatch(*(run.encoder.tokenize(texts, 32) for texts in pair)) for pair in columns]


def first_moves(run):
    """Adam's first step moves a weight by its learning rate, if the weight has a gradient."""
    before = {name: p.detach().clone() for name, p in run.objective.named_parameters()}
    run.step(batches_of(run)[0])
    return {name: (p - before[name]).abs().max().item() for name, p in run.objective.named_parameters()}


def test_training_equals_a_plain_loop_with_a_group_for_each_layer(models):
    run, model, head = make(models["bert"]), AutoModel.from_pretrained(models["bert"]), torch.nn.Linear(32, 32)
    head.load_state_dict(run.encoder.head.state_dict())
    parts = {model.embeddings: 2.5e-4, model.encoder.layer[0]: 5e-4, model.encoder.layer[1]: 1e-3, head: 3e-3}
    groups = [{"params": list(part.parameters()), "lr": lr} for part, lr in parts.items()]
    optimizer = torch.optim.AdamW(groups, weight_decay=0)
    schedule, losses, seen = get_linear_schedule_with_warmup(optimizer, 0, 4), [], []
    for batch in batches_of(run):
        padded = (
            run.encoder.tokenizer.pad({"input_ids": x}, return_tensors="pt") for x in (batch.anchors, batch.positives)
        )
        z1, z2 = (head(model(**inputs).last_hidden_state[:, 0]).tanh() for inputs in padded)
        loss = torch.nn.functional.cross_entropy(torch.cosine_similarity(z1[:, None], z2, 2) / 0.05, torch.arange(7))
        loss.backward()
        torch.nn.utils.clip_grad_norm_([*model.parameters(), *head.parameters()], 1.0)
        optimizer.step(), schedule.step(), optimizer.zero_grad()
        losses.append(loss.item())
    run.fit(batches_of(run), on_metrics=seen.extend)
    assert [step.loss for step in seen] == pytest.approx(losses, rel=1e-3)
    torch.testing.assert_close(run.encoder.head.weight, head.weight, atol=2e-5, rtol=0)


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "gpt2", "llama"])
def test_each_part_of_both_encoders_moves_at_its_own_rate(models, decoders, family):
    pooler = "last" if family in decoders else "cls"
    encoder = Encoder.load((models | decoders)[family], pooler=pooler, head="train", dropout=0)
    moves = first_moves(Trainer(encoder, TrainSettings(max_steps=4, encoders=2, eps=1e-12, **RATES)))
    parts = {r"embed|wte": 2.5e-4, r"\.0\.": 5e-4, r"\.1\.": 1e-3, r"\.head\.": 3e-3}
    if family in decoders:
        parts[r"backbone\.(ln_f|norm)\."] = 1e-3
    for side in ("encoder", "partner"):
        for pattern, rate in parts.items():
            own = [move for name, move in moves.items() if name.startswith(side) and re.search(pattern, name)]
            assert max(own) == pytest.approx(rate, rel=1e-2), (side, pattern)


def test_a_head_at_rate_zero_stays_as_it_was_drawn(models):
    moves = first_moves(make(models["bert"], head_lr_scale=0.0, weight_decay=0.1))
    assert moves["encoder.head.weight"] == moves["encoder.head.bias"] == 0 < max(moves.values())


def test_a_saved_state_continues_exactly_at_each_rate(models):
    whole, resumed, saved = make(models["bert"], 0.1), make(models["bert"], 0.1), io.BytesIO()
    whole.fit(batches_of(whole), on_metrics=lambda _: whole.done == 2 and torch.save(whole.state_dict(), saved))
    resumed.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    resumed.fit(batches_of(resumed)[2:])
    torch.testing.assert_close(resumed.encoder.state_dict(), whole.encoder.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    "config",
    [
        AlbertConfig(vocab_size=9, hidden_size=8, num_attention_heads=2, intermediate_size=8, num_hidden_layers=3),
        XLMConfig(vocab_size=9, emb_dim=8, n_heads=2, n_layers=3),
    ],
    ids=["albert", "xlm"],
)
def test_a_model_without_one_list_of_layers_is_refused(config):
    with pytest.raises(InputError, match=f"{config.model_type} does not. Set train.layer_decay=1"):
        layers_of(AutoModel.from_config(config))


SIZES = {"vocab_size": 9, "hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 3}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (OPTConfig(ffn_dim=8, **SIZES), {"decoder.final_layer_norm": 1, "decoder.embed_positions": 0.125}),
        (
            MPNetConfig(intermediate_size=8, **SIZES),
            {"encoder.relative_attention_bias": 0.125, "embeddings.LayerNorm": 0.125, "encoder.layer.1.output": 0.5},
        ),
    ],
    ids=["opt", "mpnet"],
)
def test_a_parts_rate_does_not_depend_on_where_the_model_lists_it(config, expected):
    model = AutoModel.from_config(config)
    scales = scales_by_depth(model, 0.5)
    for name, scale in expected.items():
        assert {scales.get(p, 1) for p in model.get_submodule(name).parameters()} == {scale}
