"""The real Hub clients, against a stand-in on the loopback interface."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import runs
import toys

from simcse_core import load_corpus, load_sts

PINNED = "e145e8bb659b2aa2669f32ef79cb4cdef6c58fef"
PAPER = f"/datasets/princeton-nlp/datasets-for-simcse/resolve/{PINNED}"
SCRIPT = """
import sys, datasets
from experiments.cli import main
datasets.config.USE_PARQUET_EXPORT = False  # that service has a host of its own
print([main(["train", *sys.argv[1:], *more.split()]) for more in (
    "data.corpus=null eval.tasks=[sts16] output_dir=paper",
    "data.corpus=someone/texts output_dir=named",
    "data.corpus=someone/absent",
    "pairs=supervised data.triplets=null",
)])
"""


@pytest.fixture
def hub(toy_data, models):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name in ("STS", "SICK"):
            tar.add(toy_data / "senteval" / name, name)
    texts = "".join(json.dumps({"text": text}) + "\n" for text in toys.SENTENCES[:30]).encode()
    listing = json.dumps([{"type": "file", "path": "train.jsonl", "size": len(texts), "oid": "1"}]).encode()
    info = json.dumps({"id": "someone/texts", "sha": PINNED, "siblings": [{"rfilename": "train.jsonl"}]}).encode()
    files = {
        f"{PAPER}/wiki1m_for_simcse.txt": (toy_data / "corpus.txt").read_bytes(),
        f"{PAPER}/senteval.tar": archive.getvalue(),
        f"/datasets/someone/texts/resolve/{PINNED}/train.jsonl": texts,
        "/api/datasets/someone/texts": info,
        f"/api/datasets/someone/texts/revision/{PINNED}": info,
        f"/api/datasets/someone/texts/tree/{PINNED}": listing,
        f"/api/datasets/someone/texts/paths-info/{PINNED}": listing,
    }
    for path in Path(models["bert"]).iterdir():
        files |= {f"/mirrored/bert/resolve/{revision}/{path.name}": path.read_bytes() for revision in ("main", PINNED)}

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = files.get(urlsplit(self.path).path)
            self.send_response(404 if body is None else 200)
            if body is None and "/mirrored/" in self.path:  # a mirror's 404 has none of the Hub's own headers
                self.send_header("Content-Length", "0")
                return self.end_headers()
            if body is None:
                self.send_header("X-Error-Code", "EntryNotFound" if "/absent" not in self.path else "RepoNotFound")
            self.send_header("X-Repo-Commit", PINNED)
            self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body or b"")

        do_GET = do_HEAD = do_POST = answer

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_papers_files_and_a_named_data_set(hub, quick, toy_data, tmp_path):
    environment = os.environ | {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path), "HF_DATASETS_CACHE": str(tmp_path / "d")}
    command = [sys.executable, "-c", SCRIPT, *quick, "data.dev=stsb_dev"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
    assert done.stdout.splitlines()[-1] == "[0, 0, 2, 2]", done.stderr
    paper, named = runs.results("paper")[0]["data"], runs.results("named")[0]["data"]
    assert paper["train"]["name"] == "wiki1m_for_simcse.txt"
    assert paper["train"]["hash"] == load_corpus(toy_data / "corpus.txt").digest
    assert paper["tests"]["sts16"]["hash"] == load_sts("sts16", toy_data).digest
    assert (named["train"]["name"], named["train"]["rows"]) == ("someone/texts", 30)
    absent, unfetched = done.stderr.splitlines()
    assert "neither a file nor a Hub data set" in absent
    assert "nli_for_simcse.csv" in unfetched and "data.dir" in unfetched


@pytest.mark.slow
def test_after_fetch_a_study_trains_with_no_network(hub, quick, tmp_path):
    environment = os.environ | {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path), "HF_DATASETS_CACHE": str(tmp_path / "d")}
    study = ["study=augmentation", "arms=[none,mlm15]", "seed=0", *quick, "eval.tasks=[sts16]"]
    study += ["model.name=mirrored/bert", "model.masked_lm=mirrored/bert", "data.corpus=null", "data.dev=stsb_dev"]

    def command(*words, **more):
        return subprocess.run([runs.SIMCSE, *words], env=environment | more, capture_output=True, text=True)

    unfetched = command("train", *study, HF_HUB_OFFLINE="1")
    assert unfetched.returncode == 2 and "simcse fetch" in unfetched.stderr
    fetched = command("fetch", *study, "device=cuda")
    assert f"HF_HUB_CACHE={tmp_path / 'hub'}" in fetched.stdout and not Path("outputs").exists(), fetched.stderr
    trained = command("train", *study, HF_HUB_OFFLINE="1")
    assert len(runs.results("outputs")) == 2, trained.stdout + trained.stderr


def test_wiki1m_head_is_cut_from_the_papers_file_and_must_be_the_very_text(simcse, quick, toy_data, monkeypatch):
    lines = (toy_data / "corpus.txt").read_bytes().splitlines(keepends=True)[:40]
    monkeypatch.setattr("simcse_core.data.hub.paper_file", lambda name: toy_data / "corpus.txt")
    monkeypatch.setattr("simcse_core.data.hub.HEAD_LINES", 40)
    assert "would not repeat our results" in simcse("train", *quick, "data.corpus=wiki1m_head", code=2).err
    monkeypatch.setattr("simcse_core.data.hub.HEAD_SHA256", hashlib.sha256(b"".join(lines)).hexdigest())
    simcse("train", *quick, "data.corpus=wiki1m_head")

    monkeypatch.setattr("simcse_core.data.hub.paper_file", lambda name: pytest.fail("the Hub was asked"))
    Path("wiki1m_head.txt").write_bytes(b"\xef\xbb\xbf" + b"".join(lines).replace(b"\n", b"\r\n"))
    for words in (["data.corpus=wiki1m_head", "data.dir=."], ["data.corpus=wiki1m_head.txt"]):
        assert "1 already finished" in simcse("train", *quick, *words).out
