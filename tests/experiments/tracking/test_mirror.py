"""Real offline runs, read back."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import runs
import wandb
import yaml
from PIL import Image
from wandb_workspaces.workspaces import Workspace

from experiments.config import CONF
from experiments.config.schema import Wandb
from experiments.tracking.mode import resolve
from simcse_core import Trainer


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    yield
    wandb.teardown()


def logged():
    return runs.read_wandb("outputs")


def test_one_run_a_cell_and_one_table(simcse, quick):
    command = ["train", *quick, "study=dropout", "arms=[p0,fixed]", "seeds=[0,1]"]
    assert "wandb sync outputs/wandb/offline-run-*" in simcse(*command).out
    simcse(*command)
    *cells, table = sorted(logged(), key=lambda run: run["job_type"])
    assert sorted(run["name"] for run in cells) == ["fixed seed 0", "fixed seed 1", "p0 seed 0", "p0 seed 1"]
    assert {run["group"] for run in (*cells, table)} == {"dropout"}
    for run in cells:
        folder = next(f for f in runs.folders("outputs") if f.result()["id"] == run["summary"]["cell"])
        config, result = run["config"], folder.result()
        assert run["name"] == f"{config['arm']} seed {config['seed']}" and config["train"]["max_steps"] == 4
        assert config["dropout"]["p"] == result["config"]["dropout"]["p"]
        assert run["summary"]["best/sample_pairs"] == result["best"]["dev"]
        for ours, theirs in (
            ("dev", "sample_pairs/spearman"),
            ("alignment", "sample_pairs/alignment"),
            ("loss", "train/loss"),
        ):
            expected = [(row["step"], row.get(ours)) for row in folder.history()]
            assert [(row["_step"], row.get(theirs)) for row in run["history"]] == expected
    [stored] = [json.loads(path.read_text()) for path in table["path"].rglob("*.table.json")]
    assert [row[:2] for row in stored["data"]] == [["p = 0", 2], ["Fixed 0.1", 2]]
    everything = repr([{key: run[key] for key in ("config", "summary", "history")} for run in logged()]) + repr(stored)
    assert "stsb" not in everything.lower().replace("-", "") and "paper" not in repr(stored)


def test_a_study_keeps_one_table_run_over_its_commands(simcse, quick):
    ids = set()
    for words in (["arms=[p0]", "seeds=[0]"], ["arms=[fixed]", "seeds=[0]"], ["arms=[p0]", "seeds=[1]"]):
        simcse("train", *quick, "study=dropout", *words)
        [table] = [run for run in logged() if run["job_type"] == "table"]
        ids.add(table["id"])
    [stored] = [
        json.loads(path.read_text()) for path in table["path"].rglob("*.table.json") if "table" in path.name[:6]
    ]
    assert len(ids) == 1 and [row[:2] for row in stored["data"]] == [["p = 0", 2], ["Fixed 0.1", 1]]


def keys_in(panel):
    """As the workspace's library wrote them for the server."""
    config = panel["config"]
    named = [config.get(axis) for axis in ("xAxis", "yAxis", "zAxis")] + [
        c["accessor"] for c in config.get("columns", [])
    ]
    named += [f"history:{metric}" for metric in config.get("metrics", [])]
    named += [f"config:{config['groupBy']}"] if "groupBy" in config else []
    return [key for key in named if key not in (None, "_step", "_runtime")]


def has(run, key):
    """The server keeps each top-level key of a config as {"value": ...}, and a path goes down by its dots."""
    section, _, path = key.partition(":")
    if section != "config":
        return path in (run["summary"] if section == "summary" else run["history"][-1])
    found = {name: {"value": value} for name, value in run["config"].items()}
    for step in path.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    return found is not None


