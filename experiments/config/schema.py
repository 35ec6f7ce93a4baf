"""The type and range of every setting. Values and their meaning are in conf/config.yaml.

A key that is added after a release gets a default here: the value that keeps the old behaviour. Stored configs then
still load, and at that value the key stays out of every hash. It also gets a row in keys.py.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from experiments.config.section import (
    Count,
    Encoding,
    Names,
    Natural,
    NonNegative,
    Positive,
    Rate,
    Section,
    one_or_many,
)
from experiments.config.specs import TaskSpec, Where
from simcse_core.data.hub import HEAD
from simcse_core.settings import (
    POOLER_ALIASES,
    Backward,
    Head,
    LossSettings,
    Pooler,
    Precision,
    Side,
    Similarity,
    TextRole,
    TrainSettings,
    ViewSettings,
)


class Lora(Section):
    rank: Count | None = None
    alpha: Positive | None = None
    targets: Names | None = None

    @model_validator(mode="after")
    def _has_rank(self) -> Self:
        if self.rank is None and (self.alpha or self.targets):
            raise ValueError("model.lora.alpha and model.lora.targets need model.lora.rank")
        return self


class Model(Section):
    name: str
    revision: str | None
    pooler: Literal["auto", Pooler]
    head: Literal["auto", Head]
    trust_remote_code: bool = False
    fast: bool
    masked_lm: str
    encoders: Literal[1, 2]
    scored_encoder: Side
    template: str | None = None
    query_template: str | None = None
    document_template: str | None = None
    lora: Lora = Lora()

    @property
    def templates(self) -> dict[TextRole, str | None]:
        return {None: self.template, "query": self.query_template, "document": self.document_template}

    @model_validator(mode="before")
    @classmethod
    def _with_our_name_of_the_pooler(cls, tree: Any) -> Any:
        """Accept the poolers' names from the SimCSE authors' code too."""
        if not isinstance(tree, dict) or not isinstance(pooler := tree.get("pooler"), str):
            return tree
        if pooler == "cls_before_pooler":
            return tree | {"pooler": "cls", "head": "none" if tree.get("head") == "auto" else tree.get("head")}
        return tree | {"pooler": POOLER_ALIASES.get(pooler, pooler)}


class Pairs(Section):
    """Any further key belongs to the augmenter: its `_target_` and its arguments."""

    model_config = ConfigDict(extra="allow")
    name: str
    source: Literal["corpus", "next", "triplets", "nli", "qqp", "flickr30k", "paranmt", "anli"]
    views: Literal["one", "both"]
    # Each of these is a key of the one option that uses it.
    window: Count = 1
    hard_negatives: bool = True
    label: Literal["entailment", "neutral", "contradiction", "all", "triplets", "triplets_neutral"] = "all"

    @property
    def augmenter(self) -> dict[str, Any]:
        """The `_target_` and its arguments. Empty if the text is not augmented."""
        settings = dict(self.model_extra or {})
        if settings.get("_target_") is None:
            settings.pop("_target_", None)
        return settings


class MethodSection(Section):
    """Any further key belongs to the method: its `_target_` and its arguments."""

    model_config = ConfigDict(extra="allow")
    name: str

    @property
    def spec(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def name_of_target(self) -> str | None:
        return self.spec.get("_target_")


SIMCSE = {"name": "simcse", "_target_": "simcse_core.Method"}
SBERT = {"name": "sbert", "_target_": "simcse_core.methods.sbert.SBERT"}


def default_method(pairs_name: object) -> dict[str, str]:
    """Return the method that a choice of `pairs` is trained with, unless another is chosen."""
    return SBERT if pairs_name == "sbert" else SIMCSE


class ViewSection(Section):
    mask_span: Natural = 0
    repeat: Annotated[float, Field(ge=0, le=1)] = 0.0
    shuffle: bool = False
    token_cutoff: Rate = 0.0
    feature_cutoff: Rate = 0.0


class Views(Section):
    first: ViewSection = ViewSection()
    second: ViewSection = ViewSection()

    @property
    def change_anything(self) -> bool:
        return self.model_dump() != Views().model_dump()


class Dropout(Section):
    p: Rate
    shared_mask: bool


class Loss(Section):
    temperature: Positive
    similarity: Similarity
    hard_negative_weight: NonNegative
    mask_false_negatives: bool | Literal["auto"] = False
    objective: Literal["contrastive", "none"]
    mlm_weight: NonNegative
    mlm_rate: Annotated[float, Field(gt=0, lt=1)]


class Post(Section):
    kind: Literal["none", "whitening", "flow"]
    pooler: Pooler | None
    fit_on: Literal["triplets", "corpus"]
    sentences: Count | None
    flow_steps: Count


class Train(Section):
    epochs: Count
    max_steps: Natural | None  # 0 is what an untrained cell stores
    decay_steps: Count | None
    warmup_steps: Natural
    warmup_share: Rate
    batch_size: Annotated[int, Field(ge=2)]
    micro_batch_size: Count | None
    backward: Backward = "exact"
    max_length: Annotated[int, Field(ge=3)]
    lr: Positive
    layer_decay: Annotated[float, Field(gt=0, le=10)] = 1.0
    head_lr_scale: NonNegative = 1.0
    betas: tuple[Rate, Rate]
    eps: Positive
    weight_decay: NonNegative
    max_grad_norm: Positive | None


class Eval(Section):
    every: Count
    precision: Literal["fp32", "bf16"] = "fp32"
    tasks: Names | None
    own: list[TaskSpec] = Field(default_factory=list)  # the user's, among `tasks` and `data.dev`; see task_files.py

    def spec_of(self, name: str) -> TaskSpec | None:
        return next((spec for spec in self.own if spec.name == name), None)


class Data(Section):
    dir: str | None
    corpus: str | None
    triplets: str | None
    nli: str | None
    qqp: str | None
    flickr30k: str | None
    paranmt: str | None
    anli: str | None
    rows: Annotated[int, Field(ge=2)] | None
    columns: Names | None
    dev: str
    dev_scale: tuple[float, float] | None
    dev_threshold: float | None
    dev_columns: Names | None
    test: str | None = None
    encoding: Encoding = "utf-8"
    where: Where | None = None


class Wandb(Section):
    mode: Literal["auto", "online", "offline", "disabled"]
    project: str
    entity: str | None


class Config(Section):
    """What one cell is asked to do."""

    scale: str
    recipe: str
    recipe_modified: bool = False  # whether an override changed a part of the recipe's optimiser
    seed: Natural
    seeds: Annotated[list[Natural], one_or_many, Field(min_length=1)]
    auto_seeds: bool = False  # whether the command says seeds=auto, which leaves `seeds` to the planner
    max_seeds: Annotated[int, Field(ge=3, le=1000)] = 20
    prune: bool = False
    confirm: Annotated[int, Field(ge=2)] | None = None
    baseline: Literal["untrained"] | None = None
    arms: Names | None
    precision: Literal["auto", Precision]
    model: Model
    pairs: Pairs
    method: MethodSection
    views: Views = Views()
    dropout: Dropout
    loss: Loss
    post: Post
    train: Train
    eval: Eval
    data: Data
    output_dir: str
    out: str | None
    save_model: bool | None
    dry_run: bool
    report: bool
    device: str
    threads: Count | None
    workers: Count | Literal["auto"] | None
    checkpoint_seconds: NonNegative
    log_every: Count
    wandb: Wandb

    @model_validator(mode="before")
    @classmethod
    def _with_auto_seeds(cls, tree: Any) -> Any:
        if isinstance(tree, dict) and tree.get("seeds") == "auto":
            return tree | {"seeds": [0], "auto_seeds": True}
        return tree

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.dropout.shared_mask and not self.same_text:
            raise ValueError("dropout.shared_mask=true needs pairs=dropout: two different texts cannot share a mask")
        if self.dropout.shared_mask and self.model.encoders == 2:
            raise ValueError("dropout.shared_mask=true needs model.encoders=1")
        if self.dropout.shared_mask and self.views.change_anything:
            raise ValueError("dropout.shared_mask=true needs equal views, and the keys under `views` change them")
        if self.train.max_steps == 0 and self.is_trained:
            raise ValueError("train.max_steps cannot be 0. To score a model without training, set loss.objective=none")
        if self.train.backward == "sampled" and self.train.micro_batch_size:
            raise ValueError("train.backward=sampled already holds few activations. Leave train.micro_batch_size out")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds repeats a seed, which would count one run twice")
        return self

    @property
    def is_trained(self) -> bool:
        return self.loss.objective != "none"

    @property
    def adapts_to_results(self) -> bool:
        """Whether the command's results decide which cells it goes on to train."""
        return self.auto_seeds or self.prune or bool(self.confirm)

    @property
    def has_default_method(self) -> bool:
        """Whether the method is plain SimCSE, or SBERT under pairs=sbert."""
        return self.method.spec == {"_target_": default_method(self.pairs.name)["_target_"]}

    @property
    def plug_ins(self) -> dict[str, dict[str, Any]]:
        """The `_target_` and settings of any augmenter and of the method, under "augmenter" and "method"."""
        return {key: spec for key, spec in (("augmenter", self.pairs.augmenter), ("method", self.method.spec)) if spec}

    @property
    def is_supervised(self) -> bool:
        """Whether it trains on given pairs, whose first text is then a query and whose others are documents."""
        return self.is_trained and self.pairs.source not in ("corpus", "next")

    @property
    def data_key(self) -> str:
        """The key of `data` that can name the training data."""
        return "corpus" if self.pairs.source == "next" else self.pairs.source

    @property
    def has_own_corpus(self) -> bool:
        """Whether the user named the training data, as a file, a folder or a Hub data set."""
        return getattr(self.data, self.data_key) not in (None, "sample", HEAD)

    @property
    def same_text(self) -> bool:
        """Whether a sentence is its own positive, word for word."""
        return self.pairs.source == "corpus" and not self.pairs.augmenter

    @property
    def deterministic(self) -> bool:
        """Whether the seed cannot matter."""
        return not self.is_trained and self.post.kind != "flow"

    def untrained(self) -> Self:
        """Return the config that only scores the model that this one starts from."""
        return self.replace(
            loss=self.loss.replace(objective="none", mlm_weight=0.0),
            model=self.model.replace(encoders=1, head="auto" if self.model.head == "keep" else self.model.head),
            post=self.post.replace(kind="none"),
            save_model=False,
        )

    def flat(self) -> dict[str, Any]:
        """Return every value as JSON would hold it, by its dotted key."""
        return flatten(self.model_dump(mode="json", exclude={"eval": {"own"}}))

    def train_settings(self) -> TrainSettings:
        """Make the trainer's settings. The config's `auto` and null values must have been resolved."""
        assert self.precision != "auto"
        return TrainSettings(
            **self.train.model_dump(exclude={"epochs", "batch_size", "max_length", "warmup_share"}),
            encoders=self.model.encoders,
            scored_encoder=self.model.scored_encoder,
            shared_mask=self.dropout.shared_mask,
            eval_every=self.eval.every,
            precision=self.precision,
            seed=self.seed,
            loss=LossSettings(**self.loss.model_dump(exclude={"objective", "mask_false_negatives"})),
            first_view=ViewSettings(**self.views.first.model_dump()),
            second_view=ViewSettings(**self.views.second.model_dump()),
        )


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"dropout": {"p": 0.1}} becomes {"dropout.p": 0.1}."""
    flat = {}
    for key, value in tree.items():
        if isinstance(value, dict) and f"{prefix}{key}" != "data.where":  # whose keys are a file's columns
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
