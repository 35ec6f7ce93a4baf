"""The package as users get it, away from the checkout."""

import site
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import runs

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOK = """
import experiments
results = experiments.train("dropout.p=0,0.1", "train.max_steps=2", scale="sample", save_model=True)
results.runs.plot.scatter(x="dropout.p", y="dev")
print(experiments.__file__, results.best().model().encode(["A dog runs.", "It rains."]).shape)
"""


def shell(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_trainer_imports_nothing_that_a_bare_gpu_image_lacks():
    absent = ["hydra", "omegaconf", "wandb", "datasets", "nlpaug", "nltk", "pyarrow", "experiments", "augment"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    assert "Trainer" in shell(sys.executable, "-c", script + "from simcse_core import Trainer, score; print(Trainer)")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_it_runs_beside_a_users_own_files(tmp_path, source):
    """From the last commit. The dependencies are borrowed from this environment."""
    shell(sys.executable, "-m", "venv", "env")
    pip, simcse = tmp_path / "env/bin/pip", tmp_path / "env/bin/simcse"
    shell("git", "clone", ROOT, "clone")
    if source == "wheel":
        shell(pip, "wheel", "--no-deps", "./clone")
    shell(pip, "install", "--no-deps", *(tmp_path.glob("*.whl") if source == "wheel" else [f"git+{ROOT.as_uri()}"]))
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("borrowed.pth").write_text(site.getsitepackages()[0])

    (work := tmp_path / "work").joinpath("conf/pairs").mkdir(parents=True)
    (work / "conf/__init__.py").touch()
    (work / "conf/config.yaml").write_text("another: application")
    (work / "conf/pairs/mine.yaml").write_text("_target_: augment.mine")
    (work / "augment.py").write_text("def mine(text, rng):\n    return 'so ' + text\n")
    brief = ["scale=sample", "train.max_steps=2", "seed=0"]
    assert "Fixed 0.1" in shell(simcse, "train", "study=dropout", *brief, cwd=work)
    shell(simcse, "train", "-m", "--config-dir", "conf", "pairs=mine,crop", *brief, cwd=work)
    assert len(runs.results(work / "outputs")) == 11
    shell(simcse, "train", "pairs=crop", *brief, f"output_dir={work}/outputs", cwd=tmp_path / "clone")
    assert len(runs.results(work / "outputs")) == 11  # in the clone, it is the same cell

    (notes := tmp_path / "notes").mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(NOTEBOOK)]), notes / "n.ipynb")
    execute = "import nbformat, nbclient; print(nbclient.execute(nbformat.read('n.ipynb', 4)))"
    shown = shell(tmp_path / "env/bin/python", "-c", execute, cwd=notes)
    assert all(text in shown for text in (f"{tmp_path}/env/lib", "<progress", "image/png", "torch.Size([2, 128])"))
