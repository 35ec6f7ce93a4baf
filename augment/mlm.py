"""Replace words with a masked language model's guesses."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

from augment.base import AugmentError, WordRate, split_punctuation

SENTENCES_PER_PASS = 16  # of similar lengths, so that little is padding

Guess = tuple[str, float]  # a word and its probability


class Masked(NamedTuple):
    text: str  # with the mask token at each of `positions`
    words: list[str]  # the sentence's own list, in which words are replaced
    positions: list[int]


@lru_cache(maxsize=1)
def _load(name: str, revision: str | None, device: str) -> tuple[Any, Any, list[str], list[int]]:
    """Return the model, the tokenizer, and the text and ids of the tokens that are whole words."""
    import torch
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)  # None would prompt
    model, report = AutoModelForMaskedLM.from_pretrained(
        name,
        revision=revision,
        dtype=torch.float32,
        use_kernels=False,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if report["missing_keys"] or tokenizer.mask_token is None:
        raise AugmentError(f"{name} has no trained masked-language-model head")
    if len(tokenizer) > model.config.vocab_size:
        raise AugmentError(f"{name} has added tokens that its head was not trained on. Set model.masked_lm to another")
    texts = [text.strip() for text in tokenizer.batch_decode([[i] for i in range(len(tokenizer))])]
    encoded = tokenizer([" " + text for text in texts], add_special_tokens=False)["input_ids"]
    ids = [i for i, text in enumerate(texts) if text.isalnum() and encoded[i] == [i]]
    return model.to(device).eval(), tokenizer, [texts[i] for i in ids], ids


class MaskedReplace:
    """Mask `rate` of the words at once, and draw another word for each.

    The draw follows the model's probabilities over its `top_k` likeliest whole words, leaving out the word that was
    there. Punctuation stays, and is not counted as a word.
    """

    def __init__(
        self,
        rate: float = 0.15,
        model: str = "google-bert/bert-base-uncased",
        revision: str | None = None,
        top_k: int = 100,
        rounding: str = "nearest",
        device: str = "cpu",
    ) -> None:
        if type(top_k) is not int or top_k < 1:
            raise AugmentError(f"top_k must be a whole number of at least 1, not {top_k!r}")
        self._share, self._top_k = WordRate(rate, rounding), top_k
        self._model, self._tokenizer, self._words, self._ids = _load(model, revision, device)
        self.device, self.width = self._model.device, self._model.config.hidden_size

    def __call__(self, text: str, rng: Random) -> str:
        return self.batch([text], rng)[0]

    def batch(self, texts: Sequence[str], rng: Random) -> list[str]:
        sentences = [text.split() for text in texts]
        masked = [found for words in sentences if (found := self._mask(words, rng))]
        masked.sort(key=lambda sentence: len(sentence.text))
        for start in range(0, len(masked), SENTENCES_PER_PASS):
            group = masked[start : start + SENTENCES_PER_PASS]
            for sentence, guesses in zip(group, self._guess([sentence.text for sentence in group]), strict=True):
                # A mask past the model's length has no guess, and its word stays.
                for i, options in zip(sentence.positions, guesses, strict=False):
                    sentence.words[i] = self._draw(sentence.words[i], options, rng)
        return [" ".join(words) for words in sentences]

    def _mask(self, words: list[str], rng: Random) -> Masked | None:
        """Return None if no word is chosen."""
        real_words = [i for i, word in enumerate(words) if split_punctuation(word)[1]]
        positions = sorted(rng.sample(real_words, self._share.count(len(real_words), rng)))
        if not positions:
            return None
        mask = self._tokenizer.mask_token
        shown = [word.replace(mask, self._tokenizer.unk_token) for word in words]  # the text may say "[MASK]" itself
        for i in positions:
            before, _, after = split_punctuation(words[i])
            shown[i] = before + mask + after
        return Masked(" ".join(shown), words, positions)

    def _draw(self, word: str, options: list[Guess], rng: Random) -> str:
        before, core, after = split_punctuation(word)
        others = [(other, p) for other, p in options if other.casefold() != core.casefold()]
        candidates, weights = zip(*others[: self._top_k], strict=True)
        return before + rng.choices(candidates, weights)[0] + after

    def _guess(self, masked: list[str]) -> list[list[list[Guess]]]:
        """For each mask of each text, return the likeliest words with their probabilities."""
        import torch

        limit = min(self._tokenizer.model_max_length, self._model.config.max_position_embeddings)
        inputs = self._tokenizer(masked, padding=True, truncation=True, max_length=limit, return_tensors="pt")
        slots = inputs["input_ids"] == self._tokenizer.mask_token_id
        # The vocabulary layer is the model's largest, and only the masks need it.
        decoder = self._model.get_output_embeddings()
        with decoder.register_forward_pre_hook(lambda _, args: (args[0][slots],)), torch.no_grad():
            logits = self._model(**inputs.to(self._model.device)).logits[:, self._ids].cpu()
        # A few more than `top_k`, since the word that was there is left out, and may be among them in several cases.
        top = logits.double().softmax(1).topk(min(self._top_k + 4, len(self._ids)))
        options = (
            [(self._words[i], p) for i, p in zip(ids, ps, strict=True)]
            for ids, ps in zip(top.indices.tolist(), top.values.tolist(), strict=True)
        )
        return [[next(options) for _ in range(count)] for count in slots.sum(1).tolist()]
