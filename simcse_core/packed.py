"""A padding-free forward pass for BERT and RoBERTa, on the stock model's own modules.

Every linear layer sees real tokens only, as one [T, H] matrix. Attention, about 1% of the arithmetic, pads to
[B, L]. Autograd supplies the backward pass. Dropout is applied at the stock model's four sites, at their rates.
"""

from typing import Any

import torch
from torch import Tensor, nn

from simcse_core.dropout import cheap_dropout
from simcse_core.tokens import Tokens

FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert")


def supports(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type in FAMILIES and absolute and not config.is_decoder


def hidden_states(model: Any, tokens: Tokens, first_only: bool) -> list[Tensor]:
    """The output of the embeddings and of each layer, as [T, H]. With `first_only` the last is [B, H]: each [CLS]."""
    states = [_embed(model.embeddings, tokens)]
    for layer in model.encoder.layer:
        x = states[-1]
        if first_only and layer is model.encoder.layer[-1]:
            residual = x.index_select(0, tokens.starts)
            context = _attend_from_first(layer.attention.self, residual, x, tokens)
        else:
            residual, context = x, _attend(layer.attention.self, x, tokens)
        x = _add_and_norm(layer.attention.output, context, residual)
        states.append(_add_and_norm(layer.output, layer.intermediate(x), x))
    return states


def _rate(dropout: nn.Dropout) -> float:
    return dropout.p if dropout.training else 0.0


def _embed(embeddings: Any, tokens: Tokens) -> Tensor:
    pad = getattr(embeddings, "padding_idx", None)
    if pad is None:
        positions = tokens.real.cumsum(1) - 1
    else:  # RoBERTa counts from the padding id, and skips that id where it occurs in the text
        counted = tokens.pad(tokens.ids) != pad
        positions = counted.cumsum(1) * counted + pad
    x = embeddings.word_embeddings(tokens.ids) + embeddings.token_type_embeddings.weight[0]
    x = embeddings.LayerNorm(x + embeddings.position_embeddings(tokens.unpad(positions)))
    return cheap_dropout(x, _rate(embeddings.dropout))


def _add_and_norm(block: Any, x: Tensor, residual: Tensor) -> Tensor:
    return block.LayerNorm(cheap_dropout(block.dense(x), _rate(block.dropout), residual))


def _weights(attention: Any, scores: Tensor, real: Tensor) -> Tensor:
    scores = torch.add(torch.where(real, 0.0, -torch.inf), scores, alpha=attention.scaling)
    return cheap_dropout(scores.softmax(-1), _rate(attention.dropout))


def _attend(attention: Any, x: Tensor, tokens: Tokens) -> Tensor:
    q, k, v = (  # [B, heads, L, d]
        tokens.pad(linear(x)).unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)
        for linear in (attention.query, attention.key, attention.value)
    )
    real, p = tokens.real[:, None, None], _rate(attention.dropout)
    if p and x.device.type in ("cpu", "mps"):  # their fused kernels have no dropout
        context = _weights(attention, q @ k.mT, real) @ v
    else:
        context = nn.functional.scaled_dot_product_attention(q, k, v, real, dropout_p=p)
    return tokens.unpad(context.transpose(1, 2).flatten(2))


def _attend_from_first(attention: Any, first: Tensor, x: Tensor, tokens: Tokens) -> Tensor:
    """Attention for one query a sentence, with no key or value formed.

    q . (W x + b) = (q W) . x + q . b, and the weighted sum of (W x + b) is W (weighted sum of x) + b (sum of weights).
    So both projections run once a sentence, not once a token.
    """
    split = (attention.num_attention_heads, -1)
    key, value, x = attention.key, attention.value, tokens.pad(x)  # [B, L, H]
    q = attention.query(first).unflatten(1, split)  # [B, heads, d]
    scores = torch.einsum("bnd,ndh->bnh", q, key.weight.unflatten(0, split)) @ x.mT  # [B, heads, L]
    scores = scores + (q * key.bias.unflatten(0, split)).sum(-1, keepdim=True)
    weights = _weights(attention, scores, tokens.real[:, None])
    context = torch.einsum("bnh,ndh->bnd", weights @ x, value.weight.unflatten(0, split))
    return (context + weights.sum(-1, keepdim=True) * value.bias.unflatten(0, split)).flatten(1)
