"""A finished cell is trained again for a score or a model that it did not keep. Check that it is the same run."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydra.core.utils import env_override

from experiments.analysis.scores import score_text
from experiments.records.run import Hardware, Result
from experiments.running.global_state import torch_threads
from simcse_core.device import matmul

log = logging.getLogger(__name__)

TOLERANCE = 0.05  # of the dev score, x 100; on one CPU a repeat is exact


class RepeatError(RuntimeError):
    """The second run cannot stand for the first."""


@contextmanager
def as_it_was_first_trained(hardware: Hardware) -> Iterator[None]:
    """Use the first run's threads and matrix library. They change the rounding, which can grow over a run."""
    has_the_cores = hardware.device == "cpu" and (hardware.threads or 0) <= (os.cpu_count() or 1)
    library = {matmul.VARIABLE: hardware.matmul or matmul.DEFAULT}
    with torch_threads(hardware.threads if has_the_cores else None), env_override(library):
        yield


def is_the_same_run(stored: Result, repeated: Result) -> bool:
    """Two runs on a GPU can come close by chance, so there only equal numbers count."""
    old, new = stored.best.dev, repeated.best.dev
    if not _are_both_from_a_cpu(stored, repeated):
        return stored.best == repeated.best
    if old is None or new is None:
        return old == new  # both collapsed
    return abs(old - new) <= TOLERANCE


def check(label: str, stored: Result, repeated: Result, folder: Path) -> None:
    """Raise `RepeatError` if a CPU did not repeat the run. A GPU's run may differ as another seed would."""
    if is_the_same_run(stored, repeated):
        return
    old, new = score_text(stored.best.dev), score_text(repeated.best.dev)
    differs = f"Trained again, it scores {new} and not the stored {old}"
    if _are_both_from_a_cpu(stored, repeated) or stored.best.collapsed != repeated.best.collapsed:
        raise RepeatError(
            f"{differs}, as other hardware may. The stored run stands, and the new one is in {folder}. "
            "Use another output_dir for a table"
        )
    log.warning(f"{label}: {differs}, since a GPU does not repeat a run. What it lacked is taken from the new run")


def _are_both_from_a_cpu(stored: Result, repeated: Result) -> bool:
    return stored.hardware.device == repeated.hardware.device == "cpu"
