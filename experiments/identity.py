"""A cell's identity: a hash of everything that decides its result, and of nothing else."""

import hashlib
import json
import re
from typing import Any

from experiments import CONF
from experiments.config import Config, flatten

RESULT_VERSION = 1  # raise when a change of code changes results
PACKAGES = ("augment", "experiments", "simcse_core")

# Sections whose every key counts. The others hold paths, logging and scheduling.
DECIDING = {"seed", "precision", "model", "pairs", "dropout", "loss", "post", "train", "eval"}
# Names and paths, which a fingerprint stands in for; the extra scores; and what is resolved into steps.
LEFT_OUT = {"model.name", "model.revision", "model.masked_lm", "pairs.name", "eval.tasks"}
LEFT_OUT |= {"train.epochs", "train.warmup_share"}
# A key added after the first release, with its original default. At that value it stays out, so old hashes hold.
LATER_KEYS: dict[str, Any] = {}


def identity(config: Config, fingerprints: dict[str, Any]) -> dict[str, Any]:
    settings = flatten(config.model_dump(mode="json", include=DECIDING, exclude={"pairs"}))
    pairs = config.pairs.model_dump(mode="json", include=set(type(config.pairs).model_fields))
    settings |= flatten(pairs, "pairs.") | fingerprints | {"result_version": RESULT_VERSION}
    idle, original = _idle(config), LATER_KEYS.items()
    return {
        key: value
        for key, value in sorted(settings.items())
        if key not in LEFT_OUT and not key.startswith(idle) and (key, value) not in original
    }


def _idle(config: Config) -> tuple[str, ...]:
    """The beginnings of the keys that this config never reads. Their defaults can change without orphaning its runs."""
    idle = ["post.flow_steps"] * (config.post.kind != "flow") + ["post."] * (config.post.kind == "none")
    idle += ["loss.mlm_rate"] * (not config.loss.mlm_weight)
    if config.loss.objective == "none":
        idle += ["train.", "eval.", "dropout.", "pairs.", "loss.", "augmenter", "data.train", "precision", "processes"]
    return tuple(idle)


def digest(content: Any) -> str:
    """Twelve hex digits. 1 and 1.0 are the same setting."""
    canonical = json.loads(json.dumps(content), parse_float=lambda text: _number(float(text)))
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()[:12]


def _number(value: float) -> float:
    return int(value) if value.is_integer() else value


def source_digest() -> str:
    """Of our own code. A run records it, so that a fault found later can be traced. It is no part of the identity."""
    files = (path for name in PACKAGES for path in (CONF.parent / name).rglob("*.py"))
    return digest({path.relative_to(CONF.parent).as_posix(): path.read_text(encoding="utf-8") for path in files})


def slug(text: str) -> str:
    """Text made safe for a file name."""
    return re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-.")[:80] or "unnamed"


def readable_name(config: Config) -> str:
    rate = config.pairs.augmenter.get("rate", "")
    if config.loss.objective == "none":
        return slug(f"{config.scale}-untrained-{config.model.pooler}-{config.post.kind}-seed{config.seed}")
    dropout = f"{'fixed' if config.dropout.shared_mask else 'p'}{config.dropout.p:g}"
    return slug(f"{config.scale}-{config.pairs.name}{rate}-{dropout}-seed{config.seed}")
