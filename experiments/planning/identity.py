"""A cell's identity: all that decides its result, and nothing else. Its hash is the cell's id."""

from typing import Any

from experiments.config.keys import IDENTITY, values_with, without_later_defaults
from experiments.config.schema import Config
from experiments.records.hashing import digest, slug
from experiments.records.run import Identity
from simcse_core import shipped

RESULT_VERSION = 1  # raise when a change of code changes results

# The beginnings of the keys that only training reads.
SECTIONS_OF_TRAINING = ("train.", "eval.", "dropout.", "pairs.", "views.", "loss.", "model.lora.")
OF_TRAINING = (*SECTIONS_OF_TRAINING, "precision", "augmenter", "method", "data.train", "processes")


def identity_of(config: Config, fingerprints: dict[str, Any]) -> Identity:
    """`fingerprints` stand for what settings only name: the model's files, the data, and any plug-in's code."""
    values = without_later_defaults(values_with(IDENTITY, config)) | fingerprints | {"result_version": RESULT_VERSION}
    return {key: value for key, value in sorted(values.items()) if _is_read(key, config)}


def _is_read(key: str, config: Config) -> bool:
    """A setting that a cell never reads does not count, so its default can change without orphaning the cell."""
    if key.startswith(OF_TRAINING) and not config.is_trained:
        return False
    if key == "post.flow_steps":
        return config.post.kind == "flow"
    if key.startswith("post."):
        return config.post.kind != "none"
    if key == "loss.mlm_rate":
        return config.loss.mlm_weight > 0
    return True


def readable_name(config: Config) -> str:
    """For the run's folder, in front of its id."""
    if not config.is_trained:
        return slug(f"{config.scale}-untrained-{config.model.pooler}-{config.post.kind}-seed{config.seed}")
    rate = config.pairs.augmenter.get("rate", "")
    dropout = f"{'fixed' if config.dropout.shared_mask else 'p'}{config.dropout.p:g}"
    method = "" if config.has_implied_method else f"{config.method.name}-"
    return slug(f"{config.scale}-{method}{config.pairs.name}{rate}-{dropout}-seed{config.seed}")


def source_digest() -> str:
    """Of our own code. A run records it, so that a fault found later can be traced. It is no part of the identity."""
    return digest({file: (shipped.INSTALLED / file).read_text(encoding="utf-8") for file in shipped.source_files()})
