"""Each loss against its formula, written out one pair of sentences at a time, in value and in gradient."""

import math

import pytest
import torch
import toys
from transformers import AutoModel, AutoTokenizer

from simcse_core import Encoder, LossSettings, PairBatch, Step, Trainer, TrainSettings, View
from simcse_core.methods.arccse import arccse
from simcse_core.methods.base import LossFunction
from simcse_core.methods.consert import consert
from simcse_core.methods.esimcse import ESimCSE
from simcse_core.methods.gaussian import gaussian
from simcse_core.methods.mirror import mirror
from simcse_core.methods.mixcse import mixcse
from simcse_core.methods.promptbert import PromptBERT
from simcse_core.methods.rankcse import RankCSE

T = 0.07
FIRST, SECOND = 'This sentence of "{text}" means [MASK].', 'This sentence : "{text}" means [MASK].'


def cos(u, v):
    return u @ v / (u.norm() * v.norm())


def e(u, v):
    return torch.exp(cos(u, v) / T)


def mean(terms):
    terms = list(terms)
    return sum(terms) / len(terms)


def info_nce(a, b, more=()):
    return mean(-torch.log(e(a[i], b[i]) / sum(e(a[i], c) for c in [*b, *more])) for i in range(len(a)))


def nt_xent(a, b, hard):
    z, n = [*a, *b], len(a)
    others = [[z[j] for j in range(2 * n) if j != i] + [*hard] for i in range(2 * n)]
    return mean(-torch.log(e(z[i], z[(i + n) % (2 * n)]) / sum(e(z[i], c) for c in others[i])) for i in range(2 * n))


def arc(a, b, hard, degrees=10):
    def term(i):
        positive = torch.exp(torch.cos(torch.arccos(cos(a[i], b[i])) + degrees * math.pi / 180) / T)
        negatives = [b[j] for j in range(len(b)) if j != i] + [*hard]
        return -torch.log(positive / (positive + sum(e(a[i], c) for c in negatives)))

    return mean(map(term, range(len(a))))


def mix(a, b, hard, share=0.2):
    n = len(a)
    u, v = ([(share * z[j] + (1 - share) * z[(j + 1) % n]).detach() for j in range(n)] for z in (b, a))

    def term(i):
        total = sum(e(a[i], c) for c in [*b, *hard])
        total = total + sum(1 if j == (i - 1) % n else e(a[i], u[j]) for j in range(n))  # e^0
        total = total + sum(1 if j == (i + 1) % n else e(v[i], b[j]) for j in range(n))
        return -torch.log(e(a[i], b[i]) / total)

    return mean(map(term, range(n)))


def noisy(a, b, hard):
    return info_nce(a, b, [*hard, *torch.randn(192, a.shape[1], dtype=a.dtype)])


def softmax(values):
    powers = [torch.exp(value) for value in values]
    return [power / sum(powers) for power in powers]


def rank(a, b, taught, beta, gamma):
    n = len(a)

    def jensen_shannon(i):
        p, q = (softmax([cos(x[i], y[j]) / T for j in range(n)]) for x, y in ((a, b), (b, a)))
        return sum(
            (pj * torch.log(2 * pj / (pj + qj)) + qj * torch.log(2 * qj / (pj + qj))) / 2
            for pj, qj in zip(p, q, strict=True)
        )

    def listnet(i):
        student = softmax([cos(a[i], b[j]) / 0.025 for j in range(n) if j != i])
        teacher = softmax([cos(taught[i], taught[j]) / 0.0125 for j in range(n) if j != i])
        return -sum(t * torch.log(s) for s, t in zip(student, teacher, strict=True))

    return info_nce(a, b) + beta * mean(map(jensen_shannon, range(n))) + gamma * mean(map(listnet, range(n)))


def embeddings(rows, seed=0):
    a, b, hard = torch.randn(3, rows, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return [z.requires_grad_() for z in (a, a + 0.8 * b, hard)]


def assert_same_value_and_gradient(ours, formula, inputs, **tolerance):
    torch.testing.assert_close(ours, formula, **tolerance)
    gradients = [torch.autograd.grad(loss, inputs, retain_graph=True) for loss in (ours, formula)]
    torch.testing.assert_close(*gradients, **tolerance)


@pytest.mark.parametrize("has_hard_negatives", [False, True])
@pytest.mark.parametrize("rows", [1, 2, 5])
@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (mirror, nt_xent),
        (consert, lambda *z: 0.3 * nt_xent(*z)),
        (arccse, arc),
        (mixcse, mix),
        (gaussian, noisy),
        (lambda *z: arccse(*z, margin=25), lambda *z: arc(*z, degrees=25)),
        (lambda *z: mixcse(*z, mix=0.7), lambda *z: mix(*z, share=0.7)),
        (lambda *z: arccse(*z, margin=0), info_nce),
        (lambda *z: gaussian(*z, count=0), info_nce),
    ],
)
def test_a_function(function, formula, rows, has_hard_negatives):
    a, b, hard = embeddings(rows, seed=rows)
    torch.manual_seed(0)
    ours = function(a, b, hard if has_hard_negatives else None, T)
    torch.manual_seed(0)
    expected = formula(a, b, hard if has_hard_negatives else [])
    assert_same_value_and_gradient(ours, expected, [a, b, hard] if has_hard_negatives else [a, b])


def test_arccse_has_a_finite_gradient_where_the_views_are_equal():
    z = embeddings(4)[0].detach().float().requires_grad_()
    assert torch.autograd.grad(arccse(z, z, None, T), z)[0].isfinite().all()


