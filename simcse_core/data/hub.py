"""Where data comes from when the user gives no file: the sample in this package, and the Hugging Face Hub."""

import hashlib
import tarfile
from itertools import islice
from pathlib import Path
from typing import Any

from simcse_core.data.cache import cached, folder_in_cache
from simcse_core.errors import InputError, cause_on_the_hub

SAMPLE = Path(__file__).parent / "sample"
PAPER_REPO = "princeton-nlp/datasets-for-simcse"
PAPER_REVISION = "e145e8bb659b2aa2669f32ef79cb4cdef6c58fef"
PAPER_FILES = {"corpus": "wiki1m_for_simcse.txt", "triplets": "nli_for_simcse.csv"}
SENTEVAL, SENTEVAL_IN_CACHE = "senteval.tar", f"senteval-{PAPER_REVISION[:12]}"
# The start of the paper's corpus, on which our repeatable results are trained.
HEAD, HEAD_LINES = "wiki1m_head", 11_914
HEAD_SHA256 = "423e56115d182ab21d4f413473f6f615888d140fec81f06a750297b5940aa190"
SNLI, MNLI = "stanfordnlp/snli", "nyu-mll/multi_nli"
QQP, FLICKR30K = "sentence-transformers/quora-duplicates:pair", "sentence-transformers/flickr30k-captions"
REVISIONS = {
    SNLI: "cdb5c3d5eed6ead6e5a341c8e56e669bb666725b",
    MNLI: "da70db2af9d09693783c3320c4249840212ee221",
    QQP: "451a4850bd141edb44ade1b5828c259abd762cdb",
    FLICKR30K: "0ef0ce31492fd8dc161ed483a40d3c4894f9a8c1",
}
SNLI_AND_MNLI = "SNLI+MNLI"
DEFAULT_SOURCES = (*PAPER_FILES.values(), SNLI_AND_MNLI, QQP, FLICKR30K)  # under the names that a run records
# The paper's counts, from its Table 4 and its recipes: by source, and for NLI by label.
PAPER_ROWS = {"corpus": 1_000_000, "triplets": 275_601, "qqp": 134_000, "flickr30k": 318_000, "paranmt": 5_000_000}
PAPER_ROWS |= {"entailment": 314_000, "neutral": 314_000, "contradiction": 314_000, "all": 942_000}


def is_a_file_of_the_paper(name: str, rows: int) -> bool:
    """Recognise a user's download of the paper's sentences or triplets, by both its name and its size."""
    file = name.partition(",")[0]
    return any(file == PAPER_FILES[kind] and abs(rows / PAPER_ROWS[kind] - 1) < 0.01 for kind in PAPER_FILES)


def paper_file(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(PAPER_REPO, name, repo_type="dataset", revision=PAPER_REVISION))
    except Exception as error:  # the Hub client's errors share no base class
        raise InputError(
            f"Cannot fetch {name} from the Hub data set {PAPER_REPO} ({cause_on_the_hub(error)}). {instead_of(name)}"
        ) from error


def instead_of(name: str) -> str:
    """Tell the user what to do when this one of the paper's files cannot be fetched."""
    if name == SENTEVAL:
        return "It holds STS-B and the other standard tasks. Give a local folder with data.dir=DIR"
    return "Give a local folder with data.dir=DIR, or try scale=sample"


def head_of_the_corpus(data_dir: Path | None) -> Path:
    """Return the copy in `data_dir`, or else the first lines of the Hub's file. Either must match `HEAD_SHA256`."""
    name = f"{HEAD}.txt"

    def cut(folder: Path) -> None:
        with paper_file(PAPER_FILES["corpus"]).open("rb") as whole:
            (folder / name).write_bytes(b"".join(islice(whole, HEAD_LINES)))

    if data_dir is None or not (path := data_dir / name).is_file():
        path = cached(f"{HEAD}-{PAPER_REVISION[:12]}", cut) / name
    text = path.read_text(encoding="utf-8-sig", errors="replace")  # whatever its line endings
    if hashlib.sha256(text.encode()).hexdigest() != HEAD_SHA256:
        raise InputError(
            f"{path} is not the text that data.corpus={HEAD} stands for, so it would not repeat our results. "
            "To train on it all the same, give its path"
        )
    return path


def senteval(data_dir: str | Path | None) -> Path:
    """Return the folder of the standard tasks: the one in `data_dir`, or else the paper's copy from the Hub."""
    if data_dir:
        return Path(data_dir).expanduser() / "senteval"

    def unpack(folder: Path) -> None:
        path = paper_file(SENTEVAL)
        try:
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
        except (tarfile.TarError, EOFError) as error:
            raise InputError(f"{path.resolve()} is damaged. Delete it, and it will be fetched again") from error

    return cached(SENTEVAL_IN_CACHE, unpack)


def has_fetched_senteval() -> bool:
    return folder_in_cache(SENTEVAL_IN_CACHE).is_dir()


def pinned_dataset(name: str) -> Any:
    return hub_dataset(f"{name}@{REVISIONS[name]}")


def hub_dataset(spec: str) -> Any:
    """Load the data set `owner/name[:config[:split]][@revision]`. The default split is `train`."""
    from datasets import load_dataset

    path, _, revision = spec.partition("@")
    name, config, split = [*path.split(":"), "", ""][:3]
    try:
        return load_dataset(name, config or None, split=split or "train", revision=revision or None)
    except Exception as error:  # the library's errors share no base class
        raise InputError(
            f"{spec} is neither a file nor a Hub data set that loads ({cause_on_the_hub(error)})"
        ) from error
