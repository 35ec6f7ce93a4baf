"""What each key counts for. Hashes, captions and the comparison with the paper all ask this one table."""

from enum import Flag, auto
from typing import Any

from pydantic_core import to_jsonable_python

from experiments.config.schema import SBERT, Config, Pairs, ViewSection, default_method
from experiments.config.section import Section


class Role(Flag):
    NOTHING = 0
    SETTING = auto()  # It bears on results, so a study's file records it for each arm.
    IDENTITY = auto()  # Its value goes into a cell's hash. A name or a path does not: the content is hashed instead.
    CAPTION = auto()  # If a command sets it, the caption lists it. Keys that every caption states lack this role.
    PAPER = auto()  # Where its value is not the paper's, the caption says so.
    SHORTCUT = auto()  # It sets the budget or optimiser, so a study's own value is not taken for the paper's.
    OPTIMISER = auto()  # It is part of the recipe, which counts as modified if an override sets it.
    PATH = auto()  # Its value may be a path, which is taken as it is typed.
    TEXT = auto()  # Its value is free text, which is taken as it is typed, commas and all.
    DERIVED = auto()  # We fill it in, and no user can set it.
    ADDED_LATER = (
        auto()
    )  # It was added after the first release, and stays out of every hash at its default in the schema.


NOTHING, SETTING, IDENTITY, CAPTION = Role.NOTHING, Role.SETTING, Role.IDENTITY, Role.CAPTION
PAPER, SHORTCUT, OPTIMISER, PATH = Role.PAPER, Role.SHORTCUT, Role.OPTIMISER, Role.PATH
TEXT, DERIVED, ADDED_LATER = Role.TEXT, Role.DERIVED, Role.ADDED_LATER

ROLES = {
    # Choices among YAML files. The keys that those files set are what counts.
    "study": NOTHING,
    "scale": NOTHING,
    "pairs": NOTHING,
    "method": NOTHING,
    "preset": CAPTION,
    "recipe": SHORTCUT,
    "recipe_modified": DERIVED,
    # Keys of conf/config.yaml.
    "seed": IDENTITY,
    "seeds": NOTHING,
    "auto_seeds": DERIVED | ADDED_LATER,
    "max_seeds": ADDED_LATER,
    "prune": ADDED_LATER,
    "confirm": ADDED_LATER,
    "baseline": ADDED_LATER,
    "arms": NOTHING,
    "precision": SETTING | IDENTITY,
    "model.name": SETTING | PAPER | PATH,
    "model.revision": SETTING | CAPTION | PAPER,
    "model.pooler": SETTING | IDENTITY | CAPTION | PAPER,
    "model.head": SETTING | IDENTITY | CAPTION | PAPER,
    "model.fast": SETTING | IDENTITY | CAPTION,
    "model.masked_lm": SETTING | CAPTION,
    "model.encoders": SETTING | IDENTITY | CAPTION | PAPER,
    "model.scored_encoder": SETTING | IDENTITY | CAPTION | PAPER,
    "model.template": SETTING | IDENTITY | PAPER | TEXT | ADDED_LATER,
    "model.query_template": SETTING | IDENTITY | CAPTION | PAPER | TEXT | ADDED_LATER,
    "model.document_template": SETTING | IDENTITY | CAPTION | PAPER | TEXT | ADDED_LATER,
    "model.trust_remote_code": SETTING | IDENTITY | CAPTION | ADDED_LATER,
    "model.lora.rank": SETTING | IDENTITY | PAPER | ADDED_LATER,
    "model.lora.alpha": SETTING | IDENTITY | CAPTION | PAPER | ADDED_LATER,
    "model.lora.targets": SETTING | IDENTITY | CAPTION | PAPER | ADDED_LATER,
    "pairs.name": SETTING | DERIVED,
    "pairs.source": SETTING | IDENTITY | CAPTION | PAPER,
    "pairs.views": SETTING | IDENTITY | CAPTION | PAPER,
    "pairs.window": SETTING | IDENTITY | CAPTION | PAPER,
    "pairs.hard_negatives": SETTING | IDENTITY | CAPTION | PAPER,
    "pairs.label": SETTING | IDENTITY | CAPTION | PAPER,
    "method.name": SETTING | DERIVED,
    **{
        f"views.{view}.{change}": SETTING | IDENTITY | CAPTION | PAPER | ADDED_LATER
        for view in ("first", "second")
        for change in ViewSection.model_fields
    },
    "dropout.p": SETTING | IDENTITY | CAPTION | PAPER,
    "dropout.shared_mask": SETTING | IDENTITY | CAPTION | PAPER,
    "loss.temperature": SETTING | IDENTITY | CAPTION | PAPER,
    "loss.similarity": SETTING | IDENTITY | CAPTION | PAPER,
    "loss.hard_negative_weight": SETTING | IDENTITY | CAPTION | PAPER,
    "loss.mask_false_negatives": SETTING | IDENTITY | CAPTION | ADDED_LATER,  # see differences.in_data
    "loss.objective": SETTING | IDENTITY | CAPTION | PAPER,
    "loss.mlm_weight": SETTING | IDENTITY | CAPTION | PAPER,
    "loss.mlm_rate": SETTING | IDENTITY | CAPTION | PAPER,
    "post.kind": SETTING | IDENTITY | CAPTION | PAPER,
    "post.pooler": SETTING | IDENTITY | CAPTION | PAPER,
    "post.fit_on": SETTING | IDENTITY | CAPTION | PAPER,
    "post.sentences": SETTING | IDENTITY | CAPTION | PAPER,
    "post.flow_steps": SETTING | IDENTITY | CAPTION | PAPER,
    "train.epochs": SETTING | CAPTION | PAPER | SHORTCUT,  # resolved into max_steps
    "train.max_steps": SETTING | IDENTITY | PAPER | SHORTCUT,
    "train.decay_steps": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT | OPTIMISER,
    "train.warmup_steps": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT | OPTIMISER,
    "train.warmup_share": SETTING | CAPTION | PAPER | SHORTCUT | OPTIMISER,  # resolved into warmup_steps
    "train.batch_size": SETTING | IDENTITY | PAPER | SHORTCUT,
    "train.micro_batch_size": SETTING | IDENTITY | CAPTION | SHORTCUT,
    "train.backward": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT | ADDED_LATER,
    "train.max_length": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT,
    "train.lr": SETTING | IDENTITY | PAPER | SHORTCUT | OPTIMISER,
    "train.layer_decay": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT | OPTIMISER | ADDED_LATER,
    "train.head_lr_scale": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT | OPTIMISER | ADDED_LATER,
    "train.betas": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT | OPTIMISER,
    "train.eps": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT | OPTIMISER,
    "train.weight_decay": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT | OPTIMISER,
    "train.max_grad_norm": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT | OPTIMISER,
    "eval.every": SETTING | IDENTITY | PAPER | SHORTCUT,
    "eval.precision": SETTING | IDENTITY | CAPTION | PAPER | SHORTCUT | ADDED_LATER,
    "eval.tasks": SETTING,  # more scores can be added to a finished cell
    "eval.own": DERIVED,
    # The data counts by the content that is read.
    "data.dir": PATH,
    "data.corpus": PATH,
    "data.triplets": PATH,
    "data.nli": PATH,
    "data.qqp": PATH,
    "data.flickr30k": PATH,
    "data.paranmt": PATH,
    "data.anli": PATH,
    "data.rows": NOTHING,
    "data.columns": NOTHING,
    "data.where": CAPTION | ADDED_LATER,
    "data.dev": PATH,
    "data.dev_scale": NOTHING,
    "data.dev_threshold": NOTHING,
    "data.dev_columns": NOTHING,
    "data.test": PATH | ADDED_LATER,
    "data.encoding": ADDED_LATER,
    # Where and how the work is done.
    "output_dir": PATH,
    "out": PATH,
    "save_model": NOTHING,
    "dry_run": NOTHING,
    "report": NOTHING,
    "device": NOTHING,
    "threads": NOTHING,
    "workers": NOTHING,
    "checkpoint_seconds": NOTHING,
    "log_every": NOTHING,
    "wandb.mode": NOTHING,
    "wandb.project": NOTHING,
    "wandb.entity": NOTHING,
}
PLUG_IN_SETTING = SETTING | CAPTION | PAPER  # such as pairs.rate or method.margin, which is hashed with its code
NOT_LISTED = SETTING | IDENTITY | CAPTION | PAPER | ADDED_LATER  # the safe guess for a key that has no row


