"""Typed settings. The defaults are the paper's unsupervised recipe. Nothing here imports torch."""

from dataclasses import dataclass
from typing import Literal

Pooler = Literal["cls", "mean", "first_last", "layer1_last", "avg_top2", "last", "mask", "own"]
Head = Literal["train", "keep", "none"]  # Linear + tanh: in training only, at test time too, or never
Precision = Literal["fp32", "bf16", "fp16"]
Backward = Literal["exact", "sampled"]  # see training/sampled_gradient.py
Similarity = Literal["cosine", "dot"]
Side = Literal["anchor", "positive"]
TextRole = Literal["query", "document"] | None  # None is any other text, such as a sentence of an STS pair

# The layers that each averaging pooler reads. 0 is the embedding layer.
AVERAGED_LAYERS = {"mean": [-1], "first_last": [0, -1], "layer1_last": [1, -1], "avg_top2": [-2, -1]}
# The names that the SimCSE authors' code has for two of those poolers.
POOLER_ALIASES: dict[str, Pooler] = {"avg": "mean", "avg_first_last": "layer1_last"}
TEXT_SLOT = "{text}"  # where a template takes the sentence
NLI_LABELS = ("entailment", "neutral", "contradiction")


@dataclass(frozen=True)
class LossSettings:
    temperature: float = 0.05
    similarity: Similarity = "cosine"
    hard_negative_weight: float = 1.0  # the paper's alpha, not its logarithm
    mlm_weight: float = 0.0  # of the auxiliary masked-language-model loss
    mlm_rate: float = 0.15


@dataclass(frozen=True)
class ViewSettings:
    """Changes to one of a sentence's two views, under any method. Their code is in model/views.py."""

    mask_span: int = 0  # characters
    repeat: float = 0.0
    shuffle: bool = False
    token_cutoff: float = 0.0
    feature_cutoff: float = 0.0

    @property
    def cuts_off(self) -> bool:
        return self.token_cutoff > 0 or self.feature_cutoff > 0


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    max_steps: int
    decay_steps: int | None = None  # where the learning rate reaches zero; None is max_steps
    warmup_steps: int = 0
    lr: float = 3e-5
    layer_decay: float = 1.0  # each layer's rate as a multiple of the rate of the layer above; the last has `lr`
    head_lr_scale: float = 1.0  # the head's rate as a multiple of `lr`
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 0.0
    max_grad_norm: float | None = 1.0
    micro_batch_size: int | None = None  # the most sentences whose activations are held at once
    backward: Backward = "exact"
    shared_mask: bool = False
    encoders: Literal[1, 2] = 1  # with two, anchors and candidates each have their own
    scored_encoder: Side = "anchor"  # which of the two is scored and saved
    eval_every: int = 250
    precision: Precision = "fp32"
    seed: int = 0
    loss: LossSettings = LossSettings()
    first_view: ViewSettings = ViewSettings()  # the anchor
    second_view: ViewSettings = ViewSettings()  # the positive

    @property
    def cuts_off(self) -> bool:
        return self.first_view.cuts_off or self.second_view.cuts_off

    def lr_at(self, done: int) -> float:
        """Return the learning rate of the step that follows `done` steps: linear warm-up, then linear decay."""
        if done < self.warmup_steps:
            return self.lr * done / self.warmup_steps
        end = self.decay_steps or self.max_steps
        return self.lr * max(0, end - done) / max(1, end - self.warmup_steps)
