"""Mirror-BERT (Liu et al. 2021): NT-Xent. Its second view is `views.mask_span`."""

from torch import Tensor

from simcse_core.methods.losses import nt_xent
from simcse_core.settings import LossSettings


def mirror(
    z1: Tensor, z2: Tensor, z3: Tensor | None, temperature: float, false_negatives: Tensor | None = None
) -> Tensor:
    return nt_xent(z1, z2, z3, LossSettings(temperature), false_negatives)
