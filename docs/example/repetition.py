"""Word repetition, after ESimCSE (Wu et al. 2022): a positive that differs in length but not in meaning."""

from random import Random


def repeat_words(text: str, rng: Random, rate: float) -> str:
    words = text.split()
    count = rng.randint(0, min(len(words), max(2, int(rate * len(words)))))
    doubled = set(rng.sample(range(len(words)), count))
    return " ".join(f"{word} {word}" if i in doubled else word for i, word in enumerate(words))
