"""Which columns of a table to read, and what to say of the others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from simcse_core.data.splits import SURE_NAMES
from simcse_core.data.text import fold, words_of
from simcse_core.errors import InputError

MAX_NEGATIVES = 100
NUMBERED_NEGATIVE = re.compile(r"(hard)?neg(ative)?s?(\d{1,9})")
WORDS_OF_A_JUDGEMENT = {
    *("score", "scores", "label", "labels", "gold", "grade", "rating", "judgment", "judgement", "quality", "y"),
    *(
        "similarity",
        "similar",
        "sim",
        "relatedness",
        "relevance",
        "relevant",
        "correct",
        "duplicate",
        "match",
        "class",
        "y",
    ),
}


def _names_a_judgement(column: str) -> bool:
    """A column called "target" does, and "target_lang" does not."""
    return fold(column) == "target" or not WORDS_OF_A_JUDGEMENT.isdisjoint(words_of(column))


@dataclass(frozen=True)
class Columns:
    """The columns to read, each by the names that it may go by. Those after the first `required` may be absent."""

    names: Sequence[Sequence[str]]
    required: int
    setting: str | None  # how a user names others
    other_names: Sequence[Sequence[str]] = ()  # for the first columns, where none of their `names` is there
    takes_negatives: bool = False  # any number of them, in numbered columns or in lists
    positive_up_to: int = 0  # with no more columns than this, every row is taken for a positive pair
    for_labelled: str = ""  # ends the refusal of pairs with labels, with another way to read them
    chosen: Sequence[str] = ()  # by the user, in place of the usual names

    def named(self, names: Sequence[str] | None) -> "Columns":
        if not names:
            return self
        most = self.required + MAX_NEGATIVES if self.takes_negatives else len(self.names)
        if not self.required <= len(names) <= most:
            counts = f"{self.required} to {most}" if most > self.required else str(most)
            raise InputError(f"{self.setting} names {len(names)} columns, and needs {counts}")
        return replace(self, chosen=[str(name) for name in names])

    @property
    def numbers(self) -> list[int]:
        """The places that the user chose, counted from 0; none if they gave names."""
        if all(re.fullmatch("[0-9]{1,6}", name) for name in self.chosen):
            return [int(name) for name in self.chosen]
        return []

    def has_a_usual_name(self, header: Sequence[str]) -> bool:
        usual = {fold(name) for names in (*self.names, *self.other_names) for name in names}
        usual |= {*SURE_NAMES, "label", "score"}
        return any(fold(cell) in usual for cell in header)

    def _hits(self, header: Sequence[str]) -> list[list[int]]:
        """For each column to read, the places that have one of its names."""
        folded = [fold(cell) for cell in header]

        def places_of(names: Sequence[str]) -> list[int]:
            wanted = set(map(fold, names))
            return [i for i, cell in enumerate(folded) if cell in wanted]

        if self.chosen:
            hits = [places_of([name]) for name in self.chosen]
            if self.numbers and not all(hits):
                return [[number] if number < len(header) else [] for number in self.numbers]
            return hits
        hits = [places_of(names) for names in self.names]
        for i, names in enumerate(self.other_names):
            hits[i] = hits[i] or places_of(names)
        if self.takes_negatives:
            numbered = [
                (int(found[3]), i) for i, cell in enumerate(folded) if (found := NUMBERED_NEGATIVE.fullmatch(cell))
            ]
            hits += [[i] for _, i in sorted(numbered)]
        return hits

    def are_in(self, header: Sequence[str]) -> bool:
        return all(self._hits(header)[: len(self.chosen) or self.required])

    def find(self, header: Sequence[str], where: str) -> list[int]:
        """Their places."""
        if not self.are_in(header):
            raise self.missing(where, ", ".join(header))
        hits = [places for places in self._hits(header) if places]
        if rivals := next((places for places in hits if len(places) > 1), None):
            listed = " and ".join(repr(header[i][:40]) for i in rivals[:5])
            raise InputError(f"{where}: both {listed} could be meant. Rename one{self._or_name}")
        found = [places[0] for places in hits]
        if len(found) > self.required + MAX_NEGATIVES:
            raise InputError(f"{where}: more than the limit of {MAX_NEGATIVES} negatives a row")
        return found

    def check_can_leave(self, unused: str, used: int, is_yes_or_no: bool, where: str) -> None:
        """Refuse a column that may judge the pairs, where every row would be taken for a positive one."""
        if used <= self.positive_up_to and not self.chosen and (is_yes_or_no or _names_a_judgement(unused)):
            confirm = f"confirm by naming the columns with {self.setting}" if self.setting else "then remove the column"
            raise InputError(
                f"{where}: the column {unused[:40]!r} suggests that not every row is a positive pair. "
                f"Keep only those that are, or {confirm}{self.for_labelled}"
            )

    def missing(self, where: str, seen: str) -> InputError:
        wanted = ", ".join(self.chosen or [names[0] for names in self.names[: self.required]])
        return InputError(
            f"{where}: no header names the columns {wanted} (found {seen[:80]!r}). Add one{self._or_name}"
        )

    @property
    def _or_name(self) -> str:
        return f", or give your columns' names, or their numbers from 0, with {self.setting}" if self.setting else ""
