"""A researcher's own method, from its files to its table; and ours, through the command."""

import shutil
from pathlib import Path

import own_methods
import pytest
import runs
import toys

import experiments
from experiments.config import CONF
from experiments.config.compose import Composer
from experiments.inputs.loader import Loader
from experiments.planning.cells import make_cell
from simcse_core import Encoder, SimCSE, Trainer

SOURCE = """import collections
import torch
from simcse_core import LossSettings, Method, contrastive_loss

def scaled(z1, z2, z3, temperature, weight):
    return weight * contrastive_loss(z1, z2, z3, LossSettings(temperature))

def per_row(z1, z2, z3, temperature):
    return (z1 - z2).norm(dim=1)

def nan(z1, z2, z3, temperature):
    return (-z1.abs()).log().mean()

def raises(z1, z2, z3, temperature):
    return z3.sum()

def in_place(z1, z2, z3, temperature):
    return z1.exp().mul_(2).sum()

class Plain:
    pass

class Forgetful(Method):
    def __init__(self): self.size = 1
    def loss(self, step): return step.z1.sum()

class Unsaved(Method):
    def set_up(self, encoder, settings):
        self.counts = collections.Counter()
    def after_step(self, step, encoder):
        self.counts['steps'] += 1

class SecondStep(Method):
    def loss(self, step):
        return super().loss(step) * [1][step.number]

class Labelled(Method):
    needs_labels = True
    def loss(self, step):
        assert step.z3 is None and set(step.labels.tolist()) <= {0, 1, 2}
        return ((step.z1 - step.z2).square().mean(1) * (step.labels == 0)).mean()

class Hard(SecondStep):
    needs_hard_negatives = True

class Restless(Method):
    calls = 0
    def change_embeddings(self, x, view):
        self.calls += 1
        return x

class Habit(Method):
    def forward(self, step):
        return step.z1.sum()

class Misspelt(SecondStep):
    def after_steps(self, step, encoder):
        pass

class Reset(Method):
    def set_up(self, encoder, settings):
        torch.nn.init.normal_(encoder.backbone.encoder.layer[-1].output.dense.weight)

class LateCounter(Method):
    def after_step(self, step, encoder):
        if step.number == 2:
            self.counts = collections.Counter()

class Lazy(Method):
    def loss(self, step):
        self.layer = torch.nn.Linear(32, 1)
        return self.layer(step.z1).sum()

class Listed(Method):
    def set_up(self, encoder, settings):
        self.layers = [torch.nn.Linear(32, 1)]

class OnTheClass(Method):
    queue = []
    def after_step(self, step, encoder):
        self.queue.append(step.number)

def pairs_only(z1, z2, z3, temperature):
    return contrastive_loss(z1, z2)
"""


@pytest.fixture
def project():
    Path("conf/method").mkdir(parents=True)
    Path("mine.py").write_text(SOURCE)
    Path("conf/method/scaled.yaml").write_text("_target_: mine.scaled\nweight: 1")


@pytest.fixture
def cell_id(quick):
    def of(*overrides):
        config = Composer().compose([*quick, *overrides]).config
        with Loader([Path.cwd()]) as loader:
            return make_cell(config, loader.load(config)).id

    return of


