"""Turn what an earlier release stored into today's form, as it is read. Other code sees only today's form.

Each function takes a file's plain content, and leaves a file of today as it is. Scores that need correcting are in
upgrade_scores.py. What can be upgraded only with the user's code or model at hand is in planning/upgrade/.
"""

from pathlib import Path
from typing import Any

import yaml

from experiments.config import CONF
from experiments.config.keys import LATER_KEYS, SETTING, role_of
from experiments.config.schema import SBERT, SIMCSE
from experiments.records.features import Subsets
from experiments.records.hashing import slug
from simcse_core.data.task_catalog import TASKS
from simcse_core.files import file_digest

Content = dict[str, Any]


def result(content: Content) -> Content:
    """The first runs name no method. Until 0.2.0, loss.objective=sbert chose SBERT."""
    config = {"method": SIMCSE} | content["config"]
    if config["loss"]["objective"] == "sbert":
        config |= {"method": SBERT, "loss": config["loss"] | {"objective": "contrastive"}}
    return content | {"config": config}


def study(content: Content) -> Content:
    """The first studies stored no recipe for each arm, no cautions, and no labels or layout."""
    recipes = {arm["name"]: {"recipe": content["recipe"]} for arm in content["arms"]} | content.get("recipes", {})
    content = content | {"arms": list(map(_arm, content["arms"])), "recipes": recipes}
    if content.get("cautions") is None:
        names = content["recipe"].split(",")
        content["cautions"] = {name: _our_yaml("recipe", name).get("cautions", []) for name in names}
    if content["kind"] == "study" and not content.get("labels"):
        ours = _our_yaml("study", content["name"])
        if ours and content["title"].startswith(ours["title"]):
            labels = {name: arm.get("label", name) for name, arm in ours["arms"].items()}
            content |= {"labels": labels, "layout": ours.get("layout")}
    return content


def gold(content: Content) -> Content:
    """The first records of a set have no subsets. Those of STS12 to STS16 follow from the order of their pairs."""
    if "subsets" in content or content["name"] not in TASKS:
        return content
    return content | {"subsets": {name: Subsets.of(of) for name, of in TASKS[content["name"]].subsets.items()}}


def checkpoint(content: Content) -> Content:
    """The first checkpoints have no number. Those of 0.1.0 have no manifest."""
    return {"format_version": 1, "manifest": {"adopted": True}} | content


def missing_file_digests(manifest: Path, files: dict[str, str], digests: dict[str, str]) -> dict[str, str]:
    """Return the digests that a report's manifest lacks if release 0.1.0 wrote it.

    For `simcse paper`, that release kept them under `files`. In reports/ it kept only those of figures, so the other
    files are taken to be unedited.
    """
    lacking = [name for name in files if name not in digests and (manifest.parent / name).is_file()]
    is_of_a_paper = manifest.name == ".written.json"
    return {name: files[name] if is_of_a_paper else file_digest(manifest.parent / name) for name in lacking}


def _arm(content: Content) -> Content:
    """An arm that was stored before a key existed ran as that key's default does."""
    if not (settings := content.get("settings")):  # it is not run
        return content
    if settings.get("loss.objective") == "sbert":
        settings = settings | _dotted(SBERT) | {"loss.objective": "contrastive"}
    if "method.name" not in settings:
        settings = settings | _dotted(SIMCSE)
    lacking = {key: default for key, default in LATER_KEYS.items() if SETTING in role_of(key) and key not in settings}
    return content | {"settings": settings | lacking}


def _dotted(method: Content) -> Content:
    return {f"method.{key}": value for key, value in method.items()}


def _our_yaml(group: str, name: str) -> Content:
    path = CONF / group / f"{slug(name)}.yaml"
    return (yaml.safe_load(path.read_bytes()) or {}) if path.exists() else {}
