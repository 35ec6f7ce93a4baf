from random import Random

import nltk
import pytest
import toys

from augment import AugmentError, Synonym, apply
from augment.synonym import require_wordnet


def test_one_word_that_has_a_synonym_is_replaced_and_the_rest_is_untouched(fake_wordnet):
    views = apply(Synonym(), ['Big - don\'t pay $3.50 for a lonely ("dog").'] * 60, Random(0))
    assert set(views) == {
        'Large - don\'t pay $3.50 for a lonely ("dog").',
        'Big - don\'t pay $3.50 for a lonely ("domestic dog").',
    }


@pytest.mark.parametrize("text", ["no such words", "...", "x"])
def test_text_without_a_synonym_stays(fake_wordnet, text):
    assert Synonym()(text, Random(0)) == text


def test_missing_data_is_fetched_once_or_named(monkeypatch, tmp_path):
    asked = []

    def fetch(package, **options):
        asked.append(package)
        (tmp_path / ("corpora" if package == "wordnet" else "taggers") / package).mkdir(parents=True)

    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    monkeypatch.setattr(nltk, "download", lambda *args, **options: False)
    with pytest.raises(AugmentError, match=r"python -m nltk.downloader wordnet averaged_perceptron_tagger_eng"):
        Synonym()
    monkeypatch.setattr(nltk, "download", fetch)
    require_wordnet()
    require_wordnet()
    assert asked == ["wordnet", "averaged_perceptron_tagger_eng"]


def test_real_wordnet_changes_nearly_every_sentence_and_is_seeded(real_data, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [str(real_data / "nltk_data")])
    synonym, texts = Synonym(), toys.SENTENCES[:200]
    views = apply(synonym, texts, Random(0))
    assert sum(view != text for view, text in zip(views, texts, strict=True)) >= 198
    assert views == apply(synonym, texts, Random(0)) != apply(synonym, texts, Random(1))
