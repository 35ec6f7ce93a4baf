"""Encoder, methods, trainer, metrics, data readers and baselines. Names load on first use, so the import is quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simcse_core import shipped as shipped  # before any other module, since it notes which text of each will run

if TYPE_CHECKING:
    from simcse_core.data.corpus import Corpus as Corpus
    from simcse_core.data.corpus import load_corpus as load_corpus
    from simcse_core.data.sts import load_scored_pairs as load_scored_pairs
    from simcse_core.data.sts import load_sts as load_sts
    from simcse_core.encoder import Encoder as Encoder
    from simcse_core.errors import DivergedError as DivergedError
    from simcse_core.errors import InputError as InputError
    from simcse_core.evaluation import ScoredPairs as ScoredPairs
    from simcse_core.evaluation import geometry as geometry
    from simcse_core.evaluation import score as score
    from simcse_core.loss import contrastive_loss as contrastive_loss
    from simcse_core.masked_lm import MaskedLM as MaskedLM
    from simcse_core.methods.base import Method as Method
    from simcse_core.methods.base import Step as Step
    from simcse_core.metrics import alignment as alignment
    from simcse_core.metrics import uniformity as uniformity
    from simcse_core.objective import PairBatch as PairBatch
    from simcse_core.post import fit_flow as fit_flow
    from simcse_core.post import fit_whitening as fit_whitening
    from simcse_core.settings import LossSettings as LossSettings
    from simcse_core.settings import TrainSettings as TrainSettings
    from simcse_core.settings import ViewSettings as ViewSettings
    from simcse_core.simcse import SimCSE as SimCSE
    from simcse_core.trainer import Trainer as Trainer
    from simcse_core.views import View as View

_EXPORTS = {
    "data.corpus": ["Corpus", "load_corpus"],
    "data.sts": ["load_scored_pairs", "load_sts"],
    "encoder": ["Encoder"],
    "errors": ["DivergedError", "InputError"],
    "evaluation": ["ScoredPairs", "geometry", "score"],
    "loss": ["contrastive_loss"],
    "metrics": ["alignment", "uniformity"],
    "masked_lm": ["MaskedLM"],
    "methods.base": ["Method", "Step"],
    "objective": ["PairBatch"],
    "post": ["fit_flow", "fit_whitening"],
    "simcse": ["SimCSE"],
    "settings": ["LossSettings", "TrainSettings", "ViewSettings"],
    "trainer": ["Trainer"],
    "views": ["View"],
}
__all__ = [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
