"""Fit a study that says `adapts: true` to the user's data and model. A key that the user sets is left as it is."""

import math
from dataclasses import replace

import numpy as np

from experiments.config.overrides import key_of
from experiments.config.schema import Config
from experiments.config.specs import UNTRAINED
from experiments.inputs import models
from experiments.inputs.loader import Loader
from experiments.planning.plan import Arm, Study
from simcse_core.errors import InputError
from simcse_core.seeding import steps_per_epoch

FEWEST_STEPS, MOST_STEPS = 100, 1000  # between these, a run is one pass over the data
EVALUATIONS = 8  # in a run, so that pruning can compare the points after an eighth of it
SHARE_UNCUT = 0.99  # of the training texts
# Tokens x layers x hidden size whose activations are held at once: 8,192 tokens of BERT-base, or about 6 GB.
MOST_ACTIVATIONS = 8192 * 12 * 768


def fitted(study: Study, loader: Loader) -> Study:
    if not (study.spec and study.spec.adapts):
        return study
    trained = _suited_to_the_data([arm for arm in study.arms if arm.variant_of != UNTRAINED], loader)
    arms = []
    for arm in study.arms:
        config = _with_pooler(arm.config)
        given = set(map(key_of, [*study.spec.overrides, *arm.overrides, *study.fixed]))
        if arm.variant_of == UNTRAINED:  # any cell reads a corpus, and this one must not fetch the paper's
            source = trained[0].config.pairs.source
            arms.append(replace(arm, config=config.replace(pairs=config.pairs.replace(source=source))))
        elif arm in trained:
            config = _with_length(_without_a_new_head(config, loader), given, loader)
            arms.append(replace(arm, config=_with_steps(config, given, loader)))
    return replace(study, arms=arms)


def _suited_to_the_data(arms: list[Arm], loader: Loader) -> list[Arm]:
    """Keep the arms that train on the user's files or, if there are none, on the sample."""
    own = [arm for arm in arms if arm.config.has_own_corpus]
    if not (named := own or [arm for arm in arms if getattr(arm.config.data, arm.config.data_key)]):
        raise InputError("This study needs your text: set data.corpus to sentences, or data.triplets to pairs")
    if not any(arm.config.is_supervised and not arm.config.pairs.hard_negatives for arm in named):
        return named

    def lacks_its_hard_negatives(config: Config) -> bool:
        return config.is_supervised and config.pairs.hard_negatives and loader.corpus(config).width == 2

    return [arm for arm in named if not lacks_its_hard_negatives(arm.config)]


def _with_pooler(config: Config) -> Config:
    """Give mean pooling to a model that records none. Its untrained [CLS] would be too easy a baseline to beat."""
    if config.model.pooler == "auto" and models.lacks_a_pooler(config):
        return config.replace(model=config.model.replace(pooler="mean"))
    return config


def _without_a_new_head(config: Config, loader: Loader) -> Config:
    """A random head on a model that already gives good embeddings would first have to be unlearnt."""
    model = loader.model(config)
    if config.model.head == "auto" and model.is_from_library and not model.own_head:
        return config.replace(model=config.model.replace(head="none"))
    return config


def _with_length(config: Config, given: set[str], loader: Loader) -> Config:
    train, model = config.train, loader.model(config)
    if "train.max_length" not in given:
        enough = 8 * math.ceil(np.quantile(loader.token_counts(config), SHARE_UNCUT) / 8)
        train = train.replace(max_length=min(enough, model.max_tokens))
    texts_that_fit = max(1, MOST_ACTIVATIONS // (train.max_length * model.layers * model.hidden_size))
    texts_of_a_step = train.batch_size * max(2, loader.corpus(config).width)
    if "train.micro_batch_size" not in given and texts_that_fit < texts_of_a_step:
        train = train.replace(micro_batch_size=texts_that_fit)
    return config.replace(train=train)


def _with_steps(config: Config, given: set[str], loader: Loader) -> Config:
    """A scale or a recipe that sets train.max_steps keeps it."""
    train = config.train
    one_pass = steps_per_epoch(len(loader.corpus(config)), train.batch_size)
    if given & {"train.epochs", "train.max_steps"}:
        steps = train.max_steps or train.epochs * one_pass
    else:
        steps = train.max_steps or min(max(one_pass, FEWEST_STEPS), MOST_STEPS)
    every = config.eval.every if "eval.every" in given else math.ceil(steps / EVALUATIONS)
    return config.replace(train=train.replace(max_steps=steps), eval=config.eval.replace(every=every))