def test_a_function_gets_cells_of_its_own_and_a_verdict(quick, project):
    sweep = [*quick, "method=simcse,scaled", "method.weight=1,3", "seed=0,1", "train.max_grad_norm=null", "train.eps=1"]
    results = experiments.train(*sweep, config_dir="conf")
    first_losses = results.history.query("step == 1 and seed == 0").set_index("arm")["loss"]
    plain, same, tripled = first_losses
    assert len(set(results.runs["cell"])) == 6 and (same, tripled) == pytest.approx((plain, 3 * plain))
    assert len(results.verdicts("method=simcse").rows) == 2
    caption = " ".join(results.table().notes)
    assert "Method: simcse; scaled (mine.scaled, weight=1 / 3)" in caption and "mine.scaled at source hash" in caption


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("method._target_=mine.per_row", "at mine.py line 8, must return a tensor of one number"),
        ("method._target_=mine.nan", "not finite at step 1, under the method at mine.py line 11"),
        ("method._target_=mine.raises", "at mine.py line 15: AttributeError"),
        ("method._target_=mine.in_place", "at mine.py line 17 cannot be taken"),
        ("method._target_=mine.Plain", "at mine.py line 20, must subclass"),
        ("method._target_=mine.Forgetful", "at mine.py line 23, must call super"),
        ("method._target_=mine.Unsaved", "self.counts changes in training"),
        ("method._target_=mine.SecondStep", "at mine.py line 35: IndexError"),
        ("method._target_=mine.Labelled", "needs every labelled NLI pair"),
        ("method._target_=mine.Hard", "needs hard negatives"),
        ("method._target_=mine.Restless", "self.calls changes while views are embedded"),
        ("method._target_=mine.Habit", "overrides no hook"),
        ("method._target_=mine.Misspelt", "`after_steps`, which is never called. Did you mean after_step?"),
        ("method._target_=mine.Lazy", "self.layer.weight would never be trained"),
        ("method._target_=mine.Listed", "self.layers would never be trained"),
        ("method._target_=mine.OnTheClass", "self.queue changes in training"),
        ("method._target_=mine.scaled +method.wieght=1", "unexpected keyword argument 'wieght'"),
        ("method=scaled +method.loss.temperature=1", "@package _global_"),
        ("method=scaled method.weight=high", "method=scaled (weight='high'): The method fails at mine.py line 6"),
        ("method=nan", "must be a string"),
        ("method=simcse pairs=sbert", "rules out method=simcse"),
        ("method=esimcse model.encoders=2", "needs model.encoders=1"),
        ("method._target_=broken.f", "at broken.py line 2: SyntaxError"),
        ("method=scaled +method.wieght=2", "mine.py line 5): got an unexpected keyword argument 'wieght'"),
        ("method=scaled method.wieght=2", "Did you mean method.weight?"),
        ("method=arccse method.margin=-1", "margin cannot be -1"),
        ("method=arccse loss.similarity=dot", "would have no effect"),
        ("method=arccse pairs=sbert", "rules out method=arccse"),
        ("method=rankcse", "needs a teacher"),
        ("method=promptbert model.template=null", "needs a template"),
        ("method=consert dropout.shared_mask=true", "needs equal views"),
        ("model.lora.alpha=4", "need model.lora.rank"),
    ],
)
def test_a_fault_stops_the_command_before_any_cell(simcse, quick, project, overrides, message):
    Path("broken.py").write_text("\ndef f(:")
    said = simcse("train", *quick, "-cd", "conf", *overrides.split(), code=2).err
    assert message in " ".join(said.split()) and not Path("outputs").exists()


def test_a_method_that_changes_the_encoder_leaves_other_arms_step_0_alone(quick, project):
    beside = experiments.train(*quick, "method._target_=mine.Reset,simcse_core.Method").runs["untrained"]
    assert beside[0] != beside[1] == experiments.train(*quick, output_dir="alone").runs["untrained"][0]


def test_hard_negatives_that_are_ignored_and_state_that_is_lost_get_warnings(simcse, quick, project):
    for overrides, warning in [
        (["method._target_=mine.pairs_only", "pairs=supervised"], "ignores the data's hard negatives"),
        (["method._target_=mine.LateCounter", "checkpoint_seconds=0"], "could not keep the method's self.counts"),
    ]:
        said = simcse("train", *quick, *overrides)
        assert warning in " ".join((said.out + said.err).split())


def test_a_method_that_needs_labels_gets_them(simcse, quick, project):
    simcse("train", *quick, "method._target_=mine.Labelled", "pairs=nli", "pairs.label=all")
    assert runs.results("outputs")[0]["data"]["train"]["columns"] == 3


def test_simcse_and_sbert_keep_their_cells_under_their_new_names(cell_id):
    assert (
        cell_id("method=simcse") == cell_id() != cell_id("method=arccse") != cell_id("method=arccse", "method.margin=5")
    )
    assert cell_id("method=sbert") == cell_id("pairs=sbert")
    unread = ["method=esimcse", "model.lora.rank=2"]
    assert cell_id("loss.objective=none", *unread) == cell_id("loss.objective=none")
    changes = [
        "views.first.shuffle=true",
        "views.second.shuffle=true",
        "model.lora.rank=2",
        "model.template='a {text}'",
    ]
    assert len({cell_id(), *map(cell_id, changes)}) == 5


