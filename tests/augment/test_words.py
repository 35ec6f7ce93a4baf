import random
from collections import Counter
from random import Random

import numpy as np
import pytest
import torch

from augment import AugmentError, Changes, Crop, Delete, DeleteOne, apply


def numbered(count):
    return " ".join(map(str, range(count)))


@pytest.mark.parametrize("percent", [0, 10, 20, 30, 99])
def test_crop_keeps_one_span_and_deletion_keeps_the_order(percent):
    rng = Random(percent)
    for count in range(1, 60):
        keep = max(1, count - (count * percent + 50) // 100)
        cropped, deleted = (
            list(map(int, kind(percent / 100)(numbered(count), rng).split())) for kind in (Crop, Delete)
        )
        assert cropped == list(range(cropped[0], cropped[0] + keep)) and cropped[-1] < count
        assert len(deleted) == keep and deleted == sorted(set(deleted))
        assert len(DeleteOne()(numbered(count), rng).split()) == max(1, count - 1)


@pytest.mark.parametrize(("augmenter", "outcomes"), [(Crop(0.4), 3), (Delete(0.4), 10), (DeleteOne(), 5)])
def test_every_outcome_is_as_likely(augmenter, outcomes):
    counts = Counter(apply(augmenter, [numbered(5)] * 5000, Random(0)))
    assert list(counts.values()) == pytest.approx([5000 / outcomes] * outcomes, rel=0.15)


@pytest.mark.parametrize(
    ("rounding", "words", "dropped"),
    [("nearest", 25, 3), ("nearest", 24, 2), ("down", 29, 2), ("up", 21, 3), ("up", 30, 3), ("random", 23, 2.3)],
)
def test_rounding(rounding, words, dropped):
    views = apply(Delete(0.1, rounding), [numbered(words)] * 2000, Random(0))
    assert np.mean([words - len(view.split()) for view in views]) == pytest.approx(dropped, abs=0.04)


@pytest.mark.parametrize("arguments", [(10,), (-0.1,), (1,), ("0.1",), (0.1, "half")])
def test_bad_settings_are_refused(arguments):
    with pytest.raises(AugmentError):
        Crop(*arguments)


def test_apply_seeds_even_the_global_generators_and_puts_them_back():
    def careless(text, rng):
        return f"{random.random()} {np.random.rand()} {torch.rand(1)}"

    before = random.getstate()
    assert apply(careless, "ab", Random(1)) == apply(careless, "ab", Random(1)) != apply(careless, "ab", Random(2))
    assert random.getstate() == before


@pytest.mark.parametrize("returned", ["", "  ", None, ["text"]])
def test_apply_refuses_what_is_not_text(returned):
    with pytest.raises(AugmentError, match="not empty"):
        apply(lambda text, rng: returned, ["a"], Random(0))


def test_changes_worked_by_hand():
    changes = Changes()
    for view in ("abcd", "abd", "axcd", "aabcd"):
        changes.add("abcd", view)
    assert changes.shares() == {"sentences": 3 / 4, "words": 3 / 17}


@pytest.mark.parametrize("seed", range(40))
def test_changed_words_match_the_textbook_table(seed):
    rng = Random(seed)
    a, b = (rng.choices("abcd", k=rng.randint(0, 14)) for _ in range(2))
    table = np.zeros((len(a) + 1, len(b) + 1), int)
    for i, j in np.ndindex(len(a), len(b)):
        table[i + 1, j + 1] = table[i, j] + 1 if a[i] == b[j] else max(table[i, j + 1], table[i + 1, j])
    changes = Changes()
    changes.add(a, b)
    assert changes.changed_words == max(len(a), len(b)) - table[-1, -1]
