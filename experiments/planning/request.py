"""What one `train` call or command asks for, sorted into what holds for all its cells and what varies."""

import logging
import shlex
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from experiments.config.compose import Composer
from experiments.config.environment import override_as_typed, variables_in
from experiments.config.keys import depends_on_a_choice
from experiments.config.overrides import is_sweep, key_of, last_of_each_key, protect
from simcse_core.errors import InputError

log = logging.getLogger(__name__)


class Request:
    def __init__(self, arguments: Sequence[str], config_dir: Path | None, may_sweep: bool) -> None:
        # A user's YAML may set keys that only the chosen launcher or sweeper has, so every config gets that choice.
        plugins = [argument for argument in arguments if key_of(argument).startswith("hydra/")]
        self.composer = Composer(config_dir, always=plugins)
        overrides = [protect(argument, may_sweep) for argument in arguments if argument not in plugins]
        swept = [override for override in overrides if is_sweep(override)]

        for override in swept:
            if (last := last_of_each_key(overrides)[key_of(override)]) != override:
                log.warning(f"{override} is not swept, since {last} comes after it")

        # What holds for the whole command: the launcher, the sweeper and where things go.
        # A key such as pairs.rate is left out, since only some of the arms may have it.
        of_all = [
            override for override in overrides if not (override in swept or depends_on_a_choice(key_of(override)))
        ]
        self.base = self.composer.compose(of_all)
        self.config = self.base.config
        self.raw = self.composer.with_hydras_settings(of_all)
        hydra = self.raw.hydra
        self.is_search: bool = hydra.runtime.choices["hydra/sweeper"] == "optuna"

        multirun_in_yaml = hydra.mode is not None and hydra.mode.name == "MULTIRUN"
        if swept and not (may_sweep or self.is_search or multirun_in_yaml):
            of_list = "seeds" if key_of(swept[0]) == "seed" else key_of(swept[0])
            raise InputError(f"{swept[0]} is a sweep: add -m. For a list, write {of_list}=[...]")
        if self.is_search and self.base.study:
            raise InputError("An Optuna search proposes its own cells, so it takes no study")
        if self.is_search and not find_spec("optuna"):
            raise InputError('hydra/sweeper=optuna is an optional extra: pip install ".[optuna]"')

        params = hydra.sweeper.get("params") or {}
        from_yaml = [override_as_typed(f"{key}={value}", variables_in(params)) for key, value in params.items()]
        self.overrides = [*from_yaml, *(override for override in overrides if not key_of(override).startswith("hydra"))]

        words = ["simcse", "train"]
        if swept:
            words.append("-m")
        if config_dir:
            words += ["--config-dir", str(config_dir)]
        self.command = shlex.join([*words, *arguments])  # as it could be typed again
