"""Find the runs of release 0.1.0 whose numbers are wrong, since it did not read a sentence-transformers model whole.

Only the model and the data can tell, so each such run is checked once, and its result.json keeps the answer.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from experiments.config.schema import Config
from experiments.records.run import Result
from simcse_core.errors import InputError
from simcse_core.model.model_files import RECORD
from simcse_core.settings import TextRole

if TYPE_CHECKING:  # a report of any other runs needs no torch
    from experiments.inputs.loader import Loader
    from experiments.inputs.models import ModelFacts, Templates
    from simcse_core.evaluation import Task


def is_unchecked(result: Result) -> bool:
    return result.misread is None and result.is_from_before_manifests


def is_to_be_checked(result: Result) -> bool:
    """Whether the run is unchecked and its model is at hand. No server is asked, so other runs wait."""
    if not is_unchecked(result):
        return False
    model = result.config.model
    if (folder := Path(model.name)).is_dir():
        return (folder / "modules.json").is_file() and not (folder / RECORD).is_file()
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # the path of a folder that is gone
        return isinstance(try_to_load_from_cache(model.name, "modules.json", revision=model.revision), str)
    return False


def checked(result: Result, loader: "Loader") -> Result:
    """Return the result with `misread` set, or unchanged if its model or data is no longer at hand."""
    from experiments.inputs.models import pinned

    config = result.config.replace(device="cpu")
    with suppress(InputError, OSError):
        if pinned(config).fingerprint == result.identity["model"]:
            return judged(result, config, result.data.tests, loader)
    return result


def judged(result: Result, config: Config, tests: Iterable[str], loader: "Loader") -> Result:
    """Return the result with `misread` set. `config` says where its model and data are now."""
    model, reason = loader.model(config), ""
    if model.is_from_library:
        tasks = [loader.dev(config), *(loader.task(name, config) for name in tests)]
        reason = why(config, model, loader.templates(config), tasks, loader.fitting_sentences(config))
    return result.model_copy(update={"misread": reason})


def why(
    config: Config, model: "ModelFacts", templates: "Templates", tasks: Sequence["Task"], fitting_sentences: list[str]
) -> str:
    """Say what release 0.1.0 got wrong in a run of this config, or return "" if its numbers are those of today."""
    from simcse_core.evaluation import texts_by_role

    if not model.is_from_library:
        return ""
    texts = [(role, of_role) for task in tasks for role, of_role in texts_by_role(task).items()]
    if config.post.kind != "none":
        texts.append((None, fitting_sentences))
    roles: list[TextRole] = ["query", "document"] if config.is_supervised else [None]
    roles += [role for role, _ in texts]
    has_cut_texts = any(templates[role].count_cut(of_role) for role, of_role in texts)
    template = None if config.model.template == "{text}" else config.model.template
    length_matters = config.post.kind != "none" or any(task.kind == "classification" for task in tasks)
    ignored = {
        "truncate_dim or lower-casing": model.changes_every_embedding,
        "prompts": any(templates[role].text != template for role in roles),
        "length limit": model.has_own_limit and has_cut_texts,
        "Normalize": model.normalizes and length_matters,
    }
    found = ", ".join(part for part, is_ignored in ignored.items() if is_ignored)
    return found and f"release 0.1.0 ignored the model's {found}"
