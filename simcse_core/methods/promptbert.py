"""PromptBERT (Jiang et al. 2022): the two views get different templates, and each template's own part is subtracted."""

from collections.abc import Sequence

from torch import Tensor

from simcse_core.errors import InputError, check_choice
from simcse_core.methods.base import Method
from simcse_core.model.encoder import Encoder
from simcse_core.model.pooling import check_pooler
from simcse_core.model.templates import Template
from simcse_core.model.views import View
from simcse_core.settings import TrainSettings


class PromptBERT(Method):
    def __init__(self, second_template: str | None = None, denoise: bool = True) -> None:
        """The first template is the encoder's own, which scoring uses too. With no second one, both views get it."""
        super().__init__()
        check_choice("denoise", denoise, [True, False])
        self.second_template, self.denoise = second_template, denoise

    def set_up(self, encoder: Encoder, settings: TrainSettings) -> None:
        first = encoder.template
        if first.text is None:
            raise InputError("PromptBERT needs model.template")
        self.second = Template(encoder.tokenizer, self.second_template or first.text, encoder.max_tokens)
        if encoder.pooler == "mask":
            check_pooler("mask", encoder.backbone, self.second)
            if first.mask_is_before_sentence != self.second.mask_is_before_sentence:
                raise InputError("Both templates need their [MASK] on the same side of {text}")

    def change_tokens(self, view: View) -> View:
        return view.with_template(self.second) if view.role == "positive" else view

    def change_pooled(self, z: Tensor, views: Sequence[View], encoder: Encoder) -> Tensor:
        if not self.denoise:
            return z
        blanks = [_without_sentence(view) for view in views]
        distinct = list(dict.fromkeys(blanks))  # one for each template and length of sentence
        ids, positions = zip(*distinct, strict=True)
        return z - encoder.pool(ids, positions)[[distinct.index(blank) for blank in blanks]]


def _without_sentence(view: View) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the template's tokens, and the positions that they have around this sentence."""
    template, length = view.template, len(view.ids)
    return template.blank, (*range(template.before), *range(length - template.after, length))
