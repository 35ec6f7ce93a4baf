"""Write an encoder as a folder that transformers, sentence-transformers and `Encoder.load` all open as it is."""

import copy
import json
from pathlib import Path
from typing import Any, NoReturn, Protocol

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from simcse_core.model_files import RECORD, digests_of_weights, files_in
from simcse_core.origins import FORMAT_VERSION
from simcse_core.post import Flow, shape_of
from simcse_core.settings import AVERAGED_LAYERS, Head, Pooler
from simcse_core.templates import Template

HEAD_WEIGHTS, POST_WEIGHTS = "head.safetensors", "post.safetensors"
NO_FLOW = "sentence-transformers has no module for a flow. Load this model with simcse_core.SimCSE"
NO_TEMPLATE = "sentence-transformers can only put a plain prefix before a text. Load this model with simcse_core.SimCSE"


class EncoderParts(Protocol):
    """What is saved of an encoder."""

    tokenizer: Any
    template: Template
    pooler: Pooler
    head: nn.Linear | None
    head_use: Head
    post: nn.Linear | Flow | None
    stock_rates: dict[str, float]  # the dropout rates that the backbone came with

    @property
    def max_tokens(self) -> int: ...


class FlowNeedsSimCSE:
    """Named in modules.json, so that sentence-transformers refuses the model and does not pool it without its flow."""

    @staticmethod
    def load(*_: Any, **__: Any) -> NoReturn:
        raise ValueError(NO_FLOW)


class TemplateNeedsSimCSE:
    """Likewise, for a template that is more than a prefix."""

    @staticmethod
    def load(*_: Any, **__: Any) -> NoReturn:
        raise ValueError(NO_TEMPLATE)


def why_only_simcse_loads(folder: Path) -> str | None:
    """Of a saved model. None if sentence-transformers gives the same embeddings."""
    for refusal, reason in ((TemplateNeedsSimCSE, NO_TEMPLATE), (FlowNeedsSimCSE, NO_FLOW)):
        if any(folder.glob(f"*_{refusal.__name__}")):
            return reason
    return None


def _is_prefix(template: Template) -> bool:
    return not template.suffix and not template.masks


def save(encoder: EncoderParts, backbone: Any, folder: Path) -> None:
    """`backbone` is the encoder's, with any adapters merged into it."""
    weights = backbone.state_dict()
    if encoder.head is not None and "pooler.dense.weight" in weights:  # transformers then gives it as `pooler_output`
        weights |= encoder.head.state_dict(prefix="pooler.dense.")
    backbone.save_pretrained(folder, state_dict=weights)
    config = copy.deepcopy(backbone.config)
    config.update(encoder.stock_rates)  # an arm's rate is no default for whoever fine-tunes the model next
    config.output_hidden_states = len(AVERAGED_LAYERS.get(encoder.pooler, [])) > 1
    config.save_pretrained(folder)
    _save_tokenizer(encoder.tokenizer, folder)
    for name, module in ((HEAD_WEIGHTS, encoder.head), (POST_WEIGHTS, encoder.post)):
        if module is not None:
            save_file(module.state_dict(), folder / name)
    _write_modules(encoder, config, folder)
    record = {
        "format_version": FORMAT_VERSION if encoder.template.text or encoder.pooler == "last" else 1,
        "pooler": encoder.pooler,
        "head": encoder.head_use,
        "post": None if encoder.post is None else shape_of(encoder.post),
        "template": encoder.template.text,
        "digests": digests_of_weights(folder),
        "files": files_in(folder),
    }
    _write(folder / RECORD, record)


def _save_tokenizer(tokenizer: Any, folder: Path) -> None:
    """So that other libraries pad as we do. A decoder's tokenizer may have no padding token, or pad on the left."""
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.padding_side = tokenizer.init_kwargs["padding_side"] = "right"
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token
    tokenizer.save_pretrained(folder)


def _write(path: Path, content: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content, indent=2))


def _write_modules(encoder: EncoderParts, config: Any, folder: Path) -> None:
    """In the layout that every release of sentence-transformers reads."""
    modules = [{"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}]

    def add(
        kind: str, settings: Any, weights: dict[str, Tensor] | None, package: str = "sentence_transformers.models"
    ) -> None:
        i = len(modules)
        modules.append({"idx": i, "name": str(i), "path": f"{i}_{kind}", "type": f"{package}.{kind}"})
        _write(folder / f"{i}_{kind}/config.json", settings)
        if weights:
            save_file(weights, folder / f"{i}_{kind}/model.safetensors")

    def dense(layer: nn.Linear, activation: type) -> None:
        sizes = {"in_features": layer.in_features, "out_features": layer.out_features, "bias": True}
        function = f"{activation.__module__}.{activation.__name__}"
        add("Dense", sizes | {"activation_function": function}, layer.state_dict(prefix="linear."))

    width = {"word_embedding_dimension": config.hidden_size}
    if len(layers := AVERAGED_LAYERS.get(encoder.pooler, [])) > 1:
        shares = torch.zeros(config.num_hidden_layers + 1)
        shares[layers] = 1
        depth = {"num_hidden_layers": config.num_hidden_layers, "layer_start": 0}
        add("WeightedLayerPooling", width | depth, {"layer_weights": shares})
    modes = {"pooling_mode_cls_token": encoder.pooler == "cls", "pooling_mode_mean_tokens": bool(layers)}
    if encoder.pooler == "last":
        modes["pooling_mode_lasttoken"] = True
    add("Pooling", width | modes, None)
    if encoder.head is not None and encoder.head_use == "keep":
        dense(encoder.head, nn.Tanh)
    if isinstance(encoder.post, nn.Linear):
        dense(encoder.post, nn.Identity)
    elif encoder.post is not None:
        add(FlowNeedsSimCSE.__name__, {}, None, __name__)
    if not _is_prefix(encoder.template):
        add(TemplateNeedsSimCSE.__name__, {}, None, __name__)
    elif encoder.template.text:
        prompts = dict.fromkeys(("query", "document"), encoder.template.prefix)  # for each of its ways to encode
        _write(folder / "config_sentence_transformers.json", {"prompts": prompts, "default_prompt_name": "query"})
    _write(folder / "modules.json", modules)
    _write(folder / "sentence_bert_config.json", {"max_seq_length": encoder.max_tokens, "do_lower_case": False})
