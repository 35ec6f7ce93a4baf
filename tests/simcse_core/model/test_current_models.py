"""Templates, the poolers `last` and `mask`, decoders and LoRA, against the stock libraries."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import toys
from peft import LoraConfig, get_peft_model
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer

from simcse_core import Encoder, InputError, PairBatch, SimCSE, Trainer, TrainSettings

TEXTS = ["The dog runs.", toys.SENTENCES[0], "Water?", 'She said "{text}" and [MASK].', toys.SENTENCES[7]]
CLOZE, ONE_WORD = 'This sentence : "{text}" means [MASK].', 'This sentence : "{text}" means in one word:"'


@pytest.fixture
def any_model(models, decoders):
    return models | decoders


def one_at_a_time(name, texts, pick):
    model, tokenizer = AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    with torch.no_grad():
        return np.stack([pick(model(**tokenizer(text, return_tensors="pt"))[0][0]) for text in texts])


@pytest.mark.parametrize("template", ["{text}", "query: {text}", ONE_WORD])
@pytest.mark.parametrize("pooler", ["last", "mean"])
@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_a_padded_batch_gives_what_each_sentence_gives_alone(any_model, family, pooler, template):
    pick = (lambda states: states[-1]) if pooler == "last" else (lambda states: states.mean(0))
    expected = one_at_a_time(any_model[family], [template.replace("{text}", text) for text in TEXTS], pick)
    ours = Encoder.load(any_model[family], pooler=pooler, template=template).encode(TEXTS)
    np.testing.assert_allclose(ours, expected, atol=1e-4)


@pytest.mark.slow
def test_distilgpt2_does_too():
    expected = one_at_a_time("distilbert/distilgpt2", toys.SENTENCES[:40], lambda states: states[-1])
    ours = Encoder.load("distilbert/distilgpt2", pooler="last").encode(toys.SENTENCES[:40])
    np.testing.assert_allclose(ours, expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("family", ["bert", "roberta"])
@pytest.mark.parametrize(("template", "at"), [(CLOZE, -3), ("[MASK] is {text}", 1)])
def test_the_mask_is_the_templates_own_and_the_sentence_gets_a_full_stop(models, family, fast, template, at):
    mask = AutoTokenizer.from_pretrained(models[family]).mask_token
    texts = ["The dog runs", "Water?", f"A {mask} runs."]
    whole = [template.replace("[MASK]", mask).replace("{text}", text) for text in ["The dog runs.", *texts[1:]]]
    ours = Encoder.load(models[family], pooler="mask", template=template, fast=fast).encode(texts)
    np.testing.assert_allclose(ours, one_at_a_time(models[family], whole, lambda states: states[at]), atol=1e-4)


def test_a_long_sentence_is_cut_and_its_template_is_not(models):
    encoder, text = Encoder.load(models["bert"], pooler="mask", template=CLOZE), "the dog " * 200
    assert encoder.tokenize([text], 6) == [encoder.tokenizer(CLOZE.replace("{text}", "the dog the dog"))["input_ids"]]
    [longest] = encoder.tokenize([text])
    assert len(longest) == encoder.max_tokens and longest[-3] == encoder.tokenizer.mask_token_id


def test_a_decoder_embeds_an_empty_text(decoders):
    encoder = Encoder.load(decoders["gpt2"], pooler="last")
    np.testing.assert_allclose(encoder.encode(["", "a dog"])[0], encoder.encode(["<|endoftext|>"])[0], atol=1e-5)


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("gpt2", {}, "causal model"),
        ("llama", {"pooler": "cls"}, "causal model"),
        ("bert", {"pooler": "mask"}, "needs a template with one"),
        ("bert", {"pooler": "mask", "template": "[MASK] {text} [MASK]"}, "needs a template with one"),
        ("gpt2", {"pooler": "mask", "template": CLOZE}, "no mask token"),
        ("bert", {"template": "query: "}, "once, where the sentence goes"),
        ("bert", {"template": "the " * 130 + "{text}"}, "no room"),
    ],
)
def test_what_would_give_nonsense_is_refused(any_model, family, settings, message):
    with pytest.raises(InputError, match=message):
        Encoder.load(any_model[family], **settings)


def trained(encoder):
    run = Trainer(encoder, TrainSettings(max_steps=3, lr=0.01))
    run.fit([PairBatch(encoder.tokenize(TEXTS))] * 3)
    return encoder


@pytest.mark.parametrize(
    ("family", "pooler", "template", "lora"),
    [
        ("gpt2", "last", None, False),
        ("gpt2", "mean", "query: {text}", True),
        ("llama", "last", "query: {text}", True),
        ("bert", "mean", "query: {text}", False),
        ("bert", "cls", None, True),
        ("bert", "mask", CLOZE, False),
        ("gpt2", "last", ONE_WORD, False),
    ],
)
def test_a_saved_model_gives_the_same_embeddings(any_model, family, pooler, template, lora):
    encoder = Encoder.load(any_model[family], pooler=pooler, template=template)
    if lora:
        encoder.add_lora(rank=2)
    expected = trained(encoder).encode(TEXTS)
    encoder.save(Path("saved"))
    np.testing.assert_allclose(encoder.encode(TEXTS), expected)
    np.testing.assert_allclose(SimCSE("saved").encode(TEXTS, normalize_to_unit=False), expected, atol=1e-4)
    older_release_would_misread_it = template is not None or pooler == "last"
    assert json.loads(Path("saved/simcse.json").read_text())["format_version"] == 1 + older_release_would_misread_it
    if template in (CLOZE, ONE_WORD):
        with pytest.raises(ValueError, match=r"SimCSE"):
            SentenceTransformer("saved", device="cpu")
    else:
        model = SentenceTransformer("saved", device="cpu")
        for encode in (model.encode, model.encode_query, model.encode_document):
            np.testing.assert_allclose(encode(TEXTS), expected, atol=1e-4)


@pytest.mark.parametrize("targets", [None, ["key", "value"]])
def test_lora_trains_only_its_updates_and_the_padding_free_pass_reads_them(models, targets):
    encoder, stock = Encoder.load(models["bert"]), AutoModel.from_pretrained(models["bert"])
    encoder.add_lora(rank=2, alpha=6, targets=targets)
    untrained = encoder.encode(TEXTS)
    after = trained(encoder).backbone.state_dict()
    for name, weights in stock.state_dict().items():
        if not name.startswith("pooler."):
            layer, _, kind = name.rpartition(".")
            assert torch.equal(after.get(name, after.get(f"{layer}.base_layer.{kind}")), weights)
    adapted = get_peft_model(stock, LoraConfig(r=2, lora_alpha=6, target_modules=targets or "all-linear")).eval()
    stock.load_state_dict({name: w for name, w in after.items() if "pooler" not in name}, strict=False)
    expected = adapted(**encoder.tokenizer(TEXTS, padding=True, return_tensors="pt"))[0][:, 0].detach()
    assert encoder.fast and not np.allclose(untrained, expected, atol=1e-2)
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-4)


def test_a_lora_target_that_names_no_layer_is_refused(models):
    with pytest.raises(InputError, match=r"no layer 'q_proj'.*query, key, value"):
        Encoder.load(models["bert"]).add_lora(rank=2, targets=["query", "q_proj"])
