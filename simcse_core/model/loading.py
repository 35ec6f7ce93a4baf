"""Load a model as its maker meant it, with its pooling, head, prompts and length limit, or with what is asked for."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from safetensors.torch import load_file
from tokenizers import normalizers
from torch import nn

from simcse_core.errors import InputError, first_line
from simcse_core.model import post, saving
from simcse_core.model.dropout import configured_rates
from simcse_core.model.metadata import ST_SETTINGS, Metadata, read_metadata
from simcse_core.model.model_files import changed_weights, find_file, read_json
from simcse_core.model.pretrained import Pretrained
from simcse_core.model.sentence_transformer import NotTrainableError, OwnModules, SentenceTransformerModel
from simcse_core.settings import TEXT_SLOT, Head, Pooler, TextRole

if TYPE_CHECKING:
    from simcse_core.model.encoder import Encoder

E = TypeVar("E", bound="Encoder")

PROBE = "A Baker opens the window at 7."
SAME_WITHIN = 1e-4  # of the embedding's length


@dataclass(frozen=True)
class Choices:
    """What a caller asks for. None is the model's own."""

    pooler: Pooler | None
    head: Head | None
    dropout: float | None
    fast: bool
    seed: int
    trained_head: bool
    templates: dict[TextRole, str | None]


@dataclass(frozen=True)
class Parts:
    backbone: Any
    tokenizer: Any
    stock_rates: dict[str, float]
    has_pooler: bool  # whether BERT's next-sentence layer came with it


def load(kind: type[E], source: Pretrained, choices: Choices) -> E:
    name = source.name
    origin = read_metadata(name, source.revision, pooler_given=choices.pooler is not None)
    library = (
        SentenceTransformerModel(source) if origin.maker == "sentence-transformers" or origin.own_modules else None
    )
    if library and not library.starts_with_a_transformer:
        raise NotTrainableError(library, "it does not start with one transformer of text")
    if library and origin.maker != "us":
        origin = library.origin()
    parts = _parts_of(source, origin, library, choices.dropout)

    modules = OwnModules(library, origin.own_modules) if library and origin.own_modules else None
    if library and origin.maker != "us":
        _check_equals_the_library(kind, parts, origin, modules, library, choices.fast)
    if library:
        library.model[0].model = parts.backbone  # only now, so that the check had the library's own copy of it

    pooler = choices.pooler or origin.pooler
    assert pooler
    if pooler == "own" and not origin.own_modules:
        raise InputError(f"{name} has no modules of its own after its transformer. Leave the pooler to auto")
    if pooler != origin.pooler:
        origin, modules = _under_another_pooler(origin, pooler), None

    head = choices.head or _default_head(origin, pooler, parts.has_pooler)
    encoder = _assembled(kind, parts, origin, modules, replace(choices, pooler=pooler, head=head))
    encoder.stock_rates, encoder.warnings = parts.stock_rates, source.warnings
    if origin.maker in (
        "us",
        "sentence-transformers",
    ):  # a model that is trained from it keeps its prompts and the like
        encoder.library_settings = read_json(name, source.revision, ST_SETTINGS)
    for module in encoder.modules():
        if choices.dropout is not None and isinstance(module, nn.Dropout):
            module.p = choices.dropout
    with source.loading():
        _load_own_layers(encoder, source, origin, choices.trained_head, parts.has_pooler)
    if origin.maker == "us" and Path(name).is_dir() and (changed := changed_weights(Path(name))):
        encoder.warnings.append(
            f"{Path(name, changed)} is not as it was saved. If you did not change it, it is damaged"
        )
    if origin.is_a_guess and not (choices.pooler or choices.head):
        pooled = "through its head" if head == "keep" else "before any head"
        encoder.warnings.append(f"{name} does not record its pooler, so it gets [CLS], {pooled}. Name one to choose")
    return encoder.eval()


def _under_another_pooler(origin: Metadata, pooler: Pooler) -> Metadata:
    """A model keeps how it reads text, and nothing that followed its own pooling."""
    if pooler == "mask":  # which none of its prompts has
        origin = replace(origin, query_template=None, document_template=None)
    return replace(origin, own_modules=0, normalizes=False, truncate_dim=None)


def _parts_of(
    source: Pretrained, origin: Metadata, library: SentenceTransformerModel | None, dropout: float | None
) -> Parts:
    def with_dropout(config: Any) -> dict[str, float]:
        """It is set before the build, since some architectures leave out a dropout whose rate is zero."""
        return {} if dropout is None else dict.fromkeys(configured_rates(config), float(dropout))

    if library and not source.is_a_whole_transformer():  # it lies in a subfolder, or is an adapter on another
        config = library.model[0].auto_model.config
        backbone = library.merged_backbone(with_dropout(config))
        return Parts(backbone, library.model[0].tokenizer, configured_rates(config), has_pooler=False)
    config, tokenizer = source.config(), source.tokenizer()
    stock_rates = configured_rates(config)
    config.update(with_dropout(config))
    backbone, has_pooler = source.backbone(config, tokenizer)
    if library:  # whose tokenizer has the model's length limit, and any lower-casing
        return Parts(backbone, library.model[0].tokenizer, stock_rates, has_pooler)
    if origin.lower_case:
        steps = [normalizers.Lowercase(), *filter(None, [tokenizer.backend_tokenizer.normalizer])]
        tokenizer.backend_tokenizer.normalizer = normalizers.Sequence(steps)
    return Parts(backbone, tokenizer, stock_rates, has_pooler)


