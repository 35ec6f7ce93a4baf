"""From a batch's views to their embeddings, through the changes that the settings and the method ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from random import Random

import torch
from torch import Tensor

from simcse_core.model import views
from simcse_core.model.encoder import Encoder
from simcse_core.model.views import View
from simcse_core.seeding import stream_seed
from simcse_core.settings import TrainSettings, ViewSettings
from simcse_core.training.hooks import VIEW_HOOKS, Hooks

UNCHANGED = ViewSettings()


@dataclass(frozen=True)
class Embedder:
    """Embeds one step's views. A `row` is a view's index in the whole step, whatever its micro-batch or process."""

    hooks: Hooks
    settings: TrainSettings
    step: int

    @property
    def changes_views(self) -> bool:
        is_set = self.settings.first_view != UNCHANGED or self.settings.second_view != UNCHANGED
        return is_set or any(map(self.hooks.has, VIEW_HOOKS))

    def change_tokens(self, view: View, row: int) -> View:
        """The text is changed first, and the positions last, so that no change undoes another."""
        settings, rng = self._settings_of(view), self._rng("tokens", row)
        if settings.mask_span:
            view = views.mask_span(view, settings.mask_span, rng)
        if self.hooks.has("change_tokens"):
            view = self.hooks.change_tokens(view, self.step, row)
        if settings.repeat:
            view = views.repeat(view, settings.repeat, rng)
        return views.shuffle(view, rng) if settings.shuffle else view

    def embed(self, encoder: Encoder, batch: Sequence[View], first_row: int) -> Tensor:
        """Return [len(batch), H]."""
        if encoder.own_modules is None:
            return self._embed(encoder, batch, first_row)
        embedded: list[Tensor] = []
        for _, group in groupby(batch, key=lambda view: view.template):  # such modules take one template at a time
            embedded.append(self._embed(encoder, list(group), first_row + sum(map(len, embedded))))
        return torch.cat(embedded)

    def _embed(self, encoder: Encoder, batch: Sequence[View], first_row: int) -> Tensor:
        if not self.changes_views:
            return encoder([view.ids for view in batch], batch[0].template)
        positions = None
        if any(view.positions is not None for view in batch):
            positions = [range(len(view.ids)) if view.positions is None else view.positions for view in batch]
        change = None
        if self.settings.cuts_off or self.hooks.has("change_embeddings"):
            change = partial(self._change_embeddings, batch=batch, first_row=first_row)
        z = encoder.pool([view.ids for view in batch], positions, change, batch[0].template)
        if self.hooks.has("change_pooled"):
            z = self.hooks.change_pooled(z, batch, encoder, self.step, first_row)
        return encoder.through_head(z)

    def _change_embeddings(self, packed: Tensor, batch: Sequence[View], first_row: int) -> Tensor:
        changed = []
        lengths = [len(view.ids) for view in batch]
        *sentences, spare_tokens = packed.split([*lengths, len(packed) - sum(lengths)])
        for row, (x, view) in enumerate(zip(sentences, batch, strict=True), first_row):
            if self.hooks.has("change_embeddings"):
                x = self.hooks.change_embeddings(x, view, self.step, row)
            changed.append(views.cut_off(x, self._settings_of(view), self._rng("cutoff", row)))
        # The hooks have seeded torch's generator for themselves, and the layers above draw their masks from it.
        torch.manual_seed(stream_seed(self.settings.seed, "dropout of the layers", self.step, first_row))
        return torch.cat([*changed, spare_tokens])

    def _settings_of(self, view: View) -> ViewSettings:
        return {"anchor": self.settings.first_view, "positive": self.settings.second_view}.get(view.role, UNCHANGED)

    def _rng(self, purpose: str, row: int) -> Random:
        return Random(stream_seed(self.settings.seed, purpose, self.step, row))
