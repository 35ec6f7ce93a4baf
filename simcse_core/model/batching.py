"""Cut a list of texts into batches that waste little on padding, and embed any number of them in bounded memory."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from simcse_core.device.hardware import to_device
from simcse_core.model.tokens import TokenIds

TOKENS_PER_BATCH = {"cpu": 2048, "cuda": 32768}  # enough to fill the matrix units
CHARACTERS_AT_ONCE = 2_000_000  # a tokenizer takes some 100 bytes for each
MOST_GROUPS, FEWEST_TOKENS_A_GROUP = 4, 512  # a smaller group's matrix products are too small to be efficient


def groups_by_length(sentences: Sequence[TokenIds]) -> list[list[int]]:
    """Divide the sentences' indexes into a few groups, of about equal numbers of tokens, from the shortest up."""
    lengths = np.array([len(ids) for ids in sentences])
    order, count = lengths.argsort(kind="stable"), np.clip(lengths.sum() // FEWEST_TOKENS_A_GROUP, 1, MOST_GROUPS)
    group_of = (lengths[order].cumsum() - 1) * count // lengths.sum()
    return [order[group_of == group].tolist() for group in np.unique(group_of)]


def split_for_tokenizer(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield one or more slices of the texts, each small enough to tokenize at once."""
    start, characters = 0, 0
    for end, text in enumerate(texts):
        if characters > CHARACTERS_AT_ONCE:
            yield texts[start:end]
            start, characters = end, 0
        characters += len(text)
    yield texts[start:]


def embed_in_parts(texts: Sequence[str], embed: Callable[[Sequence[str]], np.ndarray]) -> np.ndarray:
    row = {text: i for i, text in enumerate(dict.fromkeys(texts))}
    distinct = np.concatenate([embed(part) for part in split_for_tokenizer(list(row))])
    return distinct if len(row) == len(texts) else distinct[[row[text] for text in texts]]


@torch.no_grad()
def embed_in_batches(
    sentences: Sequence[TokenIds],
    embed: Callable[[Sequence[TokenIds]], Tensor],
    device: str,
    batch_size: int | None = None,
) -> Tensor:
    """Embed in batches of similar lengths, with at most `batch_size` sentences each. Nothing waits for the device."""
    distinct = sorted(dict.fromkeys(map(tuple, sentences)), key=len, reverse=True)
    parts = [embed(batch) for batch in _by_budget(distinct, TOKENS_PER_BATCH.get(device, 8192), batch_size)]
    row = {ids: i for i, ids in enumerate(distinct)}
    return torch.cat(parts)[to_device(torch.tensor([row[tuple(ids)] for ids in sentences]), parts[0].device)]


def _by_budget(longest_first: Sequence[TokenIds], budget: int, batch_size: int | None) -> Iterator[Sequence[TokenIds]]:
    """Yield batches of up to `budget` tokens once padded."""
    start = 0
    while start < len(longest_first):
        size = max(1, min(budget // len(longest_first[start]), batch_size or budget))
        yield longest_first[start : start + size]
        start += size
