"""Run jobs in worker processes on this machine, through Hydra's joblib plugin."""

from omegaconf import DictConfig

from experiments.running.launch.hydra_plugin import HydraPlugin, settings_with_defaults


class Joblib(HydraPlugin):
    is_local = True

    def plugin_settings(self, workers: int) -> DictConfig:
        settings = settings_with_defaults(self.request, batch_size="1")
        settings.n_jobs = workers
        return settings
