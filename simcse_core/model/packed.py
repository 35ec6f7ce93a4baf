"""A padding-free forward pass for BERT and RoBERTa, on the stock model's own modules.

Every linear layer sees real tokens only, as one [T, H] matrix. Attention, about 1% of the arithmetic, pads to
[B, L]. Autograd supplies the backward pass. Dropout is applied at the stock model's four sites, at their rates.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from simcse_core.model.dropout import cheap_dropout
from simcse_core.model.tokens import Tokens

FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert")


def supports(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type in FAMILIES and absolute and not config.is_decoder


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
    for layer in model.encoder.layer:
        x = states[-1]
        if indexes is not None and layer is model.encoder.layer[-1]:
            residual = x.index_select(0, indexes)
            if _are_plain(layer.attention.self.key, layer.attention.self.value):
                context = _attend_from_one(layer.attention.self, residual, x, tokens)
            else:
                context = _attend(layer.attention.self, x, tokens).index_select(0, indexes)
        else:
            residual, context = x, _attend(layer.attention.self, x, tokens)
        x = _add_and_norm(layer.attention.output, context, residual)
        states.append(_add_and_norm(layer.output, layer.intermediate(x), x))
    return states


def _are_plain(*layers: nn.Module) -> bool:
    """Tell whether `weight` and `bias` fully describe the layers, as they do not under an adapter such as LoRA."""
    return all(type(layer) is nn.Linear for layer in layers)


def _rate(dropout: nn.Dropout) -> float:
    return dropout.p if dropout.training else 0.0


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
    x = embeddings.word_embeddings(tokens.ids) + embeddings.token_type_embeddings.weight[0]
    x = embeddings.LayerNorm(x + embeddings.position_embeddings(tokens.unpad(positions)))
    return cheap_dropout(x, _rate(embeddings.dropout))


def _add_and_norm(block: Any, x: Tensor, residual: Tensor) -> Tensor:
    return block.LayerNorm(cheap_dropout(block.dense(x), _rate(block.dropout), residual))


def _attention_weights(attention: Any, scores: Tensor, real: Tensor) -> Tensor:
    scores = torch.add(torch.where(real, 0.0, -torch.inf), scores, alpha=attention.scaling)
    return cheap_dropout(scores.softmax(-1), _rate(attention.dropout))


def _attend(attention: Any, x: Tensor, tokens: Tokens) -> Tensor:
    q, k, v = (  # [B, heads, L, d]
        tokens.pad_heads(linear(x), attention.num_attention_heads)
        for linear in (attention.query, attention.key, attention.value)
    )
    real, p = tokens.real[:, None, None], _rate(attention.dropout)
    if p and x.device.type in ("cpu", "mps"):  # their fused kernels have no dropout
        context = _attention_weights(attention, q @ k.mT, real) @ v
    else:
        context = nn.functional.scaled_dot_product_attention(q, k, v, real, dropout_p=p)
    return tokens.unpad_heads(context)


def _attend_from_one(attention: Any, chosen: Tensor, x: Tensor, tokens: Tokens) -> Tensor:
    """Compute attention for one query a sentence, without forming the keys or the values.

    q . (W x + b) = (q W) . x + q . b, and the weighted sum of (W x + b) is W (weighted sum of x) + b (sum of weights).
    So both projections run once a sentence, not once a token.
    """
    split = (attention.num_attention_heads, -1)
    key, value, x = attention.key, attention.value, tokens.pad(x)  # [B, L, H]
    q = attention.query(chosen).unflatten(1, split)  # [B, heads, d]
    scores = torch.einsum("bnd,ndh->bnh", q, key.weight.unflatten(0, split)) @ x.mT  # [B, heads, L]
    scores = scores + (q * key.bias.unflatten(0, split)).sum(-1, keepdim=True)
    weights = _attention_weights(attention, scores, tokens.real[:, None])
    context = torch.einsum("bnh,ndh->bnd", weights @ x, value.weight.unflatten(0, split))
    return (context + weights.sum(-1, keepdim=True) * value.bias.unflatten(0, split)).flatten(1)
