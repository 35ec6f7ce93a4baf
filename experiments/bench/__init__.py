"""`simcse bench`: time our code beside other ways to do the same work.

"The peer" is sentence-transformers, which `peer` sets up to train as we do. `step_timing` times the training `loops`,
`calls` the use of a trained model, `command_timing` whole commands, `probe_timing` the probe, and `page_timing` the
page. `suite` gathers many such timings in one table.
"""

from importlib.util import find_spec

POOLERS = {"cls": "cls", "mean": "mean", "last": "lasttoken"}  # ours that the peer has too, with its names for them

Columns = list[list[str]]  # one batch: its anchors, its positives, and any hard negatives


def peer_is_installed() -> bool:
    return bool(find_spec("sentence_transformers") and find_spec("accelerate"))
