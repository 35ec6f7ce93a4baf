"""The kinds of task, and the standard ones: their files in SentEval's layout, their sizes, and who labelled them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Kind:
    metric: str  # the main score, which selects checkpoints and judges claims
    key: str  # the metric's name in W&B
    items: str  # what an interval resamples
    beside: tuple[str, ...] = ()  # further scores


KINDS = {
    "similarity": Kind("Spearman", "spearman", "pairs"),
    "pairs": Kind("Average precision", "average_precision", "pairs", ("AUC", "accuracy")),
    "retrieval": Kind("nDCG@10", "ndcg_at_10", "queries", ("MRR@10", "recall@10")),
    "classification": Kind("Accuracy", "accuracy", "rows"),
}
LABEL = "label"  # among the `subsets` of a classification task, the column that has its classes


@dataclass(frozen=True)
class StandardSet:
    title: str
    folder: str
    counts: dict[str, int]  # scored pairs in each file or subset
    credit: str

    @property
    def subsets(self) -> dict[str, list[str]]:
        """The source of each pair of a set that has several files. A set of one file has no subsets here."""
        sources = [part.removeprefix("surprise.") for part, count in self.counts.items() for _ in range(count)]
        return {"source": sources} if len(self.counts) > 1 else {}


def _year(year: int, counts: dict[str, int]) -> StandardSet:
    return StandardSet(f"STS{year}", f"STS/STS{year}-en-test", counts, f"Agirre et al., SemEval 20{year}")


_STSB = "Cer et al. 2017; scores under CC BY-SA 4.0"
TASKS = {
    "sts12": _year(
        12, {"MSRpar": 750, "MSRvid": 750, "SMTeuroparl": 459, "surprise.OnWN": 750, "surprise.SMTnews": 399}
    ),
    "sts13": _year(13, {"FNWN": 189, "headlines": 750, "OnWN": 561}),
    "sts14": _year(
        14, {"deft-forum": 450, "deft-news": 300, "headlines": 750, "images": 750, "OnWN": 750, "tweet-news": 750}
    ),
    "sts15": _year(
        15, {"answers-forums": 375, "answers-students": 750, "belief": 375, "headlines": 750, "images": 750}
    ),
    "sts16": _year(
        16, {"answer-answer": 254, "headlines": 249, "plagiarism": 230, "postediting": 244, "question-question": 209}
    ),
    "stsb_dev": StandardSet("STS-B dev", "STS/STSBenchmark", {"sts-dev.csv": 1500}, _STSB),
    "stsb_test": StandardSet("STS-B test", "STS/STSBenchmark", {"sts-test.csv": 1379}, _STSB),
    "sickr": StandardSet("SICK-R", "SICK", {"SICK_test_annotated.txt": 4927}, "Marelli et al. 2014; CC BY-NC-SA 3.0"),
}
TEST_TASKS = [name for name in TASKS if name != "stsb_dev"]
SAMPLE_DEV = "sample_pairs"


@dataclass(frozen=True)
class TransferFile:
    name: str
    rows: int
    split: Literal["train", "dev", "test"] = "train"
    label: str | None = None  # the label of every row, in a file whose rows state none


@dataclass(frozen=True)
class TransferSet:
    title: str
    folder: str
    files: list[TransferFile]
    credit: str
    encoding: str | None = "latin-1"  # None is UTF-8


def _two_classes(title: str, ones: tuple[str, int], zeros: tuple[str, int], credit: str) -> TransferSet:
    return TransferSet(title, title, [TransferFile(*ones, label="1"), TransferFile(*zeros, label="0")], credit)


TRANSFER = {
    "mr": _two_classes("MR", ("rt-polarity.pos", 5331), ("rt-polarity.neg", 5331), "Pang and Lee 2005"),
    "cr": _two_classes("CR", ("custrev.pos", 2407), ("custrev.neg", 1368), "Hu and Liu 2004"),
    "subj": _two_classes("SUBJ", ("subj.objective", 5000), ("subj.subjective", 5000), "Pang and Lee 2004"),
    "mpqa": _two_classes("MPQA", ("mpqa.pos", 3312), ("mpqa.neg", 7294), "Wiebe et al. 2005"),
    "sst2": TransferSet(
        "SST-2",
        "SST/binary",
        [
            TransferFile("sentiment-train", 67_349),
            TransferFile("sentiment-dev", 872, "dev"),
            TransferFile("sentiment-test", 1821, "test"),
        ],
        "Socher et al. 2013",
        encoding=None,
    ),
    "trec": TransferSet(
        "TREC",
        "TREC",
        [TransferFile("train_5500.label", 5452), TransferFile("TREC_10.label", 500, "test")],
        "Voorhees and Tice 2000; Li and Roth 2002",
    ),
    "mrpc": TransferSet(
        "MRPC",
        "MRPC",
        [TransferFile("msr_paraphrase_train.txt", 4076), TransferFile("msr_paraphrase_test.txt", 1725, "test")],
        "Dolan and Brockett 2005",
        encoding=None,
    ),
}
TRANSFER_DEV_TASKS = [f"{name}_dev" for name in TRANSFER]  # the transfer tasks in SentEval's dev mode

STANDARD_TASKS = [*TASKS, *TRANSFER, *TRANSFER_DEV_TASKS]
STANDARD_TESTS = [*TEST_TASKS, *TRANSFER]  # these may never select a checkpoint
GROUPS = {"sts": TEST_TASKS, "transfer": list(TRANSFER), "transfer_dev": TRANSFER_DEV_TASKS}
AVERAGES = {"avg": GROUPS["sts"], "transfer_avg": GROUPS["transfer"], "transfer_dev_avg": GROUPS["transfer_dev"]}
AVERAGES_IN_WORDS = {
    "avg": "the 7 test sets",
    "transfer_avg": "the 7 transfer tasks",
    "transfer_dev_avg": "the 7 transfer tasks in dev mode",
}

_TITLES = {name: task.title for name, task in TASKS.items()}
_TITLES |= {name: task.title for name, task in TRANSFER.items()}
_TITLES |= {f"{name}_dev": f"{task.title} dev" for name, task in TRANSFER.items()}
_TITLES |= {SAMPLE_DEV: "Sample pairs", "avg": "Avg", "transfer_avg": "Transfer avg"}
_TITLES |= {"transfer_dev_avg": "Transfer dev avg"}


def title_of(name: str) -> str:
    return _TITLES.get(name, name)


def expand_groups(names: Iterable[str]) -> list[str]:
    """Replace each group, such as "sts", with its tasks, and drop repeats."""
    return list(dict.fromkeys(task for name in names for task in GROUPS.get(name, [name])))


def averages_of(tasks: Collection[str]) -> list[str]:
    """Return the averages whose tasks are all among `tasks`."""
    return [name for name, members in AVERAGES.items() if set(members) <= set(tasks)]


def with_average(tasks: list[str]) -> list[str]:
    """Insert the average of each complete group after that group's last task."""
    after = {max(AVERAGES[name], key=tasks.index): [name] for name in averages_of(tasks)}
    return [name for task in tasks for name in (task, *after.get(task, []))]