def _assembled(kind: type[E], parts: Parts, origin: Metadata, modules: OwnModules | None, choices: Choices) -> E:
    assert choices.pooler and choices.head
    typed = choices.templates
    template = origin.template if typed[None] is None else typed[None]
    # sentence-transformers gives a query or a document no prompt but its own, even where there is a default one.
    otherwise = TEXT_SLOT if origin.maker == "sentence-transformers" and template == origin.template else None
    encoder = kind(
        parts.backbone,
        parts.tokenizer,
        choices.pooler,
        choices.head,
        choices.fast,
        choices.seed,
        template,
        query_template=typed["query"] or origin.query_template or otherwise,
        document_template=typed["document"] or origin.document_template or otherwise,
        own_modules=modules,
    )
    encoder.normalizes, encoder.truncate_dim = origin.normalizes, origin.truncate_dim
    encoder.lower_case, encoder.maker = origin.lower_case, origin.maker
    return encoder


def _check_equals_the_library(
    kind: type[E],
    parts: Parts,
    origin: Metadata,
    modules: OwnModules | None,
    library: SentenceTransformerModel,
    fast: bool,
) -> None:
    """The library has more settings than could be listed, so both are tried on a short and a long text."""
    as_it_is = Choices(origin.pooler, "none", None, fast, 0, False, dict.fromkeys(library.prompts))
    try:
        difference = _difference(_assembled(kind, parts, origin, modules, as_it_is), library)
    except ValueError as error:  # ours or the library's, as from a Router with no default route
        difference = f"we cannot run it as sentence-transformers does ({first_line(error)})"
    if difference:
        raise NotTrainableError(library, difference)


def _difference(encoder: "Encoder", library: SentenceTransformerModel) -> str | None:
    long_text = " ".join([PROBE] * min(encoder.max_tokens, 2000))
    for role, prompt in library.prompts.items():
        theirs = library.model.preprocess([long_text], prompt=prompt, **({"task": role} if role else {}))["input_ids"]
        if encoder.templates[role].tokenize([long_text]) != theirs.tolist():
            return "sentence-transformers gives it other tokens than its tokenizer does"
        ours, theirs = encoder.encode([PROBE], role=role), library.encode([PROBE], role=role)
        if ours.shape != theirs.shape or np.linalg.norm(ours - theirs) > SAME_WITHIN * np.linalg.norm(theirs):
            return "sentence-transformers runs its transformer in a way of its own"
    return None


def _default_head(origin: Metadata, pooler: Pooler, has_trained_one: bool) -> Head:
    if origin.head and pooler == origin.pooler and (has_trained_one or not origin.is_a_guess):
        return origin.head
    return "train" if pooler == "cls" else "none"


def _load_own_layers(encoder: "Encoder", source: Pretrained, origin: Metadata, trained: bool, has_pooler: bool) -> None:
    """The head, and the whitening or flow, that the model was saved with."""

    def weights_in(file: str) -> Any:
        return load_file(str(find_file(source.name, file, source.revision)))

    keeps_head = encoder.head_use == "keep"
    required = trained and keeps_head
    if encoder.head is not None:
        dense = getattr(getattr(encoder.backbone, "pooler", None), "dense", None) if has_pooler else None
        authors_kept_it = origin.maker == "authors" and origin.head == "keep"
        if origin.maker == "us" and origin.head != "none" and (encoder.pooler == "own") == (origin.pooler == "own"):
            encoder.head.load_state_dict(weights_in(saving.HEAD_WEIGHTS))
            encoder.own_head = True
        elif dense and origin.maker != "us" and encoder.pooler != "own" and (required or authors_kept_it):
            encoder.head.load_state_dict(dense.state_dict())  # where the authors' checkpoints keep it
            encoder.own_head = True
        elif required:
            raise InputError(f"{source.name} has no trained head to keep: use it without one")
    as_saved = (origin.pooler, origin.template, origin.head == "keep")
    pooled_as_saved = (encoder.pooler, encoder.template.text, keeps_head) == as_saved
    if origin.post and pooled_as_saved:  # on other embeddings than it was fitted on, it would be wrong
        encoder.post = post.from_shape(**origin.post)
        encoder.post.load_state_dict(weights_in(saving.POST_WEIGHTS))
    elif origin.post:
        lost = f"The {origin.post['kind']} of {source.name} is left out"
        encoder.warnings.append(f"{lost}, since it was fitted under another pooler, head or template")
