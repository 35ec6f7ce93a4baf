"""Load the parts of a Hugging Face model, from the Hub or a folder. Any failure becomes a one-line error."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding, AutoTokenizer

from simcse_core.errors import InputError, first_line, is_out_of_memory
from simcse_core.model.metadata import T5_FAMILY, is_from_authors_trainer
from simcse_core.model.model_files import find_file, why_folder_is_unreadable

# By default transformers keeps the stored dtype, and swaps in kernels from the Hub that no run would record.
LOADING = {"dtype": torch.float32, "use_kernels": False, "output_loading_info": True}
# Without this, loading a .bin file asks the Hub to convert it, and the process waits for that as it exits.
NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
HOW_TO_TRUST = "If you have read it and trust it, set model.trust_remote_code=true (in Python, trust_remote_code=True)"


@dataclass(frozen=True)
class Pretrained:
    name: str
    revision: str | None = None
    trust_remote_code: bool = False  # never None, or transformers would ask on the terminal
    local_files_only: bool = False
    warnings: list[str] = field(default_factory=list)  # from everything that has been loaded so far

    def is_a_whole_transformer(self) -> bool:
        """Tell whether the model's top folder holds a transformer, with no adapter on it."""
        has_config = find_file(self.name, "config.json", self.revision) is not None
        return has_config and not find_file(self.name, "adapter_config.json", self.revision)

    def config(self) -> Any:
        return self._load(AutoConfig)

    def tokenizer(self) -> Any:
        tokenizer = self._load(AutoTokenizer)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(f"{self.name} has no tokenizer files, so every word would be unknown")
        return tokenizer

    def backbone(self, config: Any, tokenizer: Any) -> tuple[Any, bool]:
        """Return the model without any head, and whether BERT's next-sentence layer came with it."""
        if config.is_encoder_decoder and config.model_type not in T5_FAMILY:
            raise InputError(f"{self.name} is an encoder-decoder model, and only T5's encoder can be used alone")
        auto_class = AutoModelForTextEncoding if config.model_type in T5_FAMILY else AutoModel
        renaming = {}
        if is_from_authors_trainer(config.architectures):  # the head goes where their published checkpoints have it
            renaming["key_mapping"] = {r"^mlp\.": "pooler."}
        model, missing = self.model(auto_class, tokenizer, config=config, **renaming)
        has_unrun_code = "AutoModel" in getattr(config, "auto_map", {}) and not self.trust_remote_code
        about_its_code = f"It comes with code of its own, which is not run. {HOW_TO_TRUST}"
        if needed := sorted(key for key in missing if not key.startswith("pooler.")):
            lacks = f"{self.name} lacks {len(needed)} weights, which would be random. The first is {needed[0]}"
            raise InputError(f"{lacks}. {about_its_code}" if has_unrun_code else lacks)
        if has_unrun_code:
            self.warnings.append(f"{self.name} is loaded as a plain {config.model_type} model. {about_its_code}")
        return model, not missing

    def model(self, auto_class: Any, tokenizer: Any, **settings: Any) -> tuple[Any, list[str]]:
        """Return the model in fp32, and the names of the weights that it lacks."""
        model, report = self._load(auto_class, **LOADING, **settings)
        self._add_rows_for_added_tokens(model, tokenizer)
        return model, list(report["missing_keys"])

    @torch.no_grad()
    def _add_rows_for_added_tokens(self, model: Any, tokenizer: Any) -> None:
        """Each new embedding is the mean of the others, so that the model is the same at every load."""
        added = tokenizer.added_tokens_decoder
        rows, needed = getattr(model.config, "vocab_size", None), max(len(tokenizer), max(added, default=0) + 1)
        if rows is None or needed <= rows:
            return
        if not all(token in added for token in range(rows, needed)):
            raise InputError(f"{self.name} has another model's tokenizer: {needed:,} tokens, for {rows:,} embeddings")
        model.resize_token_embeddings(needed, mean_resizing=False)
        for layer in filter(None, (model.get_input_embeddings(), model.get_output_embeddings())):
            layer.weight[rows:] = layer.weight[:rows].mean(0)
        self.warnings.append(
            f"{self.name} has no embedding for {needed - rows:,} added tokens, such as {str(added[rows])!r}. "
            "Each starts as the mean of the others"
        )

    def _load(self, auto_class: Any, **settings: Any) -> Any:
        with self.loading():
            return auto_class.from_pretrained(
                self.name,
                revision=self.revision,
                trust_remote_code=self.trust_remote_code,
                local_files_only=self.local_files_only,
                **settings,
            )

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Wrap any library's call that loads this model, to turn its errors into one line."""
        was_set = NO_CONVERSION in os.environ
        os.environ.setdefault(NO_CONVERSION, "1")
        try:
            yield
        except Exception as error:  # its type depends on the library that raised it
            if isinstance(error, InputError) or is_out_of_memory(error):
                raise
            raise InputError(self._cause_of(error)) from error
        finally:
            if not was_set:
                os.environ.pop(NO_CONVERSION, None)

    def _cause_of(self, error: Exception) -> str:
        if "trust_remote_code" in str(error) and not self.trust_remote_code:
            return f"{self.name} needs Python code that comes with it. {HOW_TO_TRUST}"
        if Path(self.name).is_dir() and (cause := why_folder_is_unreadable(Path(self.name))):
            return cause
        return f"Cannot load the model {self.name}: {first_line(error)}"
