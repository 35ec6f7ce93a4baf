"""The appendix's tables of what the studies used: models, machines, packages and data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from experiments.analysis.costs import Machine, Spent
from experiments.analysis.sentences import span
from experiments.analysis.studies import StudyResults
from experiments.records.data import TaskFacts
from experiments.records.run import Result
from experiments.records.study import ArmRecord
from experiments.report.table import Table
from simcse_core.data import hub
from simcse_core.data.task_catalog import title_of
from simcse_core.errors import DamagedError

NOT_RECORDED = "not recorded"
OWN_DATA = "Supplied by us; source and licence not recorded"
WIKIPEDIA = "English Wikipedia's contributors; sampled by Gao, Yao and Chen 2021"
SNLI_AND_MNLI = "Bowman et al. 2015; Williams et al. 2018"
# By the names that a run records for the training data that we fetch or ship.
TRAINING_CREDITS = {
    hub.PAPER_FILES["corpus"]: WIKIPEDIA,
    f"{hub.HEAD}.txt": WIKIPEDIA,
    hub.PAPER_FILES["triplets"]: f"{SNLI_AND_MNLI}; arranged by Gao, Yao and Chen 2021",
    hub.SNLI_AND_MNLI: SNLI_AND_MNLI,
    "SNLI dev+test": "Bowman et al. 2015",
    **dict.fromkeys([hub.QQP, "quora-dev.csv"], "Quora; Iyer, Dandekar and Csernai 2017"),
    **dict.fromkeys([hub.FLICKR30K, "Flickr30k"], "Young et al. 2014"),
    "sample": "Model-written and model-labelled; a demonstration",
}


def model_table(studies: Sequence[StudyResults]) -> Table:
    by_model: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for arm in (arm for study in studies for arm in study.variants if arm.results):
        by_model[arm.record.settings["model.name"], arm.record.settings["model.revision"] or "-"] += arm.results
    rows = []
    for (name, revision), results in by_model.items():
        counts = [result.parameters for result in results if result.parameters]
        trained = [count.trained for count in counts if count.trained] or [0]
        sizes = [span([count.encoder for count in counts]), span(trained)] if counts else [NOT_RECORDED] * 2
        rows.append([name, revision[:12], *sizes])
    note = (
        "The models. Parameters: of the encoder, with any head or adapter. Trained: all that the optimiser updated, "
        "with any second encoder. A model that only makes text or teaches is not counted."
    )
    if any(result.parameters is None for results in by_model.values() for result in results):
        note += " Runs from an earlier release recorded no count."
    return Table(["Model", "Revision", "Parameters", "Trained"], rows, text_columns=4, notes=[note])


def device_seconds(results: Iterable[Result]) -> float:
    return sum(result.seconds * Machine.of(result).processes for result in results)


def hours_text(seconds: float) -> str:
    hours = seconds / 3600
    return f"{hours:,.1f}" if hours >= 1 else f"{hours:.2g}" if hours >= 0.001 else "under 0.001"


def machine_table(spent: Spent) -> Table:
    rows = []
    for machine, results in sorted(spent.finished.items(), key=lambda entry: -len(entry[1])):
        hosts = (result.hardware.cpu for result in results if result.hardware.device != "cpu")
        about = dict.fromkeys([*hosts, *filter(None, (result.hardware.system for result in results))])
        rows.append([", ".join([str(machine), *about]), f"{len(results):,}", hours_text(device_seconds(results))])
    note = (
        "The hardware. Hours are those of each finished run, with its loading and scoring, times its processes. "
        "Runs that shared a machine each count in full. A resumed run counts on the machine that finished it, "
        "without any steps that were lost."
    )
    return Table(["Machine", "Runs", "Hours"], rows, notes=[note])


def package_table(results: Sequence[Result]) -> Table:
    versions: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        for package, version in (result.versions | (result.manifest.packages if result.manifest else {})).items():
            versions[package][version] += 1

    def listed(runs: Counter[str]) -> str:
        return ", ".join(one if n == len(results) else f"{one} ({n:,})" for one, n in runs.most_common())

    note = "The packages that were installed. Where not every run recorded a version, its runs are counted beside it."
    rows = [[package, listed(runs)] for package, runs in versions.items()]
    return Table(["Package", "Version"], rows, text_columns=2, notes=[note])


def data_table(studies: Sequence[StudyResults]) -> Table:
    rows: dict[tuple[str, str], list[str]] = {}  # by use and content
    for study, arm in ((one, arm.record) for one in studies for arm in one.variants if arm.results):
        train, fitted = arm.data.train, arm.data.post
        if arm.steps:
            rows["training", train.hash] = [train.name, f"{train.rows:,} rows", _credit_of_training(arm)]
        if fitted:
            credit = TRAINING_CREDITS.get(fitted.name, "Source and licence not recorded")
            rows["whitening or flow", fitted.hash] = [fitted.name, f"{fitted.rows:,} texts", credit]
        for use, task in (("dev", arm.data.dev), *(("test", task) for task in arm.data.tests.values())):
            size = f"{task.rows:,} {task.scored_by.items}"
            rows[use, task.hash] = [title_of(task.name), size, _credit_of_task(study, task)]
    uses = ["training", "whitening or flow", "dev", "test"]
    in_order = sorted(rows.items(), key=lambda entry: uses.index(entry[0][0]))
    cells = [[name, use, size, content[:8], credit] for (use, content), (name, size, credit) in in_order]
    note = "The data. A hash identifies the content that was read. A licence is given only where it is recorded."
    return Table(["Data", "Use", "Size", "Hash", "Credit and licence"], cells, text_columns=5, notes=[note])


def _credit_of_training(arm: ArmRecord) -> str:
    train = arm.data.train
    is_own = arm.has_own_corpus and not hub.is_a_file_of_the_paper(train.name, train.rows)
    return OWN_DATA if is_own else TRAINING_CREDITS.get(train.origin, OWN_DATA)


def _credit_of_task(study: StudyResults, task: TaskFacts) -> str:
    try:
        return study.archive.gold(task).credit or OWN_DATA
    except DamagedError:
        return "Not known, since its stored gold scores are damaged or missing"