@pytest.mark.parametrize(
    ("words", "setting"),
    [
        (["study=dropout", "arms=[p0,fixed]", "seed=0"], "config:dropout.value.p"),
        (["-m", "pairs=dropout,crop", "pairs.rate=0.1,0.2"], "config:pairs.value.rate"),
    ],
)
def test_every_key_that_a_panel_asks_for_is_in_a_logged_run(simcse, quick, words, setting):
    simcse("train", *quick, *words)
    simcse("dashboard")
    [workspace] = Path("outputs/wandb").glob("workspace-*.json")
    sections = json.loads(workspace.read_text())["section"]["panelBankConfig"]["sections"]
    asked = {key for section in sections for panel in section["panels"] for key in keys_in(panel)}
    cells = [run for run in logged() if run["job_type"] == "cell"]
    assert setting in asked and [key for key in asked if not any(has(run, key) for run in cells)] == []
    assert [key for run in cells for key in run["config"] if "." in key] == []


def tables_and_panels(simcse):
    """Return the rows of each logged table, by its key, after checking that the workspace shows every one."""
    simcse("dashboard")
    [run] = [run for run in logged() if run["job_type"] == "table"]
    [workspace] = [path.read_text() for path in Path("outputs/wandb").glob("workspace-*.json")]
    assert run["config"]["table"] in json.dumps(json.loads(workspace)["section"]["runSets"][0]["filters"])
    tables = {}
    for path in run["path"].rglob("*.table.json"):
        stored, key = json.loads(path.read_text()), path.name.partition("_")[0]
        tables[key] = [dict(zip(stored["columns"], row, strict=True)) for row in stored["data"]]
        assert f'"val": "{key}"' in workspace
    return tables


@pytest.fixture
def dots_for_images(monkeypatch):
    Image.new("1", (1, 1)).save("dot.png")
    dot = Path("dot.png").read_bytes()
    monkeypatch.setattr("experiments.report.charts.vega.render", lambda _: {"png": dot, "pdf": b""})


@pytest.mark.slow
def test_a_pruned_search_sends_its_effects_and_the_curves_of_its_stopped_points(simcse, quick, dots_for_images):
    simcse("train", *quick, "-m", "train.max_steps=16", "train.lr=1e-3,1e-2", "prune=true", "report=true")
    tables = tables_and_panels(simcse)
    histories = [runs.Folder(path).history() for path in Path("outputs/runs").iterdir()]
    stored = sorted((row["step"], row["dev"]) for rows in histories for row in rows if "dev" in row)
    assert sorted((row["step"], row["dev"]) for row in tables["stopped"]) == stored
    assert {row["stopped_at"] for row in tables["stopped"]} == {None, 2}
    assert [row["key"] for row in tables["effects"]] == ["train.lr"]
    assert any("figures/stopped" in key for run in logged() for row in run["history"] for key in row)


@pytest.mark.slow
def test_a_study_sends_its_rounds_its_slices_and_why_a_cell_failed(simcse, quick, monkeypatch, dots_for_images):
    def step(trainer, batch, real=Trainer.step):
        if trainer.settings.lr == 0.5:
            raise OSError("No /srv/the-lab/words.txt")
        return real(trainer, batch)

    monkeypatch.setattr(Trainer, "step", step)
    sweep = ["-m", "train.lr=1e-3,1e-2,0.5", "seeds=auto", "max_seeds=3"]
    simcse("train", *quick, *sweep, code=1)
    simcse("report", "baseline=train.lr=1e-3")
    simcse("log")
    tables = tables_and_panels(simcse)
    assert [(row["seeds"], row["cells"], row["finished"]) for row in tables["rounds"]] == [(3, 9, 6)]
    assert [row["failure"].split()[-1] for row in tables["failed"]] == [".../words.txt"] * 3
    assert tables["slices"][0]["A - B"] == pytest.approx(tables["verdicts"][0]["difference"])


