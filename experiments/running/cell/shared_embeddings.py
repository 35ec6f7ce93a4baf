"""Untrained cells of one model, with flow and whitening among them, embed each set of texts once between them.

One pass gives the vectors of all their poolers. These wait in `output_dir`, where other workers find them too, until
the command has finished.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from experiments.planning.cells import Cell
from experiments.planning.jobs import Job
from experiments.records.hashing import digest
from experiments.records.store import Store
from simcse_core.errors import DamagedError
from simcse_core.files import atomic_write, checked_zip_members
from simcse_core.model.encoder import Encoder
from simcse_core.settings import Pooler


def with_shared_poolers(jobs: Sequence[Job]) -> list[Job]:
    """Give each cell that shares a model with others the list of poolers that they use between them."""
    groups: dict[str, list[Cell]] = defaultdict(list)
    for job in jobs:
        if not job.cell.config.is_trained and job.cell.config.model.pooler != "own":
            groups[_backbone_of(job.cell)].append(job.cell)
    shared: dict[str, tuple[Pooler, ...]] = {}
    for cells in groups.values():
        if len(cells) > 1:
            poolers = tuple(sorted({pooler for cell in cells for pooler in _poolers_of(cell)}))
            shared |= dict.fromkeys((cell.id for cell in cells), poolers)
    return [replace(job, cell=replace(job.cell, shared_poolers=shared.get(job.cell.id, ()))) for job in jobs]


def _backbone_of(cell: Cell) -> str:
    """Hash all that decides the token states of a text."""
    model, identity = cell.config.model, cell.identity
    code = [identity["result_version"], identity.get("edits")]
    return digest([identity["model"], code, model.template, model.fast, model.trust_remote_code])


def _poolers_of(cell: Cell) -> list[Pooler]:
    model, post = cell.config.model, cell.config.post
    assert model.pooler != "auto"
    return [model.pooler, post.pooler] if post.kind != "none" and post.pooler else [model.pooler]


def embed(encoder: Encoder, cell: Cell, texts: Sequence[str]) -> np.ndarray:
    """Return what `encoder.encode(texts)` would, up to rounding."""
    store, key = Store(cell.config.output_dir), digest([_backbone_of(cell), list(texts)])
    with store.lock(f"embeddings-{key}"):
        try:
            checked_zip_members(path := _path(store, key, encoder.pooler))
            with np.load(path) as stored:
                pooled = stored["pooled"]
        except (DamagedError, OSError, KeyError):  # it is not there yet, or is not whole
            by_each = encoder.encode_by_each(texts, cell.shared_poolers)
            for i, pooler in enumerate(cell.shared_poolers):
                with atomic_write(_path(store, key, pooler)) as file:
                    np.savez(file, pooled=by_each[:, i])
            pooled = by_each[:, cell.shared_poolers.index(encoder.pooler)].copy()
    return encoder.finish(pooled)


def _path(store: Store, key: str, pooler: Pooler) -> Path:
    return store.embeddings / f"{key}-{pooler}.npz"


def discard(store: Store) -> None:
    """Remove the shared embeddings. Another command that still needs them makes them again."""
    for path in store.embeddings.glob("*.npz"):
        path.unlink(missing_ok=True)
    with suppress(OSError):
        store.embeddings.rmdir()
