"""Run a backbone, by the padding-free pass or the stock one, and make one vector of each sentence's token states."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, get_args

import torch
from torch import Tensor

from simcse_core.errors import InputError, check_choice
from simcse_core.model import packed
from simcse_core.model.templates import MASK, Template
from simcse_core.model.tokens import Tokens
from simcse_core.settings import AVERAGED_LAYERS, Pooler

Change = Callable[[Tensor], Tensor]  # changes the embedding layer's output, which is [T, H]


def check_templates(pooler: Pooler, backbone: Any, templates: Sequence[Template]) -> None:
    """Check that the pooler works with the template of each role."""
    for template in {template.text: template for template in templates}.values():
        check_pooler(pooler, backbone, template)
    if pooler == "mask" and len({template.mask_is_before_sentence for template in templates}) > 1:
        raise InputError(f"All templates need their {MASK} on the same side of the text")


def check_pooler(pooler: Pooler, backbone: Any, template: Template) -> None:
    check_choice("pooler", pooler, get_args(Pooler))
    if pooler == "mask" and template.masks != 1:
        example = f'This sentence : "{{text}}" means {MASK}.'
        raise InputError(f"The pooler `mask` needs a template with one {MASK}, such as: {example}")
    if (
        pooler == "cls"
        and template.after
        and template.blank[-1] == template.tokenizer.cls_token_id != template.blank[0]
    ):
        raise InputError(
            "This model has its [CLS] at the end, and the pooler `cls` reads the first token. Choose `last`"
        )
    if pooler == "cls" and _is_causal(backbone):
        raise InputError(
            "This is a causal model, whose first token sees no other, so the pooler `cls` would embed only the first "
            "word. Choose `last` or `mean`, as with model.pooler=last"
        )


@torch.no_grad()
def _is_causal(backbone: Any) -> bool:
    """Architectures declare it in different ways, or not at all. So test if later tokens change the first one."""
    if packed.can_run(backbone):
        return False
    ids = torch.tensor([[5, 6, 7, 8], [5, 9, 10, 11]], device=backbone.device)
    was_training = backbone.training
    try:
        first = backbone.eval()(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state[:, 0]
    finally:
        backbone.train(was_training)
    return torch.allclose(first[0], first[1], atol=1e-6)


def pool_packed(backbone: Any, tokens: Tokens, pooler: Pooler, indexes: Tensor | None, change: Change | None) -> Tensor:
    """Return [B, H]. `indexes` picks one of the T tokens for each sentence, and is None for a pooler that averages."""
    states = packed.hidden_states(backbone, tokens, indexes, change)
    if indexes is not None:
        return states[-1]
    return _average(states, tokens, pooler)


def _average(states: Sequence[Tensor], tokens: Tokens, pooler: Pooler) -> Tensor:
    return tokens.mean(tokens.pad(torch.stack([states[i] for i in AVERAGED_LAYERS[pooler]]).mean(0)))


def pool_each(
    backbone: Any,
    tokens: Tokens,
    indexes_by_pooler: Mapping[Pooler, Tensor | None],
    skips_padding: bool,
    pad_id: int | None,
) -> Tensor:
    """Return [B, poolers, H], from one pass."""
    if skips_padding:
        states = packed.hidden_states(backbone, tokens)
    else:
        states = list(map(tokens.unpad, _layers_of(_stock_output(backbone, tokens, None, pad_id, with_layers=True))))
    pooled = [_average(states, tokens, name) if i is None else states[-1][i] for name, i in indexes_by_pooler.items()]
    return torch.stack(pooled, 1)


def pool_stock(
    backbone: Any, tokens: Tokens, pooler: Pooler, indexes: Tensor | None, change: Change | None, pad_id: int | None
) -> Tensor:
    """Like `pool_packed`, for any model. Padding is on the right, so a decoder's tokens keep their own positions."""
    output = _stock_output(backbone, tokens, change, pad_id, with_layers=indexes is None)
    if indexes is not None:
        return tokens.unpad(output.last_hidden_state).index_select(0, indexes)
    states = _layers_of(output)
    return tokens.mean(torch.stack([states[i] for i in AVERAGED_LAYERS[pooler]]).mean(0))


def padded_states(
    backbone: Any, tokens: Tokens, skips_padding: bool, change: Change | None, pad_id: int | None
) -> list[Tensor]:
    """Return [B, L, H] for the last layer, or for every layer if the model's config asks for them all."""
    with_layers = bool(backbone.config.output_hidden_states)
    if skips_padding:
        states = packed.hidden_states(backbone, tokens, None, change)
        return list(map(tokens.pad, states if with_layers else states[-1:]))
    output = _stock_output(backbone, tokens, change, pad_id, with_layers)
    return _layers_of(output) if with_layers else [output.last_hidden_state]


def _layers_of(output: Any) -> list[Tensor]:
    return [*output.hidden_states[:-1], output.last_hidden_state]  # after the final norm, where there is one


def _stock_output(backbone: Any, tokens: Tokens, change: Change | None, pad_id: int | None, with_layers: bool) -> Any:
    inputs = tokens.stock_inputs(pad_id)
    if tokens.positions is not None:
        _check_reads_positions(backbone)
        inputs["position_ids"] = tokens.pad(tokens.positions + packed.first_position(backbone))
    with _changing_embeddings(backbone, tokens, change):
        return backbone(**inputs, output_hidden_states=with_layers)


def _check_reads_positions(backbone: Any) -> None:
    takes_positions = "position_ids" in inspect.signature(backbone.forward).parameters
    if not takes_positions or not getattr(backbone.config, "position_biased_input", True):  # DeBERTa's setting
        raise InputError(f"A {backbone.config.model_type} model reads no position ids, so they cannot be changed")


@contextmanager
def _changing_embeddings(backbone: Any, tokens: Tokens, change: Change | None) -> Iterator[None]:
    """Hook `change` onto the embedding layer: with positions and a norm in BERT's family, elsewhere the table alone."""
    if change is None:
        yield
        return

    def hook(_module: object, _inputs: object, output: Tensor) -> Tensor:
        if not isinstance(output, Tensor) or output.shape[:2] != tokens.real.shape:
            raise InputError(f"The token embeddings of a {backbone.config.model_type} model cannot be changed")
        return tokens.pad(change(tokens.unpad(output)))

    layer = getattr(backbone, "embeddings", None) or backbone.get_input_embeddings()
    with layer.register_forward_hook(hook):
        yield
