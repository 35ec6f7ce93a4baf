"""Where data comes from when the user gives no file: the sample in this package, and the Hugging Face Hub."""

import tarfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from simcse_core.errors import InputError, first_line

SAMPLE = Path(__file__).parent / "sample"
PAPER_REPO = "princeton-nlp/datasets-for-simcse"
PAPER_REVISION = "e145e8bb659b2aa2669f32ef79cb4cdef6c58fef"
PAPER_FILES = {"corpus": "wiki1m_for_simcse.txt", "triplets": "nli_for_simcse.csv"}


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """A folder in the `datasets` cache, which `build` fills once. It appears whole or not at all."""
    from datasets import config

    folder = Path(config.HF_DATASETS_CACHE) / "simcse" / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"), TemporaryDirectory(dir=folder.parent) as scratch:
            if not folder.exists():
                (draft := Path(scratch) / "draft").mkdir()
                build(draft)
                draft.rename(folder)
    return folder


def paper_file(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(PAPER_REPO, name, repo_type="dataset", revision=PAPER_REVISION))
    except Exception as error:  # the Hub client's errors share no base class
        raise InputError(
            f"Cannot fetch {name} from the Hub data set {PAPER_REPO} ({first_line(error)[:100]}). "
            "Give a local folder with data.dir=DIR, or try scale=sample"
        ) from error


def paper_senteval() -> Path:
    def unpack(folder: Path) -> None:
        with tarfile.open(paper_file("senteval.tar")) as archive:
            archive.extractall(folder, filter="data")

    return cached(f"senteval-{PAPER_REVISION[:12]}", unpack)


def senteval(data_dir: str | Path | None) -> Path:
    """The folder of the standard tasks."""
    return Path(data_dir).expanduser() / "senteval" if data_dir else paper_senteval()


def hub_dataset(spec: str) -> Any:
    """The data set `owner/name[:config[:split]][@revision]`. The default split is `train`."""
    from datasets import load_dataset

    path, _, revision = spec.partition("@")
    name, config, split = [*path.split(":"), "", ""][:3]
    try:
        return load_dataset(name, config or None, split=split or "train", revision=revision or None)
    except Exception as error:
        raise InputError(f"{spec} is neither a file nor a Hub data set that loads ({first_line(error)})") from error
