"""Ways to make a second view of a sentence.

An augmenter is any callable `(text, rng) -> text`, where `rng` is a `random.Random`. One that is quicker on many
texts at once also has a method `batch(texts, rng)`.
"""

from augment.base import Augmenter, AugmentError, apply
from augment.change import Changes
from augment.compose import Chain, Nlpaug
from augment.mlm import MaskedReplace
from augment.synonym import Synonym
from augment.words import Crop, Delete, DeleteOne

__all__ = [
    "AugmentError",
    "Augmenter",
    "Chain",
    "Changes",
    "Crop",
    "Delete",
    "DeleteOne",
    "MaskedReplace",
    "Nlpaug",
    "Synonym",
    "apply",
]
