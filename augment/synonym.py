"""Replace one word with a WordNet synonym, through nlpaug."""

from collections.abc import Sequence
from functools import cache
from io import StringIO
from random import Random

from augment.base import AugmentError, seeded_globals, split_punctuation

NLTK_PACKAGES = {
    "wordnet": ["corpora/wordnet", "corpora/wordnet.zip"],
    "averaged_perceptron_tagger_eng": ["taggers/averaged_perceptron_tagger_eng/"],
}


def require_wordnet() -> None:
    """Fetch any missing NLTK data now. nlpaug would try in mid-run, and ask for a tagger that NLTK no longer reads."""
    import nltk

    def present(resource: str) -> bool:
        try:
            nltk.data.find(resource)
        except LookupError:
            return False
        return True

    for package, resources in NLTK_PACKAGES.items():
        if not any(map(present, resources)):
            nltk.download(package, quiet=True, print_error_to=StringIO())
        if not any(map(present, resources)):
            raise AugmentError(
                f"NLTK's {package} data is missing and could not be fetched. "
                f"Run `python -m nltk.downloader {' '.join(NLTK_PACKAGES)}`, or set NLTK_DATA to a folder that has it"
            )


class Synonym:
    """nlpaug's `SynonymAug`, drawing only among the words that have a synonym. Other text is left as it is."""

    def __init__(self) -> None:
        require_wordnet()
        from nlpaug.augmenter.word import SynonymAug
        from nlpaug.util import PartOfSpeech

        aug = SynonymAug(aug_min=1, aug_max=1, tokenizer=str.split, reverse_tokenizer="\t".join)
        stock_filter = aug.skip_aug

        @cache
        def has_synonym(word: str, tag: str) -> bool:
            parts = PartOfSpeech.constituent2pos(tag) or [None]
            return any(other.lower() != word for part in parts for other in aug.model.predict(word, pos=part))

        def candidates(positions: list[int], tagged: Sequence[tuple[str, str]]) -> list[int]:
            return [i for i in stock_filter(positions, tagged) if has_synonym(tagged[i][0].lower(), tagged[i][1])]

        aug.skip_aug = candidates  # left alone, nlpaug picks a position first, and often finds nothing to put there
        self._aug = aug

    def __call__(self, text: str, rng: Random) -> str:
        with seeded_globals(rng):
            return self._replace(text)

    def batch(self, texts: Sequence[str], rng: Random) -> list[str]:
        with seeded_globals(rng):
            return [self._replace(text) for text in texts]

    def _replace(self, text: str) -> str:
        words = [split_punctuation(word) for word in text.split()]
        bare = " ".join(core or before for before, core, _ in words)  # no punctuation, unless it is the whole word
        replaced = self._aug.substitute(bare)
        if replaced == bare:
            return text
        pieces = zip(words, replaced.split("\t"), strict=True)
        return " ".join(before + new + after if core else before for (before, core, after), new in pieces)
