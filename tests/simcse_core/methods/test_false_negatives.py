"""Which candidates are no negatives, and that each loss leaves them out."""

import math
from random import Random

import pytest
import torch
from torch.nn.functional import cosine_similarity

from simcse_core import Method
from simcse_core.data.corpus import from_rows
from simcse_core.data.false_negatives import FalseNegatives
from simcse_core.methods.arccse import arccse
from simcse_core.methods.base import LossFunction
from simcse_core.methods.consert import consert
from simcse_core.methods.esimcse import ESimCSE
from simcse_core.methods.gaussian import gaussian
from simcse_core.methods.losses import contrastive_loss
from simcse_core.methods.mirror import mirror
from simcse_core.methods.mixcse import mixcse
from simcse_core.methods.promptbert import PromptBERT


def corpus_of(rows):
    return from_rows("rows", [rows], lambda: enumerate(rows))


def test_a_case_by_hand():
    rows = [["q1", "a"], ["q1", "b"], ["q2", "b"], ["q2", "c"], ["C#", "d"], ["A ", "C"]]
    found = FalseNegatives(corpus_of(rows))
    # The batch lacks (q1, b), and still knows it. q2 shares b with q1, and that does not make c an answer to q1.
    assert found.of(["q1", "q2", "C#"], ["a", "b", "d", "c", "Q1", "C#"]).astype(int).tolist() == [
        [0, 1, 0, 0, 1, 0],
        [0, 0, 0, 1, 0, 0],
        [0, 0, 0, 0, 0, 1],
    ]


@pytest.mark.parametrize("seed", range(30))
def test_it_agrees_with_a_search_of_every_row(seed):
    rng = Random(seed)
    width, texts = rng.choice([1, 2, 3]), [f"text {i}" for i in range(rng.choice([8, 60, 2000]))]
    rows = [rng.choices(texts, k=width) for _ in range(7)]
    columns = [list(column) for column in zip(*rows, strict=True)] * (2 if width == 1 else 1)
    anchors, candidates = columns[0], [text for column in columns[1:] for text in column]
    pairs = {frozenset(row[:2]) for row in rows}
    expected = [
        [i != j and (a == c or frozenset([a, c]) in pairs) for j, c in enumerate(candidates)]
        for i, a in enumerate(anchors)
    ]
    found = FalseNegatives(corpus_of(rows))
    assert found.of(anchors, candidates).tolist() == expected
    assert found.can_occur == any(map(any, expected))


def test_the_sentences_within_the_window_are_no_negatives():
    corpus = corpus_of([["s1"], ["s2"], ["s3"], [""], ["t1"], ["t2"]])
    for window, expected in ((1, [0, 0, 0]), (2, [0, 1, 0])):
        found = FalseNegatives(corpus.neighbours(window)).of(["s1", "s2", "t1"], ["s2", "s3", "t2"])
        assert found.astype(int).tolist() == [expected, [1, 0, 0], [0, 0, 0]]


def test_the_loss_is_the_softmax_over_the_other_candidates():
    generator = torch.Generator().manual_seed(0)
    z1, z2, z3 = torch.randn(3, 4, 6, generator=generator, dtype=torch.float64)
    marked = (torch.rand(4, 8, generator=generator) < 0.4).fill_diagonal_(False)
    expected = 0.0
    for i, anchor in enumerate(z1):
        terms = [math.exp(cosine_similarity(anchor, z, 0) / 0.05) for z in [*z2, *z3]]
        expected -= math.log(terms[i] / sum(term for j, term in enumerate(terms) if not marked[i, j])) / 4
    assert contrastive_loss(z1, z2, z3, false_negatives=marked).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "settings"), [(arccse, {}), (consert, {}), (mirror, {}), (gaussian, {"count": 0}), (mixcse, {})]
)
def test_a_method_has_nothing_to_learn_from_copies_of_one_text(loss, settings):
    z = torch.ones(4, 6, dtype=torch.float64, requires_grad=True)
    copies = ~torch.eye(4, dtype=torch.bool)
    masked = loss(z, z, None, 0.05, false_negatives=copies, **settings)
    masked.backward()
    assert masked.item() == pytest.approx(0, abs=1e-6) and z.grad.isfinite().all()
    assert loss(z, z, None, 0.05, **settings) > 0.4

    z1, z2 = torch.randn(2, 4, 6, generator=torch.Generator().manual_seed(1))
    nothing = torch.zeros_like(copies)
    assert loss(z1, z2, None, 0.05, false_negatives=nothing, **settings) == loss(z1, z2, None, 0.05, **settings)


def test_a_loss_of_a_users_own_masks_only_if_it_says_so():
    class Own(ESimCSE):
        def loss(self, step): ...

    class Declared(Own):
        masks_false_negatives = True

    class Child(Declared): ...

    methods = [Method, PromptBERT, ESimCSE, Own, Declared, Child]
    assert [method.masks_false_negatives for method in methods] == [True, True, True, False, True, True]
    assert LossFunction(mirror).masks_false_negatives
    assert not LossFunction(lambda z1, z2, z3, temperature: 0).masks_false_negatives