@pytest.fixture
def server(monkeypatch):
    """A stand-in, which like the real one refuses an id that it has deleted. The runs are really logged offline."""
    server, init = SimpleNamespace(ids=set(), deleted=set(), projects=set(), started=[]), wandb.init

    def init_as_if_online(**options):
        assert options["id"] not in server.deleted
        server.started.append(options)
        server.ids.add(options["id"])
        return init(**options | {"mode": "offline", "resume": None})

    def runs_of(project, filters):
        server.projects.add(project)
        found = server.ids & {filters["name"]}
        return [SimpleNamespace(delete=lambda id=id: (server.ids.remove(id), server.deleted.add(id))) for id in found]

    api = SimpleNamespace(default_entity="me", runs=runs_of)
    for name, stand_in in {"init": init_as_if_online, "login": lambda **_: True, "Api": lambda: api}.items():
        monkeypatch.setattr(wandb, name, stand_in)
    return server


def test_a_run_that_was_deleted_on_the_server_is_logged_again_under_a_new_id(
    simcse, quick, monkeypatch, server, dots_for_images
):
    on_server, deleted = server.ids, server.deleted
    monkeypatch.setenv("WANDB_ENTITY", "team")
    simcse("train", *quick, "seeds=[0,1]", "wandb.mode=online")
    simcse("log", "wandb.mode=online")
    before = set(on_server)
    deleted |= {run["id"] for run in logged() if run["config"].get("seed") != 0}
    on_server -= deleted
    simcse("log", "wandb.mode=online")
    assert (len(before), len(on_server), len(on_server & before)) == (3, 3, 1)
    [again] = [run for run in logged() if run["config"].get("seed") == 1]
    assert again["id"] in on_server and len(again["history"]) == 4 and server.projects == {"team/simcse"}


def test_the_points_of_a_killed_attempt_leave_the_server(simcse, quick, monkeypatch, server):
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", lambda t, b, real=Trainer.step: 1 / 0 if t.done == 3 else real(t, b))
        simcse("train", *quick, "wandb.mode=online", code=1)
    [killed] = server.ids
    simcse("train", *quick, "wandb.mode=online")
    [run] = logged()
    assert (server.ids, server.deleted) == ({run["id"]}, {killed}) and len(run["history"]) == 4


def test_an_upload_that_hangs_is_given_up_and_is_not_waited_for_again(simcse, quick, monkeypatch, server):
    def finish(run, real=wandb.Run.finish, **options):
        real(run, **options)
        if len(server.started) == 1:
            raise TimeoutError

    monkeypatch.setattr(wandb.Run, "finish", finish)
    assert "W&B failed" in simcse("train", *quick, "wandb.mode=online", "seeds=[0,1]").out
    first, second, *_ = server.started
    assert first["settings"].finish_timeout > 0 and first["settings"].finish_timeout_raises
    assert (first["mode"], second["mode"]) == ("online", "offline")


def test_auto_says_where_it_uploads_before_it_does(simcse, quick, monkeypatch, server):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setattr(wandb, "setup", lambda: SimpleNamespace(settings=SimpleNamespace(entity=None, base_url="URL")))
    monkeypatch.setattr(wandb, "init", lambda **_: print("uploading") or 1 / 0)
    said = simcse("train", *quick, "wandb.entity=team", "wandb.project=mine").out
    assert 0 < said.index("project mine of team, at URL") < said.index("uploading")


def test_a_dashboard_takes_the_place_of_the_last_one(simcse, quick, monkeypatch, server):
    views = {}

    def save(view):
        view._internal_name = view._internal_name or f"nw-{len(views)}-v"
        views[view._internal_name] = view
        return view

    monkeypatch.setattr(Workspace, "save", save)
    monkeypatch.setattr(Workspace, "url", property(lambda view: view._internal_name))
    monkeypatch.setattr(Workspace, "from_url", views.get)
    for seeds in ("seeds=[0,1]", "seeds=[2,3]"):
        simcse("train", *quick, seeds, "wandb.mode=disabled")
        simcse("dashboard", "wandb.mode=online")
    [view] = views.values()
    assert all(result["id"] in str(view.runset_settings.filters) for result in runs.results("outputs"))


