"""Windows, bare images, and the oldest libraries that are supported."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import requires, version
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[1]
SOURCES = [path for name in ("augment", "experiments", "simcse_core") for path in (ROOT / name).rglob("*.py")]
POSIX_MODULES = {"resource", "fcntl", "pwd", "grp", "termios", "tty", "pty"}
WINDOWS_SIGNALS = {"SIGINT", "SIGTERM"}


def test_no_module_needs_what_windows_lacks():
    for path in SOURCES:
        source = path.read_text(encoding="utf-8")
        at_the_top = [node for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)]
        names = {getattr(node, "module", None) or alias.name for node in at_the_top for alias in node.names}
        assert not names & POSIX_MODULES, path
        assert set(re.findall(r"signal\.(SIG[A-Z0-9]+)\b", source)) <= WINDOWS_SIGNALS, path
        assert not re.search(r"os\.(fork|killpg|setsid|getuid)|signal\.(alarm|pause)", source), path


def test_training_needs_neither_wandb_nor_the_charts_when_they_are_off(quick):
    absent = ["wandb", "wandb_workspaces", "altair", "vl_convert"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent}))\nfrom experiments.cli import main\n"
    script += "sys.exit(main(sys.argv[1:]))"
    command = ["train", *quick, "study=dropout", "arms=[p0,p0.1]", "seed=0", "report=false", "wandb.mode=disabled"]
    environment = {name: value for name, value in os.environ.items() if name != "WANDB_MODE"}
    done = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True, env=environment)
    assert done.returncode == 0 and "p = 0.1" in done.stdout, done.stdout + done.stderr
    assert "W&B" not in done.stdout and "report was not written" not in done.stdout


def test_the_makefile_tests_the_lowest_versions_that_the_project_allows():
    allowed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = dict(re.findall(r"^(torch|transformers|huggingface-hub)>=([\d.]+)", "\n".join(allowed), re.M))
    pins = re.search(r"^LOWEST := (.*)", (ROOT / "Makefile").read_text(), re.M)[1]
    assert dict(re.findall(r"([\w-]+)==(\d+\.\d+)\.0", pins)) == lowest and len(lowest) == 3


@pytest.mark.parametrize("package", ["transformers", "datasets", "sentence-transformers", "peft"])
def test_the_versions_in_use_can_be_installed_together(package):
    """`make test-lowest` puts its versions in front of the others, where pip cannot check them."""
    needs = [Requirement(line) for line in requires(package) if "extra ==" not in line]
    shared = [need for need in needs if need.name.replace("_", "-") in ("torch", "transformers", "huggingface-hub")]
    assert shared and all(version(need.name) in need.specifier for need in shared)
