"""A view is one sentence as the encoder will see it. The functions below make the changes of `ViewSettings`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from random import Random
from typing import Literal, Self

import torch
from torch import Tensor

from simcse_core.device.hardware import to_device
from simcse_core.errors import InputError
from simcse_core.model.templates import Template
from simcse_core.settings import ViewSettings

Role = Literal["anchor", "positive", "negative"]

REPEATS_BELOW = 10  # ESimCSE repeats fewer tokens than this
SHORTEST_MASKED = 30  # characters; Mirror-BERT leaves a shorter text whole


@dataclass(frozen=True)
class View:
    role: Role
    ids: Sequence[int]  # all its tokens, with the special ones and the template's
    template: Template
    given_text: str | None = None
    max_length: int | None = None
    positions: Sequence[int] | None = None  # one for each of `ids`; None is 0, 1, 2 and so on

    @property
    def text(self) -> str:
        """The sentence without the template. If the batch came with no texts, it is decoded from the ids."""
        return self.template.tokenizer.decode(self.sentence_ids) if self.given_text is None else self.given_text

    @property
    def sentence_ids(self) -> list[int]:
        """The sentence's own tokens."""
        return list(self.ids[self.template.before : len(self.ids) - self.template.after])

    def with_sentence_ids(self, ids: Sequence[int]) -> Self:
        before, after = self.ids[: self.template.before], self.ids[len(self.ids) - self.template.after :]
        return replace(self, ids=[*before, *ids, *after], positions=None)

    def with_positions(self, positions: Sequence[int]) -> Self:
        return replace(self, positions=positions)

    def with_text(self, text: str) -> Self:
        return replace(self, ids=self.template.tokenize([text], self.max_length)[0], given_text=text, positions=None)

    def with_template(self, template: Template) -> Self:
        return replace(self, template=template).with_text(self.text)


def mask_span(view: View, characters: int, rng: Random) -> View:
    """Replace a span of characters, which may cut through words, with one mask token, as Mirror-BERT does."""
    text, mask = view.text, view.template.tokenizer.mask_token
    if mask is None:
        raise InputError("mask_span needs a model with a mask token")
    if len(text) < max(SHORTEST_MASKED, characters + 1):
        return view
    start = rng.randint(0, len(text) - characters - 1)
    return view.with_text(f"{text[:start]} {mask} {text[start + characters :]}")


def repeat(view: View, rate: float, rng: Random) -> View:
    """Double some sub-words in place, as ESimCSE does. Their number is uniform, and below `rate` of the tokens."""
    ids = view.sentence_ids
    bound = min(REPEATS_BELOW, _share(rate, len(ids) + 2))  # the authors count [CLS] and [SEP]
    count = min(rng.randrange(max(1, bound)), len(ids), view.template.max_tokens - len(view.ids))
    doubled = set(rng.sample(range(len(ids)), count))
    repeated = []
    for i, token in enumerate(ids):
        repeated += [token, token] if i in doubled else [token]
    return view.with_sentence_ids(repeated)


def shuffle(view: View, rng: Random) -> View:
    """Permute the position ids and leave the tokens in order, as ConSERT does."""
    return view.with_positions(rng.sample(range(len(view.ids)), len(view.ids)))


def cut_off(x: Tensor, settings: ViewSettings, rng: Random) -> Tensor:
    """Zero some rows (tokens) or columns (features) of one sentence's [L, H] with no rescaling, as ConSERT does."""
    for axis, rate in enumerate((settings.token_cutoff, settings.feature_cutoff)):
        if count := _share(rate, x.shape[axis]):
            zeroed = torch.tensor(rng.sample(range(x.shape[axis]), count))
            x = x.index_fill(axis, to_device(zeroed, x.device), 0)
    return x


def _share(rate: float, count: int) -> int:
    return math.floor(Fraction(str(rate)) * count)  # exact: in floats, 0.29 * 100 would round down to 28
