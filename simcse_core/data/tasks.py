"""The standard evaluation sets: their files in SentEval's layout, their sizes, and who labelled them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StandardSet:
    title: str
    folder: str
    counts: dict[str, int]  # scored pairs in each file or subset
    credit: str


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


def title_of(name: str) -> str:
    return TASKS[name].title if name in TASKS else {SAMPLE_DEV: "Sample pairs", "avg": "Avg"}.get(name, name)


def with_average(tasks: list[str]) -> list[str]:
    """The tasks, and "avg" after them if they include all seven test sets."""
    return [*tasks, "avg"] if set(TEST_TASKS) <= set(tasks) else tasks
