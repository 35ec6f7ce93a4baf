"""A padding-free forward pass for the encoders of layouts.py, on the stock model's own modules.

Every linear layer sees real tokens only, as one [T, H] matrix. Attention, about 1% of the arithmetic, pads to
[B, L]. Autograd supplies the backward pass. Dropout is applied at the stock model's sites, at their rates.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from simcse_core.model.attention import attention_weights, avoids_fused_kernel
from simcse_core.model.dropout import cheap_dropout
from simcse_core.model.layouts import LAYOUTS, Layer
from simcse_core.model.tokens import Tokens


def supports(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type in LAYOUTS and absolute and not getattr(config, "is_decoder", False)


def can_run(model: Any) -> bool:
    """A model that came with code of its own is left to that code, which this pass would bypass."""
    return supports(model.config) and not type(model).__module__.startswith("transformers_modules.")


def first_position(model: Any) -> int:
    """RoBERTa counts its positions from one past the padding id."""
    pad = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    return 0 if pad is None else pad + 1


def hidden_states(
    model: Any, tokens: Tokens, indexes: Tensor | None = None, change: Callable[[Tensor], Tensor] | None = None
) -> list[Tensor]:
    """Return the output of the embeddings, after any `change`, and of each layer, as [T, H].

    `indexes` picks one token a sentence, such as its [CLS]. The last layer is then computed for those alone: [B, H].
    """
    x = _embed(model, tokens)
    states = [change(x) if change else x]
    layers, heads = LAYOUTS[model.config.model_type].layers_of(model), model.config.num_attention_heads
    bias = _attention_bias(model, tokens)
    for layer in layers:
        residual = x = states[-1]
        if indexes is None or layer is not layers[-1]:
            context = _attend(layer, heads, x, bias, tokens)
        else:
            residual = x.index_select(0, indexes)
            if _are_plain(layer.key, layer.value):
                context = _attend_from_one(layer, heads, residual, x, _rows_of(bias, indexes - tokens.starts), tokens)
            else:
                context = _attend(layer, heads, x, bias, tokens).index_select(0, indexes)
        x = layer.attention_norm(cheap_dropout(layer.attention_out(context), _rate(layer.attention_dropout), residual))
        states.append(
            layer.norm(cheap_dropout(layer.narrow(layer.activation(layer.widen(x))), _rate(layer.dropout), x))
        )
    return states


def _are_plain(*layers: nn.Module) -> bool:
    """Tell whether `weight` and `bias` fully describe the layers, as they do not under an adapter such as LoRA."""
    return all(type(layer) is nn.Linear for layer in layers)


def _rate(dropout: nn.Dropout | None) -> float:
    return dropout.p if dropout and dropout.training else 0.0


def _embed(model: Any, tokens: Tokens) -> Tensor:
    embeddings = model.embeddings
    pad = getattr(embeddings, "padding_idx", None)
    if tokens.positions is not None:
        positions = tokens.pad(tokens.positions + first_position(model))
    elif pad is None:
        positions = tokens.real.cumsum(1) - 1
    else:  # RoBERTa counts from the padding id, and skips that id where it occurs in the text
        counted = tokens.pad(tokens.ids) != pad
        positions = counted.cumsum(1) * counted + pad
    x = embeddings.word_embeddings(tokens.ids)
    if hasattr(embeddings, "token_type_embeddings"):
        x = x + embeddings.token_type_embeddings.weight[0]
    x = embeddings.LayerNorm(x + embeddings.position_embeddings(tokens.unpad(positions)))
    return cheap_dropout(x, _rate(embeddings.dropout))


def _attention_bias(model: Any, tokens: Tokens) -> Tensor:
    """Return what every layer adds to its attention scores: [B, 1, 1, L] that hides the padding.

    With MPNet's bias for the distance between two tokens, it is [B, heads, L, L].
    """
    bias = torch.where(tokens.real[:, None, None], 0.0, -torch.inf)
    if model.config.model_type == "mpnet":
        return bias + model.encoder.compute_position_bias(tokens.real[:1])  # which reads only the shape
    return bias


def _rows_of(bias: Tensor, places: Tensor) -> Tensor:
    """Return the bias of one query a sentence, which stands at `places` in it: [B, heads or 1, L]."""
    return bias.take_along_dim(places.clamp(max=bias.shape[2] - 1)[:, None, None, None], 2)[:, :, 0]


def _attend(layer: Layer, heads: int, x: Tensor, bias: Tensor, tokens: Tokens) -> Tensor:
    q, k, v = (
        tokens.pad_heads(linear(x), heads) for linear in (layer.query, layer.key, layer.value)
    )  # [B, heads, L, d]
    p = _rate(layer.dropout_of_weights)
    if layer.dropout_of_weights.training and avoids_fused_kernel(q, p):
        context = attention_weights(q @ k.mT, bias, q.shape[-1] ** -0.5, p) @ v
    else:
        context = nn.functional.scaled_dot_product_attention(q, k, v, bias, dropout_p=p)
    return tokens.unpad_heads(context)


def _attend_from_one(layer: Layer, heads: int, chosen: Tensor, x: Tensor, bias: Tensor, tokens: Tokens) -> Tensor:
    """Compute attention for one query a sentence, without forming the keys or the values.

    q . (W x + b) = (q W) . x + q . b, and the weighted sum of (W x + b) is W (weighted sum of x) + b (sum of weights).
    So both projections run once a sentence, not once a token.
    """
    split = (heads, -1)
    key, value, x = layer.key, layer.value, tokens.pad(x)  # [B, L, H]
    q = layer.query(chosen).unflatten(1, split)  # [B, heads, d]
    scores = torch.einsum("bnd,ndh->bnh", q, key.weight.unflatten(0, split)) @ x.mT  # [B, heads, L]
    scores = scores + (q * key.bias.unflatten(0, split)).sum(-1, keepdim=True)
    weights = attention_weights(scores, bias, q.shape[-1] ** -0.5, _rate(layer.dropout_of_weights))
    context = torch.einsum("bnh,ndh->bnd", weights @ x, value.weight.unflatten(0, split))
    return (context + weights.sum(-1, keepdim=True) * value.bias.unflatten(0, split)).flatten(1)
