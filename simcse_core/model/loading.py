"""Load the parts of a model, and decide its pooler, head and templates. `Encoder.load` then puts them together."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from tokenizers import normalizers
from torch import Tensor, nn

from simcse_core.errors import InputError
from simcse_core.model import post
from simcse_core.model.dropout import configured_rates
from simcse_core.model.metadata import ST_SETTINGS, read_metadata
from simcse_core.model.model_files import HEAD_WEIGHTS, POST_WEIGHTS, changed_weights, find_file, read_json
from simcse_core.model.pretrained import Pretrained
from simcse_core.model.sentence_transformer import NotTrainableError, OwnModules, SentenceTransformerModel
from simcse_core.settings import TEXT_SLOT, Head, Pooler, TextRole


@dataclass(frozen=True)
class Choices:
    """What a caller asks for. None leaves the choice to the model."""

    pooler: Pooler | None = None
    head: Head | None = None
    templates: dict[TextRole, str | None] = field(default_factory=dict)


class LoadedModel:
    """A model's backbone, tokenizer and metadata, with any modules that sentence-transformers puts after them."""

    def __init__(self, source: Pretrained, choices: Choices, dropout: float | None) -> None:
        self.source, self.choices = source, choices
        self.metadata = read_metadata(source.name, source.revision, pooler_given=choices.pooler is not None)
        self.st_model: SentenceTransformerModel | None = None
        self.own_modules: OwnModules | None = None
        if self.metadata.maker == "sentence-transformers" or self.metadata.own_modules:
            self.st_model = SentenceTransformerModel(source)
            if not self.st_model.starts_with_a_transformer:
                raise self.not_trainable("it does not start with one transformer of text")
            if self.metadata.maker == "sentence-transformers":
                self.metadata = self.st_model.metadata()
            self.own_modules = OwnModules(self.st_model, self.metadata.own_modules)
        self._load_transformer(dropout)

    def _load_transformer(self, dropout: float | None) -> None:
        source, st_model = self.source, self.st_model
        is_nested = st_model and not source.is_a_whole_transformer()  # it is in a subfolder, or under an adapter
        config = st_model.copy_of_config() if st_model and is_nested else source.config()
        self.stock_rates = configured_rates(config)
        if dropout is not None:  # set before the build, since some architectures omit a dropout whose rate is zero
            config.update(dict.fromkeys(self.stock_rates, float(dropout)))
        if st_model and is_nested:
            self.backbone, self.has_next_sentence_layer = st_model.merged_backbone(config), False
        else:
            # sentence-transformers may have read these weights already, but it fills missing ones at random.
            self.tokenizer = source.tokenizer()
            self.backbone, self.has_next_sentence_layer = source.backbone(config, self.tokenizer)
        if st_model:
            self.tokenizer = st_model.model[0].tokenizer  # which has the model's length limit, and any lower-casing
        elif self.metadata.lower_case:
            backend = self.tokenizer.backend_tokenizer
            backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [backend.normalizer])])

    def not_trainable(self, reason: str) -> NotTrainableError:
        assert self.st_model
        return NotTrainableError(self.st_model, reason, self.choices.pooler, self.choices.templates)

    def encoder_arguments(self, choices: Choices) -> dict[str, Any]:
        """Return the arguments of `Encoder`: the caller's choices where there are any, and otherwise the model's."""
        saved, pooler = self.metadata, choices.pooler or self.metadata.pooler
        if pooler == "own" and not saved.own_modules:
            raise InputError(f"{self.source.name} has no modules after its transformer. Leave the pooler to auto")
        if pooler != saved.pooler:  # the model keeps how it reads text, but nothing that followed its pooling
            saved = replace(saved, head=None, own_modules=0, normalizes=False, truncate_dim=None)
            if pooler == "mask":  # its prompts have no mask
                saved = replace(saved, query_template=None, document_template=None)
        saved_head = None if saved.is_a_guess and not self.has_next_sentence_layer else saved.head
        template = saved.template if choices.templates.get(None) is None else choices.templates[None]
        # sentence-transformers gives a query or a document no prompt but its own, even if there is a default one.
        no_prompt = TEXT_SLOT if saved.maker == "sentence-transformers" and template == saved.template else None
        return {
            "backbone": self.backbone,
            "tokenizer": self.tokenizer,
            "pooler": pooler,
            "head": choices.head or saved_head or ("train" if pooler == "cls" else "none"),
            "template": template,
            "query_template": choices.templates.get("query") or saved.query_template or no_prompt,
            "document_template": choices.templates.get("document") or saved.document_template or no_prompt,
            "own_modules": self.own_modules if saved.own_modules else None,
            "normalizes": saved.normalizes,
            "truncate_dim": saved.truncate_dim,
        }

    def st_settings(self) -> dict[str, Any]:
        """Return the prompts and other settings of sentence-transformers, which a fine-tuned model inherits."""
        has_them = self.metadata.maker in ("this project", "sentence-transformers")
        return read_json(self.source.name, self.source.revision, ST_SETTINGS) if has_them else {}

    def head_weights(self, pooler: Pooler, required: bool) -> dict[str, Tensor] | None:
        """Return the weights of the head that came with the model, if it should be used under this pooler."""
        saved = self.metadata
        if saved.maker == "this project":
            if saved.head != "none" and (pooler == "own") == (saved.pooler == "own"):  # `own` has a width of its own
                return self._weights_in(HEAD_WEIGHTS)
        elif self.has_next_sentence_layer and pooler != "own":  # the authors' checkpoints keep the head in that layer
            dense = getattr(getattr(self.backbone, "pooler", None), "dense", None)
            if dense and (required or (saved.maker == "authors" and saved.head == "keep")):
                return dense.state_dict()
        if required:
            raise InputError(f"{self.source.name} has no trained head to keep: use it without one")
        return None

    def load_post(self, pooler: Pooler, head: Head, template: str | None) -> nn.Linear | post.Flow | None:
        """Return any saved whitening or flow, unless it was fitted on other embeddings than these settings give."""
        saved = self.metadata
        if not saved.post:
            return None
        if (pooler, template, head == "keep") != (saved.pooler, saved.template, saved.head == "keep"):
            lost = f"The {saved.post['kind']} of {self.source.name} is left out"
            self.source.warnings.append(f"{lost}, since it was fitted under another pooler, head or template")
            return None
        module = post.from_shape(**saved.post)
        module.load_state_dict(self._weights_in(POST_WEIGHTS))
        return module

    def _weights_in(self, file: str) -> dict[str, Tensor]:
        return load_file(str(find_file(self.source.name, file, self.source.revision)))

    def warnings(self, head: Head) -> list[str]:
        name, found = self.source.name, list(self.source.warnings)
        if self.metadata.maker == "this project" and Path(name).is_dir() and (file := changed_weights(Path(name))):
            found.append(f"{Path(name, file)} is not as it was saved. If you did not change it, it is damaged")
        if self.metadata.is_a_guess and not (self.choices.pooler or self.choices.head):
            pooled = "through its head" if head == "keep" else "before any head"
            found.append(f"{name} does not record its pooler, so it gets [CLS], {pooled}. Name a pooler to choose")
        return found
