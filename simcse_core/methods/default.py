"""The method of a trainer that is given none."""

from simcse_core.methods.base import Method
from simcse_core.methods.sbert import SBERT
from simcse_core.settings import LossSettings


def default_method(settings: LossSettings) -> Method:
    """SimCSE, unless `objective` asks for SBERT, as programs written before there were methods do."""
    return SBERT() if settings.objective == "sbert" else Method()
