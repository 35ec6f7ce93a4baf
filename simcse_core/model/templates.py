"""Turn text into token ids, inside a template such as `query: {text}` or `This sentence : "{text}" means [MASK].`"""

from collections.abc import Iterable, Sequence
from typing import Any

from simcse_core.errors import InputError
from simcse_core.model.batching import split_for_tokenizer
from simcse_core.settings import TEXT_SLOT, TextRole

MASK = "[MASK]"  # in a template it stands for the model's own mask token, whatever that is
PROBE = "a"  # a stand-in sentence, for counting the tokens on either side of the slot
SENTENCE_ENDS = (".", "?", '"', "'")
MOST_TOKENS_A_BYTE = 2  # an upper bound, which shows that a short text fits without tokenizing it


class Template:
    """With no `text`, the sentence gets only the tokenizer's special tokens."""

    def __init__(self, tokenizer: Any, text: str | None, max_tokens: int, role: TextRole = None) -> None:
        self.tokenizer, self.max_tokens, self.role = tokenizer, max_tokens, role
        self.text = None if text == TEXT_SLOT else text
        self.prefix, self.suffix = _split(self.text or TEXT_SLOT, tokenizer)
        before, after = self._tokens_around_the_slot()  # special tokens included
        self.before, self.after = len(before), len(after)
        self.blank = (*before, *after)  # the token ids with no sentence in the slot
        self.own_tokens = self.before + self.after - tokenizer.num_special_tokens_to_add()
        if self.before + self.after >= max_tokens:
            raise InputError(f"The template leaves no room for a sentence in the model's {max_tokens} tokens")

    @property
    def masks(self) -> int:
        """The number of mask tokens in the template."""
        return (self.prefix + self.suffix).count(self.tokenizer.mask_token) if self.tokenizer.mask_token else 0

    @property
    def is_prefix(self) -> bool:
        """Whether sentence-transformers can express it as a prompt."""
        return not self.suffix and not self.masks

    @property
    def mask_is_before_sentence(self) -> bool:
        return self.tokenizer.mask_token in self.prefix

    def tokenize(self, texts: Sequence[str], max_length: int | None = None) -> list[list[int]]:
        """A sentence is cut as it would be without a template, whose tokens come on top and are never cut."""
        if not len(texts):
            return []
        limit = min(max_length + self.own_tokens, self.max_tokens) if max_length else self.max_tokens
        if self.text is None:
            sentences = self.tokenizer(list(texts), truncation=True, max_length=limit)["input_ids"]
        else:
            whole = self.tokenizer([self.fill(text) for text in texts], verbose=False)["input_ids"]
            sentences = [self._cut(ids, limit) for ids in whole]
        return [ids or [self.tokenizer.eos_token_id or 0] for ids in sentences]  # GPT-2 makes no token of ""

    def count_cut(self, texts: Iterable[str]) -> int:
        """Count the distinct texts that are too long for the model."""
        room = self.max_tokens - self.before - self.after
        long = [text for text in dict.fromkeys(texts) if MOST_TOKENS_A_BYTE * len(text.encode()) >= room]
        parts = ([self.fill(text) for text in part] for part in split_for_tokenizer(long) if part)
        lengths = (len(ids) for part in parts for ids in self.tokenizer(part, verbose=False)["input_ids"])
        return sum(length > self.max_tokens for length in lengths)

    def fill(self, text: str) -> str:
        """In a template with a mask, the sentence gets a full stop if it lacks an ending, as PromptBERT gives it."""
        if self.masks and text and not text.rstrip().endswith(SENTENCE_ENDS):
            text = f"{text.rstrip()}."
        return f"{self.prefix}{text}{self.suffix}"

    def index_of_mask(self, ids: Sequence[int]) -> int:
        """Find the template's own mask token, and not one that is part of the sentence."""
        mask = self.tokenizer.mask_token_id  # which is slow to look up
        indexes = [i for i, token in enumerate(ids) if token == mask]
        if not indexes:
            raise InputError("These token ids lack the template's mask. Make them with the encoder's `tokenize`")
        return indexes[0] if self.mask_is_before_sentence else indexes[-1]

    def _cut(self, ids: list[int], limit: int) -> list[int]:
        if len(ids) <= limit:
            return ids
        return ids[: max(self.before, limit - self.after)] + ids[len(ids) - self.after :]

    def _tokens_around_the_slot(self) -> tuple[list[int], list[int]]:
        if self.text is None:
            probe = self.tokenizer(PROBE, return_special_tokens_mask=True)
            in_slot = [not is_special for is_special in probe["special_tokens_mask"]]
        elif self.tokenizer.is_fast:
            probe = self.tokenizer(self.prefix + PROBE + self.suffix, return_offsets_mapping=True)
            in_slot = [start <= len(self.prefix) < end for start, end in probe["offset_mapping"]]
        else:
            raise InputError(
                "A template needs a fast tokenizer, which gives each token's offsets, and this model has none"
            )
        indexes = [i for i, is_in_slot in enumerate(in_slot) if is_in_slot]
        return probe["input_ids"][: indexes[0]], probe["input_ids"][indexes[-1] + 1 :]


def _split(text: str, tokenizer: Any) -> tuple[str, str]:
    if text.count(TEXT_SLOT) != 1:
        raise InputError(f"A template needs {TEXT_SLOT} once, where the sentence goes. This one is {text!r}")
    if MASK in text and not tokenizer.mask_token:
        raise InputError(f"The template has {MASK}, and this model has no mask token")
    prefix, suffix = text.replace(MASK, tokenizer.mask_token or MASK).split(TEXT_SLOT)
    return prefix, suffix