def role_of(key: str) -> Role:
    if key in ROLES:
        return ROLES[key]
    section, _, name = key.partition(".")
    if section == "method" or (section == "pairs" and name not in Pairs.model_fields):
        return PLUG_IN_SETTING
    return NOT_LISTED


def depends_on_a_choice(key: str) -> bool:
    """Whether only some arms may have the key, as only some choices of `pairs` have pairs.rate."""
    return key.startswith(("pairs.", "method."))


def values_with(role: Role, config: Config) -> dict[str, Any]:
    """The config's values of the keys that have this role."""
    return {key: value for key, value in config.flat().items() if role in role_of(key)}


def _schema_defaults(section: type[Section], prefix: str = "") -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            defaults |= _schema_defaults(field.annotation, f"{prefix}{name}.")
        elif not field.is_required():
            defaults[prefix + name] = to_jsonable_python(field.get_default(call_default_factory=True))
    return defaults


# Each key that was added after the first release, with the value that keeps the old behaviour.
LATER_KEYS = {key: default for key, default in _schema_defaults(Config).items() if ADDED_LATER in role_of(key)}


def as_hashed(values: dict[str, Any]) -> dict[str, Any]:
    """Put settings in the form in which they are hashed, which is the form that the first release gave them.

    A key that was added later is left out at its default, and so is the default method. Under pairs=sbert, the hash
    has loss.objective=sbert.
    """
    method = default_method(values.get("pairs.name"))
    defaults = LATER_KEYS | {f"method.{key}": value for key, value in method.items()}
    hashed = {key: value for key, value in values.items() if key not in defaults or value != defaults[key]}
    if method is SBERT and hashed.get("loss.objective") == "contrastive":
        hashed["loss.objective"] = "sbert"
    return hashed