@pytest.mark.parametrize(("rows", "beta", "gamma"), [(5, 1, 1), (5, 0.3, 2), (5, 0, 0), (2, 1, 1), (1, 1, 1)])
def test_rankcse_with_a_teacher_that_has_another_tokenizer(models, rows, beta, gamma):
    texts, student, (a, b, _) = toys.SENTENCES[:rows], Encoder.load(models["bert"]), embeddings(rows)
    method = RankCSE(models["roberta"], beta, gamma)
    method.set_up(student, TrainSettings(max_steps=1))
    views = [
        View("anchor", ids, student.template, text) for text, ids in zip(texts, student.tokenize(texts), strict=True)
    ]
    ours = method.loss(Step(0, a, b, None, None, views, views, [], LossSettings(T)))
    teacher, tokenizer = AutoModel.from_pretrained(models["roberta"]), AutoTokenizer.from_pretrained(models["roberta"])
    taught = [teacher(**tokenizer(text, return_tensors="pt"))[0][0, 0].detach().double() for text in texts]
    assert_same_value_and_gradient(ours, rank(a, b, taught, beta, gamma), [a, b], atol=1e-3, rtol=1e-4)
    assert not list(method.state_dict())


def stock_states(model, ids, positions=None):
    """Without an attention mask, transformers takes a gap in the positions for the start of another sentence."""
    ids, positions = torch.tensor([ids]), torch.tensor([positions or range(len(ids))])
    return model(ids, torch.ones_like(ids), position_ids=positions)[0][0]


def assert_trainer_agrees(run, batch, expected, stock):
    """`stock` is the copy of the backbone with which `expected` was computed."""
    torch.testing.assert_close(run.backward(batch), expected, atol=1e-4, rtol=1e-4)
    stock.zero_grad()
    expected.backward()
    for ours, theirs in zip(run.encoder.backbone.encoder.parameters(), stock.encoder.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-3, rtol=1e-3)
    run.optimizer.zero_grad()


def test_esimcse_over_several_steps(models):
    encoder, momentum, size = Encoder.load(models["bert"], dropout=0), 0.6, 7
    run = Trainer(encoder, TrainSettings(max_steps=9, lr=0.01, loss=LossSettings(T)), method=ESimCSE(size, momentum))
    online, slow, queue = AutoModel.from_pretrained(models["bert"]), AutoModel.from_pretrained(models["bert"]), []
    slow.requires_grad_(False)

    def embed(model, sentences):
        return [encoder.head(stock_states(model, ids)[0]).tanh() for ids in sentences]

    for step in range(4):  # the queue is empty, then part full, and then it drops its oldest
        batch = PairBatch(*(encoder.tokenize(toys.SENTENCES[start + 3 * step :][:3]) for start in (0, 50)))
        expected = info_nce(embed(online, batch.anchors), embed(online, batch.positives), queue)
        assert_trainer_agrees(run, batch, expected, online)
        run.step(batch)
        online.load_state_dict(encoder.backbone.state_dict())
        for old, new in zip(slow.parameters(), online.parameters(), strict=True):
            old.copy_(momentum * old + (1 - momentum) * new.detach())
        queue = ([z.detach() for z in embed(slow, batch.anchors)] + queue)[:size]


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("denoise", [True, False])
def test_promptbert(models, denoise, fast):
    encoder = Encoder.load(models["bert"], pooler="mask", head="train", template=FIRST, dropout=0, fast=fast)
    stock, tokenizer = AutoModel.from_pretrained(models["bert"]), encoder.tokenizer
    texts = ["The dog runs.", "Water.", toys.SENTENCES[0], "The cat runs."]

    def embed(template, text):
        before, sentence, after = (
            tokenizer(part)["input_ids"] for part in template.replace("{text}", f"|{text}|").split("|")
        )
        before, sentence, after = before[:-1], sentence[1:-1][:6], after[1:]
        z = stock_states(stock, before + sentence + after)[-3]
        if denoise:
            positions = [*range(len(before)), *(len(before) + len(sentence) + i for i in range(len(after)))]
            z = z - stock_states(stock, before + after, positions)[-3]
        return encoder.head(z).tanh()

    run = Trainer(encoder, TrainSettings(max_steps=1, loss=LossSettings(T)), method=PromptBERT(SECOND, denoise))
    expected = info_nce(*([embed(template, text) for text in texts] for template in (FIRST, SECOND)))
    assert_trainer_agrees(run, PairBatch(encoder.tokenize(texts, 8), texts=texts, max_length=8), expected, stock)


@pytest.mark.parametrize(
    "neutral",
    [
        lambda _: ESimCSE(queue_size=0),
        lambda _: PromptBERT(second_template=None, denoise=False),
        lambda _: LossFunction(arccse, margin=0),
        lambda _: LossFunction(gaussian, count=0),
        lambda teacher: RankCSE(teacher, consistency_weight=0, ranking_weight=0),
    ],
)
def test_at_its_neutral_setting_a_method_trains_as_simcse_does_under_dropout(models, neutral):
    def losses(method):
        encoder, texts = Encoder.load(models["bert"], pooler="mask", template=FIRST), toys.SENTENCES[:6]
        run = Trainer(encoder, TrainSettings(max_steps=3, lr=1e-4), method=method)
        return [run.step(PairBatch(encoder.tokenize(texts), texts=texts))[0].item() for _ in range(3)]

    assert losses(neutral(models["bert"])) == pytest.approx(losses(None), rel=1e-4)
