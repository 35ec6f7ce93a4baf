"""`simcse bench`: time our code beside other ways to do the same work.

`step_timing` times the training loops in `loops`, `study_timing` a whole study, `probe_timing` the probe, and
`page_timing` the page. "The peer" is sentence-transformers, which `peer` sets up to train as we do.
"""

from importlib.util import find_spec


def peer_is_installed() -> bool:
    return bool(find_spec("sentence_transformers") and find_spec("accelerate"))


POOLERS = {"cls": "cls", "mean": "mean", "last": "lasttoken"}  # ours that the peer has too, with its names for them
