"""The outcome of one check, and the block of all outcomes that goes into a bug report."""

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
    text: str  # for a warning or a failure, this says what to do


def run_check(check: Callable[[], Finding]) -> Finding:
    """Run a check, and turn any error into a failed finding, so that the other checks still run."""
    try:
        return check()
    except InputError as error:
        return Finding("failed", str(error))
    except Exception as error:
        return Finding("failed", f"{first_line(error)}. Please report this, with the block below")


def bug_report(command: str, findings: Mapping[str, Finding]) -> str:
    """Return the versions and the findings as a Markdown block, with no environment variable or absolute path."""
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
