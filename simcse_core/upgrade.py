"""Everything that knows an older stored format: of saved models, checkpoints and search indexes.

The rest of simcse_core sees only today's records. Nothing here imports torch.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

# A saved model's simcse.json. Format 2 added `template` and the pooler `last`. Format 3 added these, and `avg_top2`.
MODEL_FORMAT = 3
DEFAULTS_OF_FORMAT_3 = {
    "query_template": None,
    "document_template": None,
    "own_modules": 0,
    "normalizes": False,
    "truncate_dim": None,
    "lower_case": False,
}


def model_record(stored: dict[str, Any]) -> dict[str, Any]:
    """Fill in the fields that an older simcse.json lacks. The earliest ones listed no files and no digests."""
    return {"post": None, "template": None, **DEFAULTS_OF_FORMAT_3, "files": [], "digests": {}} | stored


def in_oldest_format(record: dict[str, Any]) -> dict[str, Any]:
    """Choose the oldest format that holds a record, so that an earlier release refuses only what it would misread."""
    stored = {field: value for field, value in record.items() if value or field not in DEFAULTS_OF_FORMAT_3}
    if stored.keys() & DEFAULTS_OF_FORMAT_3.keys() or record["pooler"] == "avg_top2":
        return {"format_version": 3} | stored
    return {"format_version": 2 if record["template"] or record["pooler"] == "last" else 1} | stored


def st_files_are_as_saved(record: dict[str, Any], digest: Callable[[], str], st_settings: Callable[[], Any]) -> bool:
    """Tell whether a saved model's sentence-transformers files are still those that were written with its record."""
    if "library_files" in record:
        return record["library_files"] == digest()
    # Release 0.1.0 stored no digest. It also wrote no "__version__", which sentence-transformers does when it saves.
    return "__version__" not in st_settings()


def trainer_state(stored: dict[str, Any]) -> dict[str, Any]:
    """The first release had no method but SBERT, whose classifier it kept beside the encoder."""
    weights = {re.sub(r"^classifier\.", "method.classifier.", name): w for name, w in stored["weights"].items()}
    return {"method": {}} | stored | {"weights": weights}


def embeddings_in_release_0_1(encoder: Any, text: str, is_pooler_given: bool) -> Iterator[Any]:
    """Yield what release 0.1.0 made of a text with this `Encoder`, as a [1, H] tensor, where that may differ today.

    That release ignored a document's prompt and `truncate_dim`, and sent a plain BERT through its next-sentence layer.
    An index that it built is recognised by such an embedding.
    """
    if encoder.maker == "this project":
        return
    pooled = encoder.pool(encoder.tokenize([text]))
    if encoder.maker == "sentence-transformers":
        yield pooled
    elif not is_pooler_given and (next_sentence_layer := getattr(encoder.backbone, "pooler", None)) is not None:
        yield next_sentence_layer(pooled[:, None])
