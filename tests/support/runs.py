"""Start the command in another process, and read what it stored."""

import csv
import json
import multiprocessing
import os
import runpy
import sys
import time
from pathlib import Path

import numpy as np

from experiments.analysis import more_seeds
from experiments.analysis.stats import Difference
from experiments.cli import main

SIMCSE = str(Path(sys.executable).with_name("simcse"))

# Forked from a server that has done the imports, a command starts in a moment.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["experiments.running.study_rounds", "pyarrow", "transformers.models.bert.modeling_bert"]
)


def _command(argv, environment, prepare):
    os.environ.update(environment)
    if prepare:
        prepare()
    sys.exit(main(argv))


def start(argv, prepare=None):
    process = _CONTEXT.Process(target=_command, args=([str(arg) for arg in argv], dict(os.environ), prepare))
    process.start()
    return process


def _call(path, name, arguments, environment):
    os.environ.update(environment)
    runpy.run_path(path)[name](*arguments)


def call(path, name, *arguments):
    """Start a function of a test file, which another process cannot import by name."""
    process = _CONTEXT.Process(target=_call, args=(path, name, arguments, dict(os.environ)))
    process.start()
    return process


def finish(process):
    process.join(240)
    process.kill()
    return process.exitcode


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


class Folder:
    """A run folder, read as plain JSON and NumPy, so that the tests do not see it through the code that wrote it."""

    def __init__(self, path):
        self.path, self.model, self.checkpoint = path, path / "model", path / "checkpoint.pt"

    def result(self):
        return json.loads((self.path / "result.json").read_text())

    def history(self):
        return [json.loads(line) for line in (self.path / "history.jsonl").read_text().splitlines()]

    def arrays(self):
        with np.load(self.path / "arrays.npz") as stored:
            return dict(stored)

    def write_result(self, result):
        (self.path / "result.json").write_text(json.dumps(result))

    def fail(self, cause, diverged=False):
        (self.path / "result.json").unlink(missing_ok=True)
        failure = {"format_version": 1, "cause": cause, "diverged": diverged, "traceback": ""}
        (self.path / "failure.json").write_text(json.dumps(failure))


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def folders(output_dir):
    return [Folder(path.parent) for path in sorted(Path(output_dir).glob("runs/*/result.json"))]


def results(output_dir):
    return [folder.result() for folder in folders(output_dir)]


def numbers(output_dir):
    """Everything that each finished cell computed, by its hash."""
    return {
        folder.result()["id"]: (
            {key: folder.result()[key] for key in ("start", "best", "last", "scores", "changed")},
            folder.history(),
            {name: array.tolist() for name, array in folder.arrays().items()},
        )
        for folder in folders(output_dir)
    }


def studies(output_dir):
    return [json.loads(path.read_text()) for path in sorted(Path(output_dir).glob("studies/*.json"))]


def die_while_writing(name, skip):
    """In the command's process: write half of the named file, then die as `kill -9` would have it."""
    real, seen = os.fsync, []

    def fsync(descriptor):
        if name in os.readlink(f"/proc/self/fd/{descriptor}"):  # noqa: PTH115
            seen.append(name)
            if len(seen) > skip:
                os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
                os.kill(os.getpid(), 9)
        real(descriptor)

    os.fsync = fsync


def _wandb_records(path):
    """A .wandb file is a 7-byte header, then LevelDB's log format: 32 KiB blocks of length-prefixed fragments."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, whole = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (left := 32768 - at % 32768) < 7:
            at += left
            continue
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        whole, at = whole + data[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):  # a full record, or its last fragment
            yield Record.FromString(whole)
            whole = b""


def read_wandb(output_dir):
    def values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    found = []
    for path in sorted(Path(output_dir).glob("wandb/offline-run-*/*.wandb")):
        run = {"path": path.parent, "history": [], "summary": {}}
        for record in _wandb_records(path):
            if record.HasField("run"):
                about = record.run
                run |= {"id": about.run_id, "name": about.display_name, "group": about.run_group}
                run |= {"job_type": about.job_type, "config": values(about.config.update)}
            elif record.HasField("history"):
                run["history"].append(values(record.history.item))
            run["summary"] |= values(record.summary.update)
        found.append(run)
    return found


def open_until_five_seeds(set_attribute=setattr):
    """Keep every claim open until then. A toy's claims are seldom within reach of more seeds."""
    set_attribute(more_seeds, "_could_be_within", lambda found, *_: found.seeds < 5)
    set_attribute(more_seeds, "_could_be_significant", lambda *_: False)
    set_attribute(Difference, "p_value", lambda _: 0.5)


def die_while_claims_are_open(name, skip):
    open_until_five_seeds()
    die_while_writing(name, skip)
