"""A run's model/ folder. Users add to it and edit its card, so only the files that we wrote are moved or removed."""

import hashlib
import re
from pathlib import Path

from simcse_core.model import model_files
from simcse_core.model.model_files import RECORD

CARD = "README.md"
SEAL = re.compile(rb"\n<!-- simcse-ablations rewrites this card until you edit it: (\w+) -->\n")
# What we write, for a model whose record is damaged or lists no files.
USUAL_FILES = ["config.json", "model.safetensors", "head.safetensors", "post.safetensors", "modules.json"]
USUAL_FILES += ["tokenizer.json", "tokenizer_config.json", "sentence_bert_config.json"]
USUAL_FILES += ["config_sentence_transformers.json", "[0-9]_*/config.json", "[0-9]_*/model.safetensors"]


def sealed(card: str) -> bytes:
    """Append a digest to the card, from which a later edit can be told."""
    text = card.encode()
    return text + b"\n<!-- simcse-ablations rewrites this card until you edit it: %b -->\n" % _digest(text)


def _digest(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest()[:12].encode()


def has_users_card(folder: Path) -> bool:
    """Whether the user has edited the card. A card with no digest counts as edited, since nobody can tell."""
    if not (folder / CARD).exists():
        return False
    text = (folder / CARD).read_bytes()
    seal = SEAL.search(text)
    return not (seal and seal.end() == len(text) and seal[1] == _digest(text[: seal.start()]))


def our_files(folder: Path) -> list[Path]:
    """List the model's files that we wrote. The record is first, so that half a model never passes for a whole one."""
    if not (folder / RECORD).exists():
        return []
    listed = model_files.recorded_files(folder)
    files = [folder / name for name in listed] if listed else [p for usual in USUAL_FILES for p in folder.glob(usual)]
    card = [] if has_users_card(folder) else [folder / CARD]
    return [path for path in (folder / RECORD, *files, *card) if path.is_file()]


def is_damaged(folder: Path) -> bool:
    """Whether a file of ours is missing, fails its digest or cannot be parsed."""
    is_gone = (not (folder / name).exists() for name in model_files.recorded_files(folder))
    unreadable = map(model_files.why_file_is_unreadable, our_files(folder))
    return any(is_gone) or any(unreadable) or model_files.changed_weights(folder) is not None


def in_the_way(source: Path, target: Path) -> list[Path]:
    """List the files that `move` would overwrite, and the rest of any model of ours that is there."""
    same_names = (target / path.relative_to(source) for path in our_files(source) if path.name != CARD)
    return list(dict.fromkeys([*our_files(target), *filter(Path.exists, same_names)]))


def move(source: Path, target: Path) -> None:
    """Move a model that we saved in among any files of the user's. A card of theirs stays."""
    for path in reversed(our_files(source)):
        if path.name != CARD or not has_users_card(target):
            (place := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            path.replace(place)
