from random import Random

import nlpaug.augmenter.char as nac
import nlpaug.augmenter.word as naw
import pytest
import toys

from augment import AugmentError, Chain, DeleteOne, Nlpaug, apply


def test_a_chain_applies_its_steps_in_order():
    chain = Chain([lambda text, rng: text + " b c", DeleteOne(), lambda text, rng: text.upper()])
    assert set(apply(chain, ["a"] * 50, Random(0))) == {"A B", "A C", "B C"}


def test_nlpaug_leaves_punctuation_alone_and_has_no_cap():
    text = "Don't pay $3.50 for (that)"
    assert sorted(Nlpaug(naw.RandomWordAug, action="swap")(text, Random(0)).split()) == sorted(text.split())
    replaced = Nlpaug(naw.RandomWordAug, action="substitute", aug_p=0.5)(" ".join(["word"] * 60), Random(0))
    assert replaced.split().count("_") == 30


@pytest.mark.parametrize("kind", [naw.SplitAug, nac.KeyboardAug, naw.RandomWordAug])
def test_nlpaug_is_seeded_and_never_empty(kind):
    augmenter, texts = Nlpaug(kind), [*toys.SENTENCES[:20], "a"]
    assert (
        apply(augmenter, texts, Random(0)) == apply(augmenter, texts, Random(0)) != apply(augmenter, texts, Random(1))
    )


def test_nlpaugs_contextual_augmenter_works_past_its_first_batch(models):
    augmenter = Nlpaug(naw.ContextualWordEmbsAug, model_path=models["bert"], model_type="bert", aug_p=0.1)
    texts = [" ".join(text.lower().split()[:5]) for text in toys.SENTENCES[:36]]
    views = apply(augmenter, texts, Random(0))
    assert views != texts
    assert all(len(set(text.split()) & set(view.split())) >= 2 for text, view in zip(texts, views, strict=True))


@pytest.mark.parametrize(("arguments", "message"), [({"aug_p": 0}, "as 0.3"), ({"action": "crop"}, "pairs=crop")])
def test_nlpaugs_traps_are_refused(arguments, message):
    with pytest.raises(AugmentError, match=message):
        Nlpaug(naw.RandomWordAug, **arguments)
