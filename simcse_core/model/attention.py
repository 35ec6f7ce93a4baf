"""Attention for training on a CPU, where torch's fused kernel has no dropout and a slow backward pass in bf16."""

import torch
from torch import Tensor, nn

from simcse_core.model.dropout import cheap_dropout

LONGEST_UNFUSED = 128  # tokens; with no dropout, a longer text takes the fused kernel, which needs less memory


def avoids_fused_kernel(q: Tensor, p: float) -> bool:
    """Tell whether a training pass should form the weights itself. The queries `q` are [B, heads, L, d]."""
    if p:
        return q.device.type in ("cpu", "mps")
    return q.is_cpu and torch.is_autocast_enabled("cpu") and q.shape[-2] <= LONGEST_UNFUSED


def attention_weights(products: Tensor, bias: Tensor, scale: float, p: float) -> Tensor:
    """Turn the products of queries and keys into the weights of the values, with dropout at the rate p."""
    return cheap_dropout(torch.add(bias, products, alpha=scale).softmax(-1), p)


def attend_like_torch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Stand in for `scaled_dot_product_attention`, whose arguments these are."""
    is_unusual = enable_gqa or dropout_p == 1 or (is_causal and attn_mask is not None)
    if is_unusual or not avoids_fused_kernel(query, dropout_p):
        fused = nn.functional.scaled_dot_product_attention
        return fused(query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa)
    if attn_mask is None:
        every_key = torch.ones(query.shape[-2], key.shape[-2], dtype=torch.bool)
        attn_mask = every_key.tril() if is_causal else every_key
    bias = torch.where(attn_mask, 0.0, -torch.inf) if attn_mask.dtype == torch.bool else attn_mask.float()
    bias = bias.clamp(min=torch.finfo(bias.dtype).min)  # a padding token may see no key, and -inf would then give NaN
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    return attention_weights(query @ key.mT, bias, scale, dropout_p).to(value.dtype) @ value
