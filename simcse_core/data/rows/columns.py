"""The layouts that are read without being told, as one table, and how their columns are found in a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from simcse_core.data.rows.text import match_key
from simcse_core.errors import InputError

MAX_NEGATIVES = 100
NUMBERED_NEGATIVE = re.compile(r"(hard)?neg(ative)?s?(\d{1,9})")


@dataclass(frozen=True)
class Columns:
    """The columns to read. Those after the first `required` may be absent."""

    # For each column, its names. Case and punctuation do not count, and those after a bar are tried only if needed.
    names: Sequence[str]
    required: int
    setting: str | None = None  # how a user names others
    takes_negatives: bool = False  # any number of them, in numbered columns or in lists
    positive_up_to: int = 0  # with no more columns than this, every row is taken for a positive pair
    chosen: Sequence[str] = ()  # by the user, in place of the usual names

    def named(self, names: Sequence[str] | None) -> "Columns":
        most = self.required + MAX_NEGATIVES if self.takes_negatives else len(self.names)
        if names and not self.required <= len(names) <= most:
            counts = f"{self.required} to {most}" if most > self.required else str(most)
            raise InputError(f"{self.setting} names {len(names)} columns, and needs {counts}")
        return replace(self, chosen=tuple(map(str, names or ())))

    @property
    def numbers(self) -> list[int]:
        """The places that the user chose, counted from 0; none if they gave names."""
        return list(map(int, self.chosen)) if all(re.fullmatch("[0-9]{1,6}", name) for name in self.chosen) else []

    def has_a_usual_name(self, header: Sequence[str]) -> bool:
        return any(places_of(" ".join([*self.names, "split splits partition label score"]).split(), header))

    def _hits(self, header: Sequence[str]) -> list[list[int]]:
        """For each column to read, the places that have one of its names."""
        if self.chosen:
            hits = [places_of([name], header)[0] for name in self.chosen]
            return hits if all(hits) or not self.numbers else [[i] if i < len(header) else [] for i in self.numbers]
        hits = []
        for names in self.names:
            tiers = ([i for own in places_of(tier.split(), header) for i in own] for tier in names.split("|"))
            hits.append(sorted(set(next(filter(None, tiers), []))))
        if self.takes_negatives:
            numbered = ((NUMBERED_NEGATIVE.fullmatch(match_key(cell)), i) for i, cell in enumerate(header))
            hits += [[i] for _, i in sorted((int(found[3]), i) for found, i in numbered if found)]
        return hits

    def are_in(self, header: Sequence[str]) -> bool:
        return all(self._hits(header)[: len(self.chosen) or self.required])

    def find(self, header: Sequence[str], at: str) -> list[int]:
        """Return the places of the columns in the header. `at` is its file and line."""
        if not self.are_in(header):
            raise self.missing(at, ", ".join(header))
        hits = [places for places in self._hits(header) if places]
        if rivals := next((places for places in hits if len(places) > 1), None):
            listed = " and ".join(repr(header[i][:40]) for i in rivals[:5])
            raise InputError(f"{at}: both {listed} could be meant. Rename one{self.or_name}")
        if len(hits) > self.required + MAX_NEGATIVES:
            raise InputError(f"{at}: more than the limit of {MAX_NEGATIVES} negatives a row")
        return [places[0] for places in hits]

    def missing(self, at: str, seen: str) -> InputError:
        wanted = ", ".join(self.chosen or [names.split()[0] for names in self.names[: self.required]])
        return InputError(
            f"{at}: no header names the columns {wanted} (found {repr(seen)[:140]}). Add one{self.or_name}"
        )

    @property
    def or_name(self) -> str:
        return f", or give your columns' names, or their numbers from 0, with {self.setting}" if self.setting else ""


def places_of(names: Sequence[str], header: Sequence[str]) -> list[list[int]]:
    """Return the places that each name has in the header, whatever its case and punctuation."""
    folded = [match_key(cell) for cell in header]
    return [[i for i, cell in enumerate(folded) if cell == name] for name in map(match_key, names)]


TRAINING_KEYS, OF_A_TASK = "data.columns=[...]", "`columns: [...]` in the task's file"
# "#1_String" and "quality" are MRPC's, "hypo" is XNLI's, "labels" is MTEB's, "pos" is FlagEmbedding's,
# "positive_passages" is Tevatron's, and "positive_ctxs" is DPR's.
_ANCHOR = "sent0 anchor premise sentence1 sentence_a text1 question1 caption1"
_POSITIVE = "sent1 positive entailment sentence2 sentence_b text2 question2 caption2"
_FIRST = "sentence1 sentence_a sent1 s1 text1 text_a question1"
_SECOND = "sentence2 sentence_b sent2 s2 text2 text_b question2"
_ALSO_FIRST, _ALSO_SECOND = "#1_String premise anchor query", "#2_String hypothesis document"
_MATCH = "label is_duplicate duplicate match quality gold score | labels"
_SCORE = "score similarity similarity_score relatedness_score gold label"
_NEGATIVE = "hard_neg hard_negative negative contradiction | neg negs negatives hard_negs hard_negatives"
_PAIR = [
    f"{_ANCHOR} | query question | #1_String",
    f"{_POSITIVE} | pos positives answer passage document | #2_String positive_passages positive_ctxs",
    f"{_NEGATIVE} | negative_passages hard_negative_ctxs",
]
_JUDGED = [
    "query question anchor sent0 sentence1 question1 text1",
    "document doc passage positive answer context sent1 sentence2 question2 text2",
    "relevance relevant grade score label is_duplicate",
]
_TEXT, _CLASS = "text sentence review question utterance | sentences", "label class category intent target | labels"

SENTENCES = Columns([f"text sentence sentences sent0 anchor | {_ANCHOR} query question | #1_String"], 1, TRAINING_KEYS)
PAIRS = Columns(_PAIR, 2, TRAINING_KEYS, takes_negatives=True, positive_up_to=2 + MAX_NEGATIVES)
NLI = Columns(["premise sentence1", "hypothesis sentence2 | hypo", "label gold_label"], 3)
QQP = Columns([*_PAIR[:2], "is_duplicate label | quality labels"], 2, positive_up_to=2)
SCORED = Columns([f"{_FIRST}|{_ALSO_FIRST}", f"{_SECOND}|{_ALSO_SECOND}", f"{_SCORE}|{_MATCH}"], 3, OF_A_TASK)
LABELLED_PAIRS = Columns([f"{_FIRST} {_ALSO_FIRST}", f"{_SECOND} {_ALSO_SECOND}", _MATCH], 3, OF_A_TASK)
LABELLED_TEXTS = Columns([_TEXT, _CLASS], 2, OF_A_TASK)
JUDGED_PAIRS = Columns(_JUDGED, 2, OF_A_TASK, positive_up_to=2)
BEIR_TEXTS = Columns(["_id", "text", "title"], 2)
BEIR_JUDGEMENTS = Columns(["query-id qid", "corpus-id doc-id", "score relevance"], 3)
