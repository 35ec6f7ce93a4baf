"""ConSERT (Yan et al. 2021): NT-Xent, scaled. Its views are `views.shuffle` and `views.cut_off`, with no dropout."""

from torch import Tensor

from simcse_core.errors import check_range
from simcse_core.methods.losses import nt_xent
from simcse_core.settings import LossSettings


def consert(
    z1: Tensor,
    z2: Tensor,
    z3: Tensor | None,
    temperature: float,
    weight: float = 0.3,
    false_negatives: Tensor | None = None,
) -> Tensor:
    check_range("weight", weight, 0)
    return weight * nt_xent(z1, z2, z3, LossSettings(temperature), false_negatives)
