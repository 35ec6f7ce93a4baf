"""Independent random streams from one seed.

A stream is a pure function of the seed, its purpose and a position such as the step. So two arms at one seed share
their sentence order and head whatever else they draw, and a resumed run has no generator state to restore.
"""

import hashlib
import math
from collections.abc import Iterator

import numpy as np


def stream_seed(seed: int, purpose: str, *position: int) -> int:
    key = "/".join(map(str, (seed, purpose, *position)))
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) >> 1  # 63 bits, which torch and NumPy take


def steps_per_epoch(rows: int, batch_size: int) -> int:
    return math.ceil(rows / batch_size)


def batch_order(rows: int, batch_size: int, seed: int, done: int = 0) -> Iterator[list[int]]:
    """The rows of each batch after the first `done`, without end. An epoch's last batch may be short."""
    epoch, batch = divmod(done, steps_per_epoch(rows, batch_size))
    while True:
        order = np.random.default_rng(stream_seed(seed, "order", epoch)).permutation(rows)
        for start in range(batch * batch_size, rows, batch_size):
            yield order[start : start + batch_size].tolist()
        epoch, batch = epoch + 1, 0
