"""The auxiliary masked-language-model loss of Table D.2: a separate forward pass, through the encoder's own weights."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModelForMaskedLM

from simcse_core.device.hardware import needs_few_shapes, to_device
from simcse_core.errors import InputError
from simcse_core.model.encoder import Encoder
from simcse_core.model.pretrained import Pretrained
from simcse_core.model.tokens import TokenIds, Tokens, round_up
from simcse_core.training import gradient

CHOSEN_STEP = 64  # on a device that needs few shapes, the number of chosen tokens is rounded up to a multiple of this
IGNORED = -100  # the target of the tokens that the rounding adds, which cross_entropy ignores


def corrupt(
    sentences: Sequence[TokenIds], tokenizer: Any, rate: float, rng: np.random.Generator
) -> tuple[list[list[int]], list[np.ndarray]]:
    """Return the inputs and the chosen positions. As in BERT, 80% become the mask, 10% a random token, and 10% stay."""
    inputs, chosen = [], []
    special, mask, vocabulary = np.array(tokenizer.all_special_ids), tokenizer.mask_token_id, len(tokenizer)
    for sentence in sentences:
        ids = np.array(sentence)
        positions = np.flatnonzero((rng.random(len(ids)) < rate) & (ids[:, None] != special).all(1))
        fate = rng.random(len(positions))
        options = [mask, rng.integers(vocabulary, size=len(positions))]
        ids[positions] = np.select([fate < 0.8, fate < 0.9], options, ids[positions])
        inputs.append(ids.tolist())
        chosen.append(positions)
    return inputs, chosen


class MaskedLM(nn.Module):
    """The pretrained prediction head of the model `name`, on top of the encoder that is being trained."""

    def __init__(
        self, encoder: Encoder, name: str, revision: str | None = None, trust_remote_code: bool = False
    ) -> None:
        super().__init__()
        source = Pretrained(name, revision, trust_remote_code)
        try:
            self.model, missing = source.model(AutoModelForMaskedLM, encoder.tokenizer)
        except InputError as error:
            raise InputError(f"{name} cannot be a masked language model. {str(error)[:200]}") from error
        if missing:
            raise InputError(f"{name} has no trained masked-language-model head, which loss.mlm_weight needs")
        self.tokenizer, self.max_tokens = encoder.tokenizer, encoder.max_tokens
        setattr(self.model.to(encoder.device), self.model.base_model_prefix, encoder.backbone)
        if self.model.config.tie_word_embeddings:
            self.model.get_output_embeddings().weight = encoder.backbone.get_input_embeddings().weight

    def forward(self, sentences: Sequence[TokenIds], rate: float, seed: int, micro: int | None) -> Iterator[Tensor]:
        """Yield this process's terms of the mean loss over the chosen tokens, one for each micro-batch."""
        inputs, chosen = corrupt(sentences, self.tokenizer, rate, np.random.default_rng(seed))
        total, device = max(1, sum(map(len, chosen))), self.model.device
        for piece in gradient.pieces(len(sentences), micro):
            torch.manual_seed(seed + piece.start)
            originals = sentences[piece]
            found = [(row, at, originals[row][at]) for row, positions in enumerate(chosen[piece]) for at in positions]
            if needs_few_shapes(device):
                found += [(0, 0, IGNORED)] * (round_up(len(found), CHOSEN_STEP) - len(found))
            rows, columns, targets = to_device(torch.tensor(found, dtype=torch.long).view(-1, 3), device).T
            tokens = Tokens(inputs[piece], device, max_tokens=self.max_tokens)
            yield self._summed_loss(tokens, rows, columns, targets) / total

    def _summed_loss(self, tokens: Tokens, rows: Tensor, columns: Tensor, targets: Tensor) -> Tensor:
        decoder = self.model.get_output_embeddings()  # the largest layer, needed at the chosen tokens alone
        with decoder.register_forward_pre_hook(lambda _, args: (args[0][rows, columns],)):
            logits = self.model(**tokens.stock_inputs(self.tokenizer.pad_token_id)).logits
        return nn.functional.cross_entropy(logits.float(), targets, reduction="sum")
