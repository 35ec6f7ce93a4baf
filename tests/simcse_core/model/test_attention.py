"""Our stand-in for torch's attention, against torch's own."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from simcse_core.model import attention
from simcse_core.model.substitutes import CheapTraining


def inputs(length=7):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(3, 2, length, 4, generator=generator, requires_grad=True) for _ in range(3)]


@pytest.mark.parametrize("scale", [None, 1.0])
@pytest.mark.parametrize("mask", ["none", "causal", "bool", "float"])
def test_the_output_and_gradients_are_torchs(monkeypatch, mask, scale):
    def outputs():
        context = scaled_dot_product_attention(*qkv, scale=scale, **options)
        return [context, *torch.autograd.grad(context.square().sum(), qkv)]

    qkv, noise = inputs(), torch.randn(3, 1, 7, 7, generator=torch.Generator().manual_seed(1))
    masks = {"bool": (noise > 0) | torch.eye(7, dtype=torch.bool), "float": noise}
    options = {"is_causal": mask == "causal", "attn_mask": masks.get(mask)}
    expected, asked = outputs(), []
    monkeypatch.setattr(attention, "avoids_fused_kernel", lambda *_: asked.append(1) or True)
    with CheapTraining():
        torch.testing.assert_close(outputs(), expected, atol=1e-5, rtol=1e-5)
    assert asked


def test_dropout_zeroes_that_share_of_the_weights_and_scales_the_rest():
    zeros, identity = torch.zeros(50, 2, 20, 20), torch.eye(20).expand(50, 2, 20, 20)
    with CheapTraining():
        weights = scaled_dot_product_attention(zeros, zeros, identity, dropout_p=0.25)
    assert weights.unique().tolist() == pytest.approx([0, 1 / 20 / 0.75])
    assert (weights == 0).float().mean() == pytest.approx(0.25, abs=0.01)


def test_a_padding_token_that_sees_no_key_spoils_no_gradient():
    qkv, mask = inputs(), torch.ones(7, 7, dtype=torch.bool)
    mask[-1] = False
    with CheapTraining():
        scaled_dot_product_attention(*qkv, mask, dropout_p=0.1)[:, :, :-1].sum().backward()
    assert all(x.grad.isfinite().all() for x in qkv)


@pytest.mark.parametrize("length", [7, attention.LONGEST_UNFUSED + 1])
def test_bf16_with_no_dropout_is_close_to_fp32(length):
    qkv = inputs(length)
    with CheapTraining(), torch.autocast("cpu", torch.bfloat16):
        context = scaled_dot_product_attention(*qkv)
    torch.testing.assert_close(context.float(), scaled_dot_product_attention(*qkv), atol=0.05, rtol=0.05)
