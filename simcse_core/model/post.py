"""Whitening and BERT-flow: maps fitted on frozen embeddings, to spread them evenly. They go on top of any encoder."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simcse_core.errors import DivergedError, InputError
from simcse_core.seeding import batch_order, stream_seed

NULL_VARIANCE = 1e-9  # as a share of the largest variance; a direction below it holds only rounding noise
FLOW_LAYERS, FLOW_WIDTH, FLOW_BATCH, FLOW_LR = 6, 32, 32, 1e-3


def fit_whitening(embeddings: np.ndarray) -> nn.Linear:
    """Fit the affine map to zero mean and unit covariance (Su et al. 2021), with the widest direction first.

    A layer norm confines embeddings to a hyperplane. That direction is dropped, not blown up, so the result can have
    fewer dimensions than the input.
    """
    if len(embeddings) <= embeddings.shape[1]:
        raise InputError(f"Whitening {embeddings.shape[1]} dimensions needs more than {len(embeddings)} sentences")
    x = embeddings.astype(np.float64)
    variances, directions = np.linalg.eigh(np.cov(x.T))
    kept = np.flatnonzero(variances > NULL_VARIANCE * variances[-1])[::-1]
    if not len(kept):
        raise DivergedError("The embeddings have collapsed to one point, which cannot be whitened")
    weight = (directions[:, kept] / np.sqrt(variances[kept])).T
    layer = nn.Linear(x.shape[1], len(kept))
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(-weight @ x.mean(0))})
    return layer.requires_grad_(False)


class Flow(nn.Module):
    """An invertible map to a standard Gaussian (Li et al. 2020): standardisation, then zuko's additive couplings."""

    center: Tensor
    spread: Tensor

    def __init__(self, features: int, layers: int = FLOW_LAYERS, width: int = FLOW_WIDTH) -> None:
        from zuko.flows import NICE
        from zuko.transforms import AdditiveTransform

        super().__init__()
        self.shape = {"features": features, "layers": layers, "width": width}
        self.out_features = features
        self.register_buffer("center", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.couplings = NICE(
            features,
            transforms=layers,
            randmask=True,
            univariate=AdditiveTransform,
            shapes=[()],
            hidden_features=(width, width),
        )
        for coupling in self.couplings.transform.transforms:  # start as the identity, as Glow does
            for parameter in coupling.hyper[-1].parameters():
                nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        return self.couplings().transform((x - self.center) / self.spread)

    def inverse(self, z: Tensor) -> Tensor:
        return self.couplings().transform.inv(z) * self.spread + self.center

    def log_likelihood(self, x: Tensor) -> Tensor:
        return self.couplings().log_prob((x - self.center) / self.spread) - self.spread.log().sum()


def fit_flow(embeddings: np.ndarray, steps: int, seed: int = 0) -> Flow:
    """Fit a flow by maximum likelihood, with Adam and a linear decay."""
    x = torch.tensor(embeddings, dtype=torch.float32)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(stream_seed(seed, "flow"))
        flow = Flow(x.shape[1])
    flow.center.copy_(x.mean(0))
    flow.spread.copy_(x.std(0).clamp(min=1e-6))
    optimizer = torch.optim.Adam(flow.parameters(), FLOW_LR, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
    for _, rows in zip(range(steps), batch_order(len(x), FLOW_BATCH, seed), strict=False):
        optimizer.zero_grad()
        (-flow.log_likelihood(x[rows]).mean()).backward()
        optimizer.step()
        schedule.step()
    return flow.requires_grad_(False)


def shape_of(post: nn.Linear | Flow) -> dict[str, Any]:
    if isinstance(post, Flow):
        return {"kind": "flow", **post.shape}
    return {"kind": "whitening", "in_features": post.in_features, "out_features": post.out_features}


def from_shape(kind: str, **shape: Any) -> nn.Linear | Flow:
    return (Flow(**shape) if kind == "flow" else nn.Linear(**shape)).requires_grad_(False)
