"""Replace each `auto` and null by its value for this model, data and machine, so that a run records it."""

from experiments.config.schema import Config, Train
from experiments.inputs.loader import Inputs
from simcse_core.device.hardware import best_precision, device_or_cpu, pick_device
from simcse_core.errors import InputError
from simcse_core.seeding import steps_per_epoch


def resolve(config: Config, inputs: Inputs) -> Config:
    facts, corpus = inputs.model, inputs.corpus
    model, pairs, loss = config.model, config.pairs, config.loss
    if config.train.max_length > facts.max_tokens:
        limit = f"the {facts.max_tokens} tokens that the model takes"
        limit += " beside its template" if facts.has_any_template else ""
        raise InputError(f"train.max_length={config.train.max_length} is past {limit}")
    head = facts.head
    if config.is_supervised and model.head == "auto" and head == "train":
        head = "keep"  # as in the paper
    negatives = corpus.width > 2 and config.is_trained and not inputs.has_labels
    loss = loss.replace(mask_false_negatives=inputs.masks_false_negatives)
    device = pick_device(device_or_cpu(config.device))  # a command that trains has checked that it is here
    # With no head its rate changes nothing, and so must not make another cell.
    train = config.train.replace(head_lr_scale=1.0) if head == "none" else config.train
    return config.replace(
        seed=0 if config.deterministic else config.seed,
        precision=best_precision(device) if config.precision == "auto" else config.precision,
        model=model.replace(
            revision=facts.pinned.revision,
            pooler=facts.pooler,
            head=head,
            template=facts.template or model.template,
            scored_encoder=model.scored_encoder if model.encoders == 2 else "anchor",
        ),
        pairs=pairs.replace(hard_negatives=negatives, views=pairs.views if pairs.augmenter else "one"),
        loss=loss if negatives else loss.replace(hard_negative_weight=1.0),
        train=_schedule(train, len(corpus)) if config.is_trained else train.replace(max_steps=0),
    )


def _schedule(train: Train, rows: int) -> Train:
    steps = train.max_steps or train.epochs * steps_per_epoch(rows, train.batch_size)
    decay = train.decay_steps or steps
    if decay < steps:
        raise InputError(f"The learning rate would be zero from train.decay_steps={decay} to step {steps}")
    warmup = train.warmup_steps or round(train.warmup_share * decay)
    return train.replace(max_steps=steps, decay_steps=decay, warmup_steps=warmup)