def test_it_gets_no_command_line_path_host_or_variable(simcse, quick, models, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ACCOUNT", "the-labs-account")
    monkeypatch.setattr(socket, "gethostname", lambda: "node-of-the-lab")
    monkeypatch.setattr(sys, "argv", ["simcse", "train", "a-word-of-the-command"])
    simcse("train", *quick, "seeds=[0,1]")
    uploaded = [path for run in logged() for path in (*run["path"].glob("*.wandb"), *run["path"].glob("files/**/*"))]
    content = b"".join(path.read_bytes() for path in uploaded if path.is_file())
    private = [
        "the-labs-account",
        "node-of-the-lab",
        "a-word-of-the-command",
        models["bert"],
        sys.prefix,
        "simcse train",
    ]
    assert [text for text in private if text.encode() in content] == []


def test_a_resumed_cell_shows_once_with_its_whole_curve(simcse, quick, monkeypatch):
    real = Trainer.step
    with monkeypatch.context() as patch:
        patch.setattr(
            Trainer, "step", lambda t, b: (t.done == 2 and os.kill(os.getpid(), signal.SIGTERM), real(t, b))[1]
        )
        simcse("train", *quick, code=143)
    simcse("train", *quick)
    [run] = logged()
    assert [row["_step"] for row in run["history"]] == [0, 1, 2, 4]


@pytest.mark.parametrize("broken", ["wandb.init", "wandb.Run.log"])
def test_a_wandb_failure_costs_no_run_and_the_cell_is_logged_later(simcse, quick, monkeypatch, broken):
    with monkeypatch.context() as patch:
        patch.setattr(broken, lambda *args, **kwargs: 1 / 0)
        assert simcse("train", *quick).out.count("W&B failed") == 1
    assert "1 already finished" in simcse("train", *quick).out
    [run] = logged()
    assert run["summary"]["best/sample_pairs"] == runs.results("outputs")[0]["best"]["dev"]


def test_online_only_when_logged_in_and_never_a_prompt(monkeypatch):
    settings, asked = Wandb(mode="auto", project="p", entity=None), []
    monkeypatch.delenv("WANDB_MODE")
    assert resolve(settings).mode == "offline"
    monkeypatch.setattr(wandb, "login", lambda **options: asked.append(options) or True)
    assert resolve(settings).mode == "online" and asked == [{"prompt": False, "verify": False}]


def test_the_example_sweep_drives_the_command_as_an_agent_would(simcse, quick, toy_data, monkeypatch):
    sweep = yaml.safe_load((CONF.parent / "docs/wandb_sweep.yaml").read_text())
    program, *fixed, placeholder = sweep["command"]
    point = [f"{key}={space.get('min') or space['values'][0]}" for key, space in sweep["parameters"].items()]
    command = [*fixed, *quick, *point, f"data.dir={toy_data}", "data.dev=stsb_dev"]
    assert (program, placeholder) == ("simcse", "${args_no_hyphens}")
    proposed = {key: float(value) for key, value in (override.split("=") for override in point)}
    Path("point.yaml").write_text(yaml.safe_dump({key: {"value": value} for key, value in proposed.items()}))
    monkeypatch.setenv("WANDB_SWEEP_PARAM_PATH", str(Path("point.yaml").resolve()))
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    for run_id in ("first", "repeat"):  # a point that comes twice is trained once, and answered twice
        monkeypatch.setenv("WANDB_RUN_ID", run_id)
        simcse(*command)
        wandb.teardown()
    [result] = runs.results("outputs")
    found = {run["id"]: run["summary"][sweep["metric"]["name"]] for run in logged()}
    assert found == dict.fromkeys(("first", "repeat"), result["best"]["dev"])
    assert all(proposed.items() <= run["config"].items() for run in logged())  # the agent's own keys are dotted


def test_wandbs_own_reader_opens_a_run(simcse, quick):
    simcse("train", *quick)
    command = [sys.executable, "-m", "wandb", "leet", "summary", logged()[0]["path"]]
    assert "best/sample_pairs" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
