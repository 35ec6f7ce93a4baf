"""Write an encoder as a folder that transformers, sentence-transformers and `Encoder.load` all open as it is."""

import copy
import json
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from simcse_core import export, upgrade
from simcse_core.model.metadata import ST_SETTINGS, digest_of_st_files
from simcse_core.model.model_files import HEAD_WEIGHTS, POST_WEIGHTS, RECORD, digests_of_weights, files_in, read_json
from simcse_core.model.post import Flow, shape_of
from simcse_core.model.sentence_transformer import OwnModules
from simcse_core.model.templates import Template
from simcse_core.settings import AVERAGED_LAYERS, TEXT_SLOT, Head, Pooler, TextRole


class EncoderParts(Protocol):
    """The attributes of `Encoder` that are saved."""

    tokenizer: Any
    templates: dict[TextRole, Template]
    own_modules: OwnModules | None
    normalizes: bool
    truncate_dim: int | None
    lower_case: bool
    st_settings: dict[str, Any]
    pooled_width: int
    pooler: Pooler
    head: nn.Linear | None
    head_use: Head
    post: nn.Linear | Flow | None
    stock_rates: dict[str, float]

    @property
    def max_tokens(self) -> int: ...


def save(encoder: EncoderParts, backbone: Any, folder: Path) -> None:
    """`backbone` is the encoder's backbone, with any adapters merged into it."""
    folder = Path(folder)
    modules = encoder.own_modules.save(folder) if encoder.own_modules else []
    weights = backbone.state_dict()
    # transformers then gives the head as `pooler_output`.
    if encoder.head is not None and "pooler.dense.weight" in weights and not modules:
        weights |= encoder.head.state_dict(prefix="pooler.dense.")
    backbone.save_pretrained(folder, state_dict=weights)
    config = copy.deepcopy(backbone.config)
    config.update(encoder.stock_rates)  # whoever fine-tunes it next should not inherit one arm's dropout rate
    if not modules:
        config.output_hidden_states = len(AVERAGED_LAYERS.get(encoder.pooler, [])) > 1
    config.save_pretrained(folder)
    _save_tokenizer(encoder.tokenizer, folder)
    for name, module in ((HEAD_WEIGHTS, encoder.head), (POST_WEIGHTS, encoder.post)):
        if module is not None:
            save_file(module.state_dict(), folder / name)
    _write_modules(encoder, config, folder, modules)
    _write_settings(encoder, folder)
    files = {
        "digests": digests_of_weights(folder),
        "library_files": digest_of_st_files(partial(read_json, str(folder), None)),
        "files": files_in(folder),
    }
    _write(folder / RECORD, upgrade.in_oldest_format(_record_of(encoder) | files))


def _record_of(encoder: EncoderParts) -> dict[str, Any]:
    """Return the fields of `Metadata` that simcse.json stores."""
    general = encoder.templates[None].text
    templates = {role: template.text for role, template in encoder.templates.items()}
    return {
        "pooler": encoder.pooler,
        "head": encoder.head_use,
        "post": None if encoder.post is None else shape_of(encoder.post),
        "template": general,
        **{f"{role}_template": text or TEXT_SLOT for role, text in templates.items() if text != general},
        "own_modules": len(encoder.own_modules.layers) if encoder.own_modules else 0,
        "normalizes": encoder.normalizes,
        "truncate_dim": encoder.truncate_dim,
        "lower_case": encoder.lower_case,
    }


def _save_tokenizer(tokenizer: Any, folder: Path) -> None:
    """Make other libraries pad as we do. A decoder's tokenizer may have no padding token, or pad on the left."""
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.padding_side = tokenizer.init_kwargs["padding_side"] = "right"
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token
    tokenizer.save_pretrained(folder)


def _write(path: Path, content: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content, indent=2))


def _write_modules(encoder: EncoderParts, config: Any, folder: Path, written_modules: list[dict[str, Any]]) -> None:
    """Write the modules after any `written_modules`, in the layout that every sentence-transformers release reads."""
    modules = written_modules or [
        {"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}
    ]

    def add(
        kind: str, settings: Any, weights: dict[str, Tensor] | None, package: str = "sentence_transformers.models"
    ) -> None:
        i = len(modules)
        modules.append({"idx": i, "name": str(i), "path": f"{i}_{kind}", "type": f"{package}.{kind}"})
        _write(folder / f"{i}_{kind}/config.json", settings)
        if weights:
            save_file(weights, folder / f"{i}_{kind}/model.safetensors")

    def dense(weight: Tensor, bias: Tensor, activation: type) -> None:
        sizes = {"in_features": weight.shape[1], "out_features": weight.shape[0], "bias": True}
        function = f"{activation.__module__}.{activation.__name__}"
        weights = {"linear.weight": weight.detach(), "linear.bias": bias.detach()}
        add("Dense", sizes | {"activation_function": function}, weights)

    if not written_modules:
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
        dense(encoder.head.weight, encoder.head.bias, nn.Tanh)
    if encoder.normalizes:
        add("Normalize", {}, None)
    if isinstance(encoder.post, nn.Linear):  # ST truncates last, so give the truncated dimensions a weight of 0
        truncated = encoder.pooled_width - encoder.post.in_features
        dense(nn.functional.pad(encoder.post.weight, (0, truncated)), encoder.post.bias, nn.Identity)
    elif encoder.post is not None:
        add(export.FlowNeedsSimCSE.__name__, {}, None, export.__name__)
    if not all(template.is_prefix for template in encoder.templates.values()):
        add(export.TemplateNeedsSimCSE.__name__, {}, None, export.__name__)
    _write(folder / "modules.json", modules)


def _write_settings(encoder: EncoderParts, folder: Path) -> None:
    """Write the settings that sentence-transformers keeps beside the modules, such as the length limit and prompts."""
    transformer_settings = folder / "sentence_bert_config.json"
    written = json.loads(transformer_settings.read_bytes()) if encoder.own_modules else {}
    _write(transformer_settings, written | {"max_seq_length": encoder.max_tokens, "do_lower_case": encoder.lower_case})

    settings = {key: value for key, value in encoder.st_settings.items() if key != "truncate_dim"}
    if encoder.truncate_dim:
        settings["truncate_dim"] = encoder.truncate_dim
    prefixes = {role: template.prefix for role, template in encoder.templates.items() if template.is_prefix}
    if len(prefixes) == len(encoder.templates) and (any(prefixes.values()) or settings):
        prompts = settings.get("prompts", {}) | {"query": prefixes["query"], "document": prefixes["document"]}
        names = [settings.get("default_prompt_name"), *prompts]
        default = next((name for name in names if prompts.get(name) == prefixes[None]), "default")
        if prefixes[None]:
            prompts[default] = prefixes[None]
        settings |= {"prompts": prompts, "default_prompt_name": default if prefixes[None] else None}
    if settings or encoder.own_modules:
        _write(folder / ST_SETTINGS, settings)
