"""What a check finds, and all the findings as a block for a bug report."""

import platform
from collections.abc import Callable, Mapping
from importlib.metadata import PackageNotFoundError, version
from typing import Literal, NamedTuple

from experiments.identity import source_digest
from experiments.records.private import made_public, without_names
from simcse_core.errors import InputError, first_line

PACKAGES = ["simcse-ablations", "torch", "transformers", "huggingface-hub", "datasets", "numpy", "hydra-core", "wandb"]
PACKAGES += ["submitit"]


class Finding(NamedTuple):
    state: Literal["ok", "warning", "failed", "skipped"]
    text: str  # of a warning or a failure, it says what to do


def attempt(check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except InputError as error:
        return Finding("failed", str(error))
    except Exception as error:
        return Finding("failed", f"{first_line(error)}. Please report this, with the block below")


def bug_report(command: str, findings: Mapping[str, Finding]) -> str:
    """As Markdown. It holds no variable of the environment, and no absolute path."""
    lines = [
        f"$ {command}",
        f"{platform.platform()}, Python {platform.python_version()}, source {source_digest()}",
        ", ".join(f"{name} {_version_of(name)}" for name in PACKAGES),
        *(f"{name}: {finding.state}: {finding.text}" for name, finding in findings.items()),
    ]
    return without_names(made_public("\n".join(["```text", *lines, "```"])))


def _version_of(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "absent"
