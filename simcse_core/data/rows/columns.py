"""Find the wanted columns in a header. The table at the end has the names that are recognised without being given."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from simcse_core.data.rows.cells import match_key
from simcse_core.errors import InputError

MAX_NEGATIVES = 100
NUMBERED_NEGATIVE = re.compile(r"(hard)?neg(ative)?s?(\d{1,9})")


@dataclass(frozen=True)
class Columns:
    """The columns to read. Those after the first `required` may be absent."""

    # For each column, its usual names. Case and punctuation are ignored. Names after a bar are fallbacks.
    names: Sequence[str]
    required: int
    setting: str | None = None  # the setting with which a user names other columns, for messages
    takes_negatives: bool = False  # any number of hard negatives, in numbered columns or in lists
    positive_up_to: int = 0  # if no more columns than this are read, every row is taken for a positive pair
    chosen: Sequence[str] = ()  # the user's names or numbers, which replace the usual names
    extra: str | None = None  # the name or number of one more column, to read after all the others

    def named(self, names: Sequence[str] | None) -> "Columns":
        """Return these columns under the user's names, if any were given."""
        most = self.required + MAX_NEGATIVES if self.takes_negatives else len(self.names)
        if names and not self.required <= len(names) <= most:
            counts = f"{self.required} to {most}" if most > self.required else str(most)
            raise InputError(f"{self.setting} names {len(names)} columns, and needs {counts}")
        return replace(self, chosen=tuple(map(str, names or ())))

    @property
    def numbers(self) -> list[int]:
        """The column numbers that the user chose, counted from 0. Empty if they gave names."""
        return list(map(int, self.chosen)) if all(re.fullmatch("[0-9]{1,6}", name) for name in self.chosen) else []

    def has_a_usual_name(self, header: Sequence[str]) -> bool:
        return bool(_indexes_of(" ".join([*self.names, "split splits partition label score"]).split(), header))

    def _candidates(self, header: Sequence[str]) -> list[list[int]]:
        """For each column to read, return the indexes of the header cells that have one of its names."""
        if self.chosen:
            found = [_indexes_of([name], header) for name in self.chosen]
            return found if all(found) or not self.numbers else [[i] if i < len(header) else [] for i in self.numbers]
        found = []
        for names in self.names:
            by_preference = (_indexes_of(group.split(), header) for group in names.split("|"))
            found.append(next(filter(None, by_preference), []))
        if self.takes_negatives:
            matches = ((NUMBERED_NEGATIVE.fullmatch(match_key(cell)), i) for i, cell in enumerate(header))
            found += [[i] for _, i in sorted((int(match[3]), i) for match, i in matches if match)]
        return found

    def are_in(self, header: Sequence[str]) -> bool:
        return all(self._candidates(header)[: len(self.chosen) or self.required])

    def find(self, header: Sequence[str], location: str) -> list[int]:
        """Return the indexes of the columns in the header. `location` is the header's file and line."""
        if not self.are_in(header):
            raise self.missing_error(location, ", ".join(header))
        found = list(filter(None, self._candidates(header)))
        if ambiguous := next((indexes for indexes in found if len(indexes) > 1), None):
            names = " and ".join(repr(header[i][:40]) for i in ambiguous[:5])
            raise InputError(f"{location}: both {names} could be meant. Rename one{self.naming_hint}")
        if len(found) > self.required + MAX_NEGATIVES:
            raise InputError(f"{location}: more than the limit of {MAX_NEGATIVES} negatives a row")
        return [indexes[0] for indexes in found]

    def find_extra(self, header: Sequence[str], location: str) -> list[int]:
        """Return the index of the `extra` column, or nothing if none is wanted."""
        if self.extra is None:
            return []
        wanted = Columns([""], 1).named([self.extra])
        if not wanted.are_in(header):
            raise InputError(f"{location}: there is no column {self.extra!r}, only {', '.join(header)[:200]!r}")
        return wanted.find(header, location)

    def missing_error(self, location: str, seen: str) -> InputError:
        wanted = ", ".join(self.chosen or [names.split()[0] for names in self.names[: self.required]])
        return InputError(
            f"{location}: no header names the columns {wanted} (found {repr(seen)[:140]}). Add one{self.naming_hint}"
        )

    @property
    def naming_hint(self) -> str:
        return f", or give your columns' names, or their numbers from 0, with {self.setting}" if self.setting else ""


def _indexes_of(names: Sequence[str], header: Sequence[str]) -> list[int]:
    keys = set(map(match_key, names))
    return [i for i, cell in enumerate(header) if match_key(cell) in keys]


_DATA_KEY, _TASK_KEY = "data.columns=[...]", "`columns: [...]` in the task's file"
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

SENTENCES = Columns([f"text sentence sentences sent0 anchor | {_ANCHOR} query question | #1_String"], 1, _DATA_KEY)
PAIRS = Columns(_PAIR, 2, _DATA_KEY, takes_negatives=True, positive_up_to=2 + MAX_NEGATIVES)
NLI = Columns(["premise sentence1", "hypothesis sentence2 | hypo", "label gold_label"], 3)
QQP = Columns([*_PAIR[:2], "is_duplicate label | quality labels"], 2, positive_up_to=2)
SCORED = Columns([f"{_FIRST}|{_ALSO_FIRST}", f"{_SECOND}|{_ALSO_SECOND}", f"{_SCORE}|{_MATCH}"], 3, _TASK_KEY)
LABELLED_PAIRS = Columns([f"{_FIRST} {_ALSO_FIRST}", f"{_SECOND} {_ALSO_SECOND}", _MATCH], 3, _TASK_KEY)
LABELLED_TEXTS = Columns([_TEXT, _CLASS], 2, _TASK_KEY)
JUDGED_PAIRS = Columns(_JUDGED, 2, _TASK_KEY, positive_up_to=2)
BEIR_TEXTS = Columns(["_id", "text", "title"], 2)
BEIR_JUDGEMENTS = Columns(["query-id qid", "corpus-id doc-id", "score relevance"], 3)
