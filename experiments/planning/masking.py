"""Keep `loss.mask_false_negatives=auto` fair: if one arm's loss cannot use the mask, no arm gets it."""

from contextlib import suppress
from dataclasses import replace

from experiments.config.schema import Config
from experiments.inputs.loader import Loader, how_to_mask
from experiments.planning.plan import Arm, Study
from simcse_core.errors import InputError


def masked_alike(study: Study, loader: Loader) -> Study:
    configs = [*(arm.config for arm in study.arms if not arm.not_run), *study.also_compared]
    if (unable := next((config for config in configs if _cannot_mask(config, loader)), None)) is None:
        return study
    loader.warn(f"Repeated texts count as negatives in every arm, since a loss cannot mask them. {how_to_mask(unable)}")
    return replace(study, arms=list(map(_unmasked, study.arms)))


def _cannot_mask(config: Config, loader: Loader) -> bool:
    if config.loss.mask_false_negatives == "auto" and config.has_own_corpus:
        with suppress(InputError):  # an arm that is to run reports its own fault, when its cells are made
            method = loader.method(config)
            return bool(method and not method.masks_false_negatives and loader.has_false_negatives_to_mask(config))
    return False


def _unmasked(arm: Arm) -> Arm:
    loss = arm.config.loss
    if loss.mask_false_negatives != "auto":
        return arm
    return replace(arm, config=arm.config.replace(loss=loss.replace(mask_false_negatives=False)))
