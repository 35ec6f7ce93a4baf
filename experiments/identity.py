"""A cell's identity: all that decides its result, and nothing else. Its hash is the cell's id."""

from pathlib import Path
from typing import Any

from experiments.config.keys import IDENTITY, as_hashed, role_of
from experiments.config.schema import Config
from experiments.records.hashing import digest, slug
from experiments.records.run import Identity, has_users_code
from simcse_core import shipped

RESULT_VERSION = 1  # raise when a change of code changes results

# The beginnings of the keys that only training reads.
_TRAINING_SECTIONS = ("train.", "eval.", "dropout.", "pairs.", "views.", "loss.", "model.lora.")
TRAINING_KEYS = (*_TRAINING_SECTIONS, "precision", "augmenter", "method", "data.train", "processes")

AUGMENTERS, METHODS = "augment/", "simcse_core/methods/"
FILES_OF_EVERY_METHOD = tuple(f"{METHODS}{name}.py" for name in ("__init__", "base", "losses"))


def identity_of(config: Config, fingerprints: dict[str, Any]) -> Identity:
    """Join the settings that count to the `fingerprints` of what they name: the model, the data and any plug-in."""
    settings = {key: value for key, value in as_hashed(config.flat()).items() if IDENTITY in role_of(key)}
    values = settings | fingerprints | {"result_version": RESULT_VERSION}
    return {key: value for key, value in sorted(values.items()) if _is_read(key, config)}


def _is_read(key: str, config: Config) -> bool:
    """A setting that a cell never reads does not count, so its default can change without orphaning the cell."""
    if key.startswith(TRAINING_KEYS) and not config.is_trained:
        return False
    if key == "post.flow_steps":
        return config.post.kind == "flow"
    if key.startswith("post."):
        return config.post.kind != "none"
    if key == "loss.mlm_rate":
        return config.loss.mlm_weight > 0
    return True


def is_of_a_plug_in(file: str) -> bool:
    """Whether this file of ours is read only by the cells of one method, or by those with an augmenter."""
    return file.startswith((AUGMENTERS, METHODS)) and file not in FILES_OF_EVERY_METHOD


def edits_that_count(identity: Identity, method_file: Path | None) -> dict[str, str]:
    """Return the digest of each edited file of ours that the cell can reach. Editing one method retrains no other."""

    def is_reached(file: str) -> bool:
        if not is_of_a_plug_in(file) or has_users_code(identity):  # a user's code may import any file of ours
            return True
        if file.startswith(AUGMENTERS):
            return bool(identity.get("augmenter"))
        return shipped.INSTALLED / file == method_file

    edits = {file: digest for file, digest in shipped.edited().items() if is_reached(file)}
    added = {file: digest for file, digest in shipped.added().items() if is_reached(file)}
    return edits | added if edits else {}  # an added file counts only if an edited one could import it


def readable_name(config: Config) -> str:
    """Name the run's folder. The cell's id follows this name."""
    if not config.is_trained:
        return slug(f"{config.scale}-untrained-{config.model.pooler}-{config.post.kind}-seed{config.seed}")
    rate = config.pairs.augmenter.get("rate", "")
    dropout = f"{'fixed' if config.dropout.shared_mask else 'p'}{config.dropout.p:g}"
    method = "" if config.has_default_method else f"{config.method.name}-"
    return slug(f"{config.scale}-{method}{config.pairs.name}{rate}-{dropout}-seed{config.seed}")


def source_digest() -> str:
    """Hash all our code. A run records this, so that a fault found later can be traced. It is not in the identity."""
    return digest({file: (shipped.INSTALLED / file).read_text(encoding="utf-8") for file in shipped.source_files()})
