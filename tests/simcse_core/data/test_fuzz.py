"""Whatever a file holds, a reader gives rows or one line of refusal."""

import gzip
import os
import resource
import sys
from pathlib import Path
from random import Random

import pandas as pd
import pytest
import runs

from simcse_core import InputError, load_corpus, load_scored_pairs
from simcse_core.data import classification_tasks, pair_tasks, retrieval_tasks, supervised

SECONDS, MORE_MEMORY = 120, 2 * 10**9  # of processor time, and bytes: past either, the process is ended
PIECES = [b'"', b",", b"\t", b";", b"|", b"\n", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b"[", b"{", b"]", b"}", b" "]
PIECES += [b"null", b"NaN", b"1e999", b"9" * 5000, b"\\ud800", b"split", b"test", b"label", b"[[]]", "²句".encode()]
FRAME = pd.DataFrame(
    [[f"a cat, {i}", f'a "dog" {i % 7}', i % 2] for i in range(24)], columns=["sentence1", "sentence2", "label"]
)
READERS = [
    load_corpus,
    lambda path: load_corpus(path, columns=[1]),
    lambda path: load_corpus(path, encoding="utf-16"),
    lambda path: load_corpus(path, paired=True, columns=["sentence1", "sentence2"]),
    lambda path: load_scored_pairs(path, (0, 1), 0.5),
    lambda path: supervised.load_nli(str(path), None),
    lambda path: supervised.load_qqp(str(path), None),
    lambda path: pair_tasks.load_pairs("t", path, "similarity", ["0", "1", "2"]),
    lambda path: pair_tasks.load_pairs("t", path, "pairs"),
    lambda path: classification_tasks.load_classification("t", path, ["sentence1", "label"], None),
    lambda path: retrieval_tasks.load_query_pairs("t", path, None),
]


def clean_files():
    FRAME.to_excel("clean.xlsx", index=False)
    return {
        "f.csv": FRAME.to_csv(index=False).encode(),
        "f.txt": FRAME.to_csv(index=False, sep="\t").encode(),
        "f.tsv.gz": gzip.compress(FRAME.to_csv(index=False, sep="\t").encode(), mtime=0),
        "f.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
        "f.json": FRAME.to_json(orient="records").encode(),
        "f.parquet": FRAME.to_parquet(),
        "f.xlsx": Path("clean.xlsx").read_bytes(),
    }


def mutated(content, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(min(len(content), rng.choice([40, len(content)])) + 1)
        end = start + rng.choice([0, 1, 1, 10, len(content)])
        piece = rng.choice([b"", rng.choice(PIECES), rng.choice(PIECES) * rng.choice([2, 200]), rng.randbytes(4)])
        content = content[:start] + piece + content[end:]
    return content


def fuzz(seeds):
    """In a process of its own, which the caps can end."""
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + MORE_MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)
    files, read, refused = clean_files(), 0, 0
    for seed in seeds:
        rng = Random(seed)
        path = Path(rng.choice(list(files)))
        path.write_bytes(mutated(files[path.name], rng))
        for reader in READERS:
            try:
                reader(path)
                read += 1
            except InputError as error:
                refused += 1
                assert path.name in str(error) and "\n" not in str(error) and len(str(error)) < 600, (seed, error)
            except Exception as error:
                raise AssertionError(f"seed {seed}") from error
    assert min(read, refused) > len(seeds) / 2


MORE_SEEDS = [pytest.param(range(start, start + 360), marks=pytest.mark.slow) for start in range(60, 1500, 360)]


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("seeds", [range(60), *MORE_SEEDS], ids=str)
def test_mutated_files(seeds):
    assert runs.finish(runs.call(Path(__file__), "fuzz", seeds)) == 0
