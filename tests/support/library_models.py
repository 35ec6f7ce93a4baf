"""Small sentence-transformers models of the kinds that users bring, each saved by that library itself."""

import json
import shutil
from pathlib import Path

import torch
import toys
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense, Router, Transformer
from sentence_transformers.sentence_transformer import modules
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, StaticEmbedding

WIDTH = toys.SIZES["hidden_size"]
PROMPTS = {"query": "the dog: ", "document": "a cat is here: "}
TEXTS = ["A Baker opens THE window.", "dog", " ".join(toys.SENTENCES[:4]), " ".join(toys.SENTENCES[:40])]


def _plain(base, *more, pooling="mean", include_prompt=True, **options):
    layers = [Transformer(base), Pooling(WIDTH, pooling, include_prompt=include_prompt), *more]
    return SentenceTransformer(modules=layers, device="cpu", **options)


def _of(*layers, **options):
    return SentenceTransformer(modules=list(layers), device="cpu", **options)


def _with_adapter(base):
    from peft import LoraConfig

    model = _plain(base, Normalize())
    model.add_adapter(LoraConfig(r=2, target_modules=["query", "value"], init_lora_weights=False))
    return model


def _with_an_adapter_that_is_no_lora(base):
    from peft import IA3Config

    model = _plain(base, Dense(WIDTH, 8))
    model.add_adapter(IA3Config(target_modules=["value"], feedforward_modules=[], init_ia3_weights=False))
    return model


def _weighted_layers(base):
    transformer = Transformer(base, config_kwargs={"output_hidden_states": True})
    weights = torch.nn.Parameter(torch.tensor([1.0, 3.0]))
    return _of(transformer, modules.WeightedLayerPooling(WIDTH, 2, 1, weights), Pooling(WIDTH))


def _tower(base):
    return [Transformer(base), Pooling(WIDTH), Dense(WIDTH, 8)]


TRAINABLE = {
    "limit": _plain,
    "lower_case": _plain,
    "subfolder": _plain,
    "normalize": lambda base: _plain(base, Normalize(), pooling="cls"),
    "dense": lambda base: _plain(base, Dense(WIDTH, 12), Normalize()),
    "max": lambda base: _plain(base, pooling="max"),
    "two_poolings": lambda base: _plain(base, pooling=("cls", "weightedmean")),
    "weighted_layers": _weighted_layers,
    "truncate_dim": lambda base: _plain(base, Normalize(), truncate_dim=8),
    "default_prompt": lambda base: _plain(base, prompts={"all": "the man: "}, default_prompt_name="all"),
    "prompts": lambda base: _plain(base, prompts=PROMPTS),
    "prompt_left_out": lambda base: _plain(base, include_prompt=False, prompts=PROMPTS),
    "routed_dense": lambda base: _plain(base, Router.for_query_document([Dense(WIDTH, 8)], [Dense(WIDTH, 8)])),
    "adapter": _with_adapter,
}
ONLY_USED = {
    "static": lambda base: _of(StaticEmbedding(Transformer(base).tokenizer, embedding_dim=16), prompts=PROMPTS),
    "other_adapter": _with_an_adapter_that_is_no_lora,
    "two_towers": lambda base: _of(Router.for_query_document(_tower(base), _tower(base))),
}


def save(kind, models, folder):
    """Returns the folder's name. Three kinds are written as older releases wrote them, and as the Hub has them."""
    torch.manual_seed(0)
    folder = Path(folder)
    base = models["roberta" if kind == "lower_case" else "bert"]  # whose tokenizer tells the cases apart
    (TRAINABLE | ONLY_USED)[kind](base).save(str(folder), create_model_card=False)
    if kind in ("limit", "lower_case"):
        settings = {"max_seq_length": 36, "do_lower_case": kind == "lower_case"}
        (folder / "sentence_bert_config.json").write_text(json.dumps(settings))
    if kind == "subfolder":
        (folder / "0_Transformer").mkdir()
        for file in list(folder.glob("*.*")):
            if file.name not in ("modules.json", "config_sentence_transformers.json"):
                shutil.move(file, folder / "0_Transformer")
        first, *others = json.loads((folder / "modules.json").read_text())
        (folder / "modules.json").write_text(json.dumps([first | {"path": "0_Transformer"}, *others]))
    return str(folder)


def embeddings(model, **options):
    """Of a SentenceTransformer or a SimCSE, for each role."""
    return [encode(TEXTS, **options) for encode in (model.encode, model.encode_query, model.encode_document)]
