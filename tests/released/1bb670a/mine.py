from pathlib import Path

from amounts import TIMES


def pad(text, rng, words, folder, key):
    fillers = [path.read_text().strip() for path in sorted(Path(folder).glob("*.txt"))]
    choices = [*Path(words).read_text().split(), *fillers, *Path("endings.txt").read_text().split()]
    return " ".join([text, *rng.choices(choices, k=TIMES)])
