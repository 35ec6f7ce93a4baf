from collections import Counter
from random import Random

import pytest
import toys
from transformers import AutoModel, AutoTokenizer, pipeline

from augment import AugmentError, MaskedReplace, apply


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_the_stated_share_of_words_changes_in_every_sentence_of_a_long_batch(models, family):
    replace, texts = MaskedReplace(0.15, models[family]), toys.SENTENCES[:70]
    views = apply(replace, texts, Random(0))
    for text, view in zip(texts, views, strict=True):
        words = list(zip(text.lower().split(), view.lower().split(), strict=True))
        assert sum(old != new for old, new in words) == (15 * len(words) + 50) // 100
        assert view[-1] == text[-1]
    assert views == apply(replace, texts, Random(0)) != apply(replace, texts, Random(1))


def test_the_guess_is_that_of_the_fill_mask_pipeline(models):
    fill, texts = (
        pipeline("fill-mask", models["bert"], top_k=20),
        [" ".join(t.split()[:8]) for t in toys.SENTENCES[:40]],
    )
    for text, view in zip(texts, apply(MaskedReplace(0.1, models["bert"], top_k=1), texts, Random(0)), strict=True):
        old, new = text.split(), view.split()
        [i] = [i for i in range(len(old)) if old[i] != new[i]]
        word = old[i].rstrip(",.")
        guesses = fill(" ".join([*old[:i], old[i].replace(word, "[MASK]"), *old[i + 1 :]]))
        words = [g["token_str"] for g in guesses if g["token_str"].isalnum() and g["token_str"] != word.lower()]
        assert new[i].rstrip(",.") == words[0]


def test_draws_follow_the_models_probabilities(models):
    guesses = pipeline("fill-mask", models["bert"], top_k=20)("[MASK]")
    top = {g["token_str"]: g["score"] for g in [g for g in guesses if g["token_str"].isalnum()][:3]}
    counts = Counter(apply(MaskedReplace(0.5, models["bert"], top_k=3), ["zzz"] * 2000, Random(0)))
    assert {w: n / 2000 for w, n in counts.items()} == pytest.approx(
        {w: p / sum(top.values()) for w, p in top.items()}, abs=0.04
    )


@pytest.mark.parametrize("text", ["...", "the [MASK] is [MASK] here", "water " * 400])
def test_odd_text_keeps_its_number_of_words(models, text):
    assert len(MaskedReplace(0.5, models["bert"])(text, Random(0)).split()) == len(text.split())


def test_a_model_without_the_head_is_refused(models, tmp_path):
    for part in (AutoModel, AutoTokenizer):
        part.from_pretrained(models["bert"]).save_pretrained(tmp_path)
    with pytest.raises(AugmentError, match="no trained masked-language-model head"):
        MaskedReplace(0.15, str(tmp_path))