def test_a_file_that_it_does_not_import_does_not_count(cell_id):
    Path("mine.py").write_text("import importlib\nimportlib.import_module('json')\ndef f(z1, z2, z3, t):\n    return 0")
    before = cell_id("method._target_=mine.f")
    Path("plots.py").write_text("print()")
    assert cell_id("method._target_=mine.f") == before


def test_a_teacher_is_any_model_or_run_and_counts_by_its_content(simcse, quick, cell_id, models):
    simcse("train", *quick)
    [run] = runs.folders("outputs")
    shutil.copytree(run.model, "copy")
    teachers = [run.path, "copy", models["bert"], toys.save_model(Path("other"), seed=1)]
    from_run, from_copy, *others = (cell_id("method=rankcse", f"method.teacher={teacher}") for teacher in teachers)
    assert from_run == from_copy and len({from_run, *others}) == 3
    shutil.rmtree(run.model)
    assert "kept no model" in simcse("train", *quick, "method=rankcse", f"method.teacher={run.path}", code=2).err


def test_a_caption_lists_every_value_of_a_change_to_the_views(quick):
    notes = experiments.train(*quick, "views.second.repeat=0,0.5").table().notes
    assert "Method: simcse (views.second.repeat=0.0 / 0.5)." in notes


def test_views_and_methods_combine_as_a_2_by_2_study(quick):
    runs = experiments.train(*quick, "pairs=dropout,crop", "method=simcse,arccse").runs
    assert len(set(zip(runs["pairs.name"], runs["method.name"], strict=True))) == runs["uniformity"].nunique() == 4


@pytest.mark.slow
@pytest.mark.parametrize("more", ["pairs=crop", "pairs=supervised", "precision=bf16 model.lora.rank=2"])
def test_every_method_trains_with_other_pairs_and_models(quick, models, more):
    methods = sorted({path.stem for path in CONF.glob("method/*.yaml")} - {"sbert"})
    sweep = [f"method={','.join(methods)}", f"method.teacher={models['roberta']}", "train.lr=0.003", *more.split()]
    assert experiments.train(*quick, *sweep).runs["uniformity"].nunique() == len(methods)


def test_a_killed_run_of_a_method_with_state_resumes_exactly(simcse, quick, monkeypatch):
    shutil.copy(own_methods.__file__, "mine.py")
    command, real = (
        ["train", *quick, "method._target_=mine.Everything", "checkpoint_seconds=0", "log_every=1"],
        Trainer.step,
    )
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", lambda trainer, batch: 1 / 0 if trainer.done == 3 else real(trainer, batch))
        simcse(*command, code=1)
    assert "resumes after step 3" in simcse(*command).out
    simcse(*command, "output_dir=unbroken")
    assert runs.numbers("outputs") == runs.numbers("unbroken")


def test_a_template_reaches_training_scoring_and_the_saved_model(simcse, quick, models, monkeypatch):
    template, seen, real = "the dog, {text} (water)", [], Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda trainer, batch: (seen.append(batch), real(trainer, batch))[1])
    results = experiments.train(*quick, f"model.template=null,'{template}'", "save_model=true", "pairs=crop")
    assert results.runs["untrained"].nunique() == 2
    start = Encoder.load(models["bert"]).tokenize(["the dog,"])[0][:-1]
    assert all(ids[: len(start)] == start for ids in (*seen[-1].anchors, *seen[-1].positives))
    folder = results.runs["folder"][1]
    assert SimCSE(f"{folder}/model").encoder.template.text == template
    assert "2 already" not in (out := simcse("train", *quick, f"model.template={template}", "pairs=crop").out)
    assert "1 already finished" in out and f"template '{template}'" in out


def test_cls_on_a_causal_model_is_refused_by_the_commands(simcse, quick, decoders):
    for command in (["eval"], ["train"], ["train", "model.pooler=last", "post.kind=whitening", "post.pooler=cls"]):
        assert "causal model" in simcse(*command, *quick, f"model.name={decoders['gpt2']}", code=2).err
