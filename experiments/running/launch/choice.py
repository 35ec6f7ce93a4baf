"""Choose a command's launcher."""

from pkgutil import resolve_name

from experiments.planning.request import Request
from experiments.running.cell import distributed
from experiments.running.launch.hydra_plugin import HydraPlugin
from experiments.running.launch.joblib import Joblib
from experiments.running.launch.launcher import Launcher
from experiments.running.launch.pool import Pool
from experiments.running.launch.slurm import Slurm
from experiments.running.launch.submitit_local import SubmititLocal
from experiments.running.launch.torchrun import Torchrun
from simcse_core.errors import InputError, first_line

# Our launcher for each value of hydra/launcher that Hydra defines. Any other value has a YAML file with a `_target_`.
FOR_HYDRAS_NAMES: dict[str, type[Launcher]] = {
    "basic": Pool,
    "joblib": Joblib,
    "submitit_local": SubmititLocal,
    "submitit_slurm": Slurm,
}


def launcher_class(request: Request) -> type[Launcher]:
    hydra = request.raw.hydra
    name = hydra.runtime.choices["hydra/launcher"]
    if distributed.is_active():
        return Torchrun
    if name in FOR_HYDRAS_NAMES:
        return FOR_HYDRAS_NAMES[name]
    try:
        target = resolve_name(hydra.launcher._target_)
        return target if issubclass(target, Launcher) else HydraPlugin
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"hydra/launcher={name} needs a _target_ that names a class ({first_line(error)})") from error
