"""Make a cell from a config and its inputs: resolve the settings, and hash them into an id."""

from dataclasses import dataclass
from typing import Any

from experiments.config.schema import Config
from experiments.identity import edits_that_count, identity_of, readable_name
from experiments.inputs.loader import Inputs
from experiments.inputs.pinning import pin_parts_elsewhere
from experiments.planning.resolve import resolve
from experiments.records.data import DataFacts
from experiments.records.hashing import digest
from experiments.records.run import Identity
from simcse_core.errors import InputError
from simcse_core.settings import Pooler
from simcse_core.training import gradient


@dataclass(frozen=True)
class Cell:
    """One arm at one seed."""

    id: str  # the same as `key`, unless `StoredRuns.settle` finds otherwise
    key: str  # the hash of the job alone, which a worker can check without the store
    name: str
    config: Config  # with `auto` and null resolved
    identity: Identity
    data: DataFacts
    share_cut: float | None  # of its training texts, by train.max_length
    model_is_from_library: bool  # whether sentence-transformers saved its model
    shared_poolers: tuple[Pooler, ...] = ()  # those of the untrained cells with which it shares its embeddings, if any

    @property
    def steps(self) -> int:
        return self.config.train.max_steps or 0

    @property
    def tasks(self) -> list[str]:
        """The sets to score on the selected checkpoint, besides the one that selects it."""
        return list(self.data.tests)


def make_cell(config: Config, inputs: Inputs) -> Cell:
    model, data = inputs.model, inputs.data_facts
    if config.post.kind == "whitening" and data.post and data.post.rows <= model.width:
        raise InputError(f"Whitening {model.width} dimensions needs more than {data.post.rows} sentences")
    resolved = resolve(config, inputs)
    if inputs.method and inputs.method.needs_hard_negatives and not resolved.pairs.hard_negatives:
        raise InputError(f"method={config.method.name} needs hard negatives: use pairs=supervised, with triplets")
    identity = identity_of(resolved, _fingerprints(config, inputs))
    if edits := edits_that_count(identity, inputs.method.defined_in if inputs.method else None):
        identity["edits"] = edits
    key = digest(identity)
    return Cell(key, key, readable_name(resolved), resolved, identity, data, inputs.share_cut, model.is_from_library)


def _fingerprints(config: Config, inputs: Inputs) -> dict[str, Any]:
    """Hash by content the things that the settings only name."""
    model, data = inputs.model, inputs.data_facts
    fingerprints = {
        "model": model.pinned.fingerprint,
        "model.own_head": model.own_head,
        "augmenter": inputs.plug_in_identities.get("augmenter"),
        "data.train": data.train.hash,
        "data.dev": data.dev.hash,
        "processes": gradient.world()[1],
    }
    if inputs.method and not config.has_default_method:
        fingerprints["method"] = inputs.plug_in_identities["method"]
    if model.has_parts_elsewhere:
        fingerprints["model.parts"] = pin_parts_elsewhere(config.model.name, model.pinned.revision)
    if data.post:
        fingerprints["data.post"] = data.post.hash
    return fingerprints
