"""`SimCSE`: embed, compare and search sentences, with the interface of the class in the authors' `simcse` package."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch
from torch.utils.data import DataLoader

from simcse_core import upgrade
from simcse_core.data.rows.columns import SENTENCES
from simcse_core.data.rows.tables import rows_of_all_splits
from simcse_core.data.rows.text import EVERY_SPLIT, ReadOptions
from simcse_core.device.hardware import fallback_warning, pick_device
from simcse_core.errors import InputError, check_choice
from simcse_core.evaluation.metrics import unit
from simcse_core.inference import for_mteb
from simcse_core.inference.index import Hits, Index, is_same_signature
from simcse_core.model.encoder import Encoder
from simcse_core.model.sentence_transformer import NotTrainableError, SentenceTransformerModel
from simcse_core.settings import POOLER_ALIASES, Head, Pooler, TextRole

# The authors' names: their "cls" goes through the head, and "cls_before_pooler" is the raw state.
POOLERS: dict[str, tuple[Pooler, Head]] = {
    **{name: (name, "none") for name in get_args(Pooler)},
    **{name: (pooler, "none") for name, pooler in POOLER_ALIASES.items()},
    "cls": ("cls", "keep"),
    "cls_before_pooler": ("cls", "none"),
}
SIGNATURE = "An index can be searched only with the model that built it."

Text = str | Iterable[str]
File = str | PathLike[str]
Device = str | torch.device | None


class SimCSE:
    def __init__(
        self,
        model_name_or_path: File,
        device: Device = None,
        num_cells: int = 100,
        num_cells_in_search: int = 10,
        pooler: str | None = None,
        template: str | None = None,
        trust_remote_code: bool = False,
        query_template: str | None = None,
        document_template: str | None = None,
    ) -> None:
        """By default the model gets its own pooler and templates. Search is exact, so `num_cells*` are ignored."""
        self.name, self._is_pooler_given = str(model_name_or_path), pooler is not None
        if pooler is not None:
            check_choice("pooler", pooler, POOLERS)
        pooling, head = POOLERS[pooler] if pooler else (None, None)
        self.encoder: Encoder | SentenceTransformerModel
        try:
            self.encoder = Encoder.load(
                self.name,
                pooler=pooling,
                head=head,
                trained_head=True,
                template=template,
                query_template=query_template,
                document_template=document_template,
                trust_remote_code=trust_remote_code,
            )
            self.model, self.tokenizer = self.encoder.backbone, self.encoder.tokenizer
            self.pooler = pooler or _authors_name_of_pooler(self.encoder)
        except NotTrainableError as refusal:
            self.encoder = refusal.fallback()
            self.model, self.tokenizer = self.encoder.model, getattr(self.encoder.model, "tokenizer", None)
            self.pooler = "own"
        for text in self.encoder.warnings:
            warnings.warn(text, stacklevel=2)
        if device is None and (warning := fallback_warning()):
            warnings.warn(warning, stacklevel=2)
        self.device = str(device or pick_device())
        self.index: Index | None = None

    def encode(
        self,
        sentence: Text,
        device: Device = None,
        return_numpy: bool = False,
        normalize_to_unit: bool = True,
        keepdim: bool = False,
        batch_size: int = 64,
        max_length: int | None = None,
        role: TextRole = None,
        **from_mteb: Any,
    ) -> Any:
        """Return a tensor on the CPU, or an array: [H] for one string unless `keepdim`, and [N, H] for a list.

        A text is cut at the model's own limit, unless `max_length` is lower.
        """
        encoder, wanted = self.encoder, torch.device(device or self.device)
        if encoder.device != wanted:
            encoder.to(wanted)
        if isinstance(sentence, DataLoader) and "task_metadata" in from_mteb:
            return for_mteb.encode(encoder, sentence, from_mteb.get("prompt_type"))
        if from_mteb:
            raise TypeError(f"encode() got an unexpected keyword argument {next(iter(from_mteb))!r}")
        vectors = encoder.encode(_as_list(sentence), max_length, role, batch_size)
        if normalize_to_unit:
            vectors = unit(vectors).astype(np.float32)
        if isinstance(sentence, str) and not keepdim:
            vectors = vectors[0]
        return vectors if return_numpy else torch.from_numpy(vectors)

    def encode_query(self, sentence: Text, *arguments: Any, **options: Any) -> Any:
        """Like `encode`, with the model's prompt for a query."""
        return self.encode(sentence, *arguments, **dict[str, Any](options, role="query"))

    def encode_document(self, sentence: Text, *arguments: Any, **options: Any) -> Any:
        """Like `encode`, with the model's prompt for a document."""
        return self.encode(sentence, *arguments, **dict[str, Any](options, role="document"))

    def similarity(
        self, queries: Text | np.ndarray, keys: Text | np.ndarray | torch.Tensor, device: Device = None
    ) -> Any:
        """Return cosines: [N, M] for a list of queries, [M] for one query, and a float for one query and one key.

        If both are embeddings, as they are from MTEB, the result is a tensor [N, M].
        """
        if for_mteb.are_vectors(queries) and for_mteb.are_vectors(keys):
            return for_mteb.unit_rows(queries) @ for_mteb.unit_rows(keys).T
        embedded = keys if for_mteb.are_vectors(keys) else self.encode(keys, device)
        vectors = (
            embedded.detach().cpu().float().numpy() if isinstance(embedded, torch.Tensor) else np.asarray(embedded)
        )
        unit_keys = unit(np.atleast_2d(vectors)).astype(np.float32)
        scores = self.encode(queries, device, return_numpy=True, keepdim=True) @ unit_keys.T
        if not isinstance(queries, str):
            return scores
        return float(scores[0, 0]) if vectors.ndim == 1 else scores[0]

    def similarity_pairwise(self, first: np.ndarray, second: np.ndarray) -> torch.Tensor:
        """Return the cosines of two sets of embeddings, row by row. MTEB calls this."""
        return (for_mteb.unit_rows(first) * for_mteb.unit_rows(second)).sum(1)

    @property
    def mteb_model_meta(self) -> Any:
        return for_mteb.model_meta(self.encoder, self.name)

    def build_index(
        self,
        sentences_or_file_path: Iterable[str] | File,
        use_faiss: bool | None = None,
        faiss_fast: bool = False,
        device: Device = None,
        batch_size: int = 64,
        column: str | None = None,
        encoding: str = "utf-8",
    ) -> None:
        """Index a list, or a file in any format that a corpus may have. Search is exact, so `faiss_fast` is ignored."""
        sentences = _sentences_of(sentences_or_file_path, column, encoding)
        embeddings = self.encode_document(sentences, device, return_numpy=True, batch_size=batch_size)
        self.index = Index(sentences, embeddings, bool(use_faiss))

    def add_to_index(
        self,
        sentences_or_file_path: Iterable[str] | File,
        device: Device = None,
        batch_size: int = 64,
        column: str | None = None,
        encoding: str = "utf-8",
    ) -> None:
        index, sentences = self._require_index(), _sentences_of(sentences_or_file_path, column, encoding)
        index.add(sentences, self.encode_document(sentences, device, return_numpy=True, batch_size=batch_size))

    def search(self, queries: Text, threshold: float = 0.6, top_k: int = 5, device: Device = None) -> Hits | list[Hits]:
        """Return (sentence, cosine) pairs, best first: one list for one query, and a list of lists for many."""
        if isinstance(threshold, str | torch.device | None):
            raise TypeError("The order is search(queries, threshold, top_k): give the device as device=")
        found = self._require_index().search(
            self.encode_query(queries, device, return_numpy=True, keepdim=True), threshold, top_k
        )
        return found[0] if isinstance(queries, str) else found

    def save_index(self, path: File) -> None:
        self._require_index().save(Path(path), self.encode_document(SIGNATURE, return_numpy=True))

    def load_index(self, path: File, use_faiss: bool = False) -> None:
        index, signature = Index.load(Path(path), use_faiss)
        if is_same_signature(signature, self.encode_document(SIGNATURE, return_numpy=True)):
            self.index = index
        elif self._is_older_signature(signature):  # the same model, so embed the index's sentences again
            self.build_index(index.sentences, use_faiss)
        else:
            raise InputError(f"{path} was built with another model or pooler. Load that one, or build the index again")

    @torch.no_grad()
    def _is_older_signature(self, signature: np.ndarray) -> bool:
        if not isinstance(self.encoder, Encoder):
            return False
        older = upgrade.embeddings_in_release_0_1(self.encoder, SIGNATURE, self._is_pooler_given)
        return any(is_same_signature(signature, unit(embedding.cpu().numpy())[0]) for embedding in older)

    def _require_index(self) -> Index:
        if self.index is None:
            raise InputError("There is no index yet: call build_index or load_index first")
        return self.index


def _sentences_of(source: Iterable[str] | File, column: str | None, encoding: str) -> list[str]:
    """An index takes the rows of every split."""
    if not isinstance(source, str | PathLike):
        return _as_list(source)
    columns = replace(SENTENCES, setting="column=NAME").named(None if column is None else [column])
    rows = rows_of_all_splits(Path(source), columns, ReadOptions(encoding, EVERY_SPLIT))
    return [cells[0] for _, cells, _ in rows if cells and cells[0]]


def _authors_name_of_pooler(encoder: Encoder) -> str:
    if encoder.pooler == "cls" and encoder.head_use != "keep":
        return "cls_before_pooler"
    return encoder.pooler


def _as_list(text: Text) -> list[str]:
    if isinstance(text, Mapping) or hasattr(text, "columns"):  # a loop over a dict or a DataFrame gives its keys
        raise InputError(
            f'A {type(text).__name__} is not a list of texts. Give one column, as in table["text"], or .values()'
        )
    texts = [text] if isinstance(text, str) else list(text)
    for i, item in enumerate(texts):
        if not isinstance(item, str):
            raise InputError(f"Item {i} is {item!r}, not text")
    return [str(item) for item in texts]
