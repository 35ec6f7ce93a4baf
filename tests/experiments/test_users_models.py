"""sentence-transformers models through the commands, and command lines of the SimCSE authors' scripts."""

import json
import math
import shlex
from pathlib import Path

import library_models
import numpy as np
import pytest
import runs
import torch
import toys
from library_models import TRAINABLE, embeddings
from scipy.stats import spearmanr
from sentence_transformers import SentenceTransformer
from sklearn.metrics import ndcg_score

from experiments import api
from simcse_core import SimCSE
from simcse_core.evaluation.metrics import unit

PAIRS = [(a, b) for a, b, _ in toys.scored_pairs(40, 3)]
LONG = ["data.dev=long.csv", "data.dev_scale=[0,5]", "data.dev_threshold=4"]
FAQ = ["--config-dir", "conf", "eval.tasks=[faq]"]


def write_long_pairs():
    """Texts of 60 words, of which a model with a limit of 36 tokens reads about half."""
    rows = [(f"{a} {' '.join(toys.WORDS[i : i + 55])}", b, s) for i, (a, b, s) in enumerate(toys.scored_pairs(40, 1))]
    toys.write_table("long.csv", ["sentence1", "sentence2", "score"], rows)
    return [list(column) for column in zip(*rows, strict=True)]


def write_faq():
    toys.write_table("faq.csv", ["question", "answer"], PAIRS)
    Path("conf/task").mkdir(parents=True)
    Path("conf/task/faq.yaml").write_text("kind: retrieval\npath: faq.csv\n")


def ndcg_of(folder):
    model, (queries, answers) = SentenceTransformer(str(folder)), map(list, zip(*PAIRS, strict=True))
    cosines = unit(model.encode_query(queries)) @ unit(model.encode_document(answers)).T
    return 100 * ndcg_score(np.eye(len(PAIRS)), cosines, k=10)


@pytest.mark.parametrize("kind", ["limit", "truncate_dim", "default_prompt", "static", "two_towers"])
def test_eval_gives_the_librarys_score(simcse, models, kind):
    first, second, gold = write_long_pairs()
    model = SentenceTransformer(folder := library_models.save(kind, models, "model"))
    simcse("eval", f"model.name={folder}", *LONG, "out=scores.json")
    expected = spearmanr((unit(model.encode(first)) * unit(model.encode(second))).sum(1), gold).statistic
    assert list(json.loads(Path("scores.json").read_text())["scores"].values()) == pytest.approx([100 * expected])


@pytest.mark.parametrize("kind", ["prompts", "prompt_left_out", "routed_dense", "default_prompt"])
def test_a_retrieval_task_gives_queries_and_documents_their_own_prompts(simcse, quick, models, kind):
    write_faq()
    folder = library_models.save(kind, models, "model")
    simcse("eval", f"model.name={folder}", *FAQ, "out=scores.json")
    assert json.loads(Path("scores.json").read_text())["scores"]["faq"] == pytest.approx(ndcg_of(folder))
    simcse("train", *quick, f"model.name={folder}", *FAQ, "loss.objective=none")
    assert runs.results("outputs")[0]["scores"]["faq"] == pytest.approx(ndcg_of(folder))


@pytest.mark.parametrize("kind", ["prompts", "prompt_left_out", "routed_dense", "truncate_dim"])
def test_the_first_loss_on_pairs_is_the_one_of_the_librarys_embeddings(simcse, quick, models, kind):
    toys.write_table("pairs.csv", ["question", "answer"], PAIRS[:8])
    model = SentenceTransformer(folder := library_models.save(kind, models, "model"))
    data = ["pairs=supervised", "data.triplets=pairs.csv"]
    simcse("train", *quick, f"model.name={folder}", *data, "model.head=none", "dropout.p=0")
    queries, answers = map(list, zip(*PAIRS[:8], strict=True))
    logits = torch.tensor(unit(model.encode_query(queries)) @ unit(model.encode_document(answers)).T) / 0.05
    expected = torch.nn.functional.cross_entropy(logits, torch.arange(8)).item()
    assert runs.folders("outputs")[0].history()[1]["loss"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        *((kind, []) for kind in TRAINABLE),
        ("dense", ["method=esimcse", "train.micro_batch_size=3"]),
        ("dense", ["model.head=keep", "model.encoders=2", "model.lora.rank=2"]),
        ("dense", ["post.kind=whitening"]),
        ("dense", ["post.kind=whitening", "post.pooler=first_last"]),
        ("truncate_dim", ["post.kind=whitening"]),
    ],
    ids=str,
)
def test_a_trained_model_is_the_same_in_the_library_and_scores_as_its_run_did(simcse, quick, models, kind, more):
    first, second, gold = write_long_pairs()
    folder = library_models.save(kind, models, "model")
    simcse("train", *quick, f"model.name={folder}", *LONG, "train.lr=1e-3", *more)
    [run] = runs.folders("outputs")
    model = SentenceTransformer(str(run.model))
    found = embeddings(SimCSE(run.model), normalize_to_unit=False, return_numpy=True)
    np.testing.assert_allclose(found, embeddings(model), rtol=1e-3, atol=1e-4)
    cosines = (unit(model.encode(first)) * unit(model.encode(second))).sum(1)
    np.testing.assert_allclose(run.arrays()["best.predictions"], cosines, atol=1e-4)
    assert run.result()["best"]["dev"] == pytest.approx(100 * spearmanr(cosines, gold).statistic, abs=0.1)


def test_a_models_own_layer_is_trained_and_counts_in_the_cells_id(simcse, quick, models):
    folder = library_models.save("dense", models, "model")
    simcse("train", *quick, f"model.name={folder}", "train.lr=1e-3")
    before, after = (SentenceTransformer(str(name))[2] for name in (folder, runs.folders("outputs")[0].model))
    assert not torch.equal(before.linear.weight, after.linear.weight)
    after.save(f"{folder}/2_Dense")
    simcse("train", *quick, f"model.name={folder}", "train.lr=1e-3")
    assert len(runs.results("outputs")) == 2


def test_a_model_that_cannot_be_trained_is_refused_before_anything_is_stored(simcse, quick, models):
    said = simcse("train", *quick, f"model.name={library_models.save('static', models, 'model')}", code=2)
    assert "(StaticEmbedding) cannot be trained" in said.err
    assert not runs.studies("outputs")


def test_an_adapter_has_no_head_for_the_masked_lm_loss(simcse, quick, models):
    folder = library_models.save("adapter", models, "model")
    assert "model has none" in simcse("train", *quick, f"model.name={folder}", "loss.mlm_weight=0.1", code=2).err


def test_a_template_with_a_mask_replaces_a_models_own_prompts(simcse, quick, models):
    simcse("train", *quick, f"model.name={library_models.save('prompts', models, 'model')}", "method=promptbert")
    model = SimCSE(runs.folders("outputs")[0].model)
    torch.testing.assert_close(model.encode_query("A dog runs."), model.encode("A dog runs."))


def as_from_release_0_1():
    [run] = runs.folders("outputs")
    run.write_result({key: value for key, value in run.result().items() if key != "manifest"})
    return run


@pytest.mark.parametrize(
    ("kind", "more", "ignored"),
    [
        ("limit", LONG, "length limit"),
        ("limit", [], None),
        ("truncate_dim", [], "truncate_dim"),
        ("prompts", ["pairs=supervised"], "prompts"),
        ("prompts", [], None),
        ("normalize", ["post.kind=whitening"], "Normalize"),
        ("normalize", [], None),
    ],
    ids=str,
)
def test_a_run_that_misread_its_model_is_outdated_and_any_other_is_reused(
    simcse, quick, models, no_images, kind, more, ignored
):
    write_long_pairs()
    command = ["train", *quick, f"model.name={library_models.save(kind, models, 'model')}", *more]
    simcse(*command)
    old = as_from_release_0_1()
    scores, said = old.result()["scores"], simcse("report")
    if ignored:
        assert f"outdated: release 0.1.0 ignored the model's {ignored}" in said.err + said.out
    for _ in range(2):
        simcse(*command)
        assert len(runs.results("outputs")) == (2 if ignored else 1)
    assert old.result()["scores"] == scores
    marks = [study.content.study.is_outdated for study in api.load().write_report().studies.values()]
    assert marks == ([False, True] if ignored else [False])


def test_a_command_finds_a_misread_run_with_no_report_before_it(simcse, quick, models):
    command = ["train", *quick, f"model.name={library_models.save('truncate_dim', models, 'model')}"]
    simcse(*command)
    old = as_from_release_0_1()
    simcse(*command)
    assert len(runs.results("outputs")) == 2
    assert "truncate_dim" in old.result()["misread"]


@pytest.mark.parametrize("moved", ["long.csv", "model"])
def test_a_misread_run_is_not_reused_after_its_files_have_moved(simcse, quick, models, moved):
    write_long_pairs()
    command = ["train", *quick, f"model.name={library_models.save('limit', models, 'model')}", *LONG]
    simcse(*command)
    old = as_from_release_0_1()
    Path("elsewhere").mkdir()
    Path(moved).rename(f"elsewhere/{moved}")
    simcse(*(word.replace(f"={moved}", f"=elsewhere/{moved}") for word in command))
    assert len(runs.results("outputs")) == 2
    assert "length limit" in old.result()["misread"]


def test_a_test_set_is_never_added_with_a_model_that_was_saved_without_its_settings(simcse, quick, models):
    write_faq()
    command = ["train", *quick, f"model.name={library_models.save('prompts', models, 'model')}"]
    simcse(*command)
    run = as_from_release_0_1()
    expected, record = ndcg_of(run.model), json.loads((run.model / "simcse.json").read_text())
    (run.model / "simcse.json").write_text(json.dumps({key: record[key] for key in record if "_template" not in key}))
    simcse(*command, *FAQ)
    assert run.result()["scores"]["faq"] == pytest.approx(expected)


def test_the_share_of_texts_that_are_cut_is_said_and_for_an_own_corpus_captioned(simcse, quick, no_images):
    Path("own.txt").write_text("".join(f"{' '.join(toys.WORDS[i : i + (31 if i < 5 else 30)])}\n" for i in range(20)))
    line = "train.max_length=32 cuts 25.0% of the texts of own.txt"  # 31 words, [CLS] and [SEP]
    said = simcse("train", *quick, "data.corpus=own.txt")
    simcse("report")
    assert line in said.out + said.err
    assert line in Path("outputs/reports/index.html").read_text()
    said = simcse("train", *quick, "output_dir=sample")
    simcse("report", "sample")
    assert "train.max_length=32 cuts" in said.out + said.err
    assert "train.max_length=32 cuts" not in Path("sample/reports/index.html").read_text()


def our_command(simcse, line):
    [command] = [text for text in simcse(*line.split(), code=2).err.splitlines() if text.startswith("  simcse")]
    return shlex.split(command)[1:]


def test_the_authors_flags_are_answered_with_a_command_that_runs_as_they_mean(simcse, models):
    toys.write_table("nli.csv", ["sent0", "sent1", "hard_neg"], [(a, b, a[::-1]) for a, b in PAIRS])
    command = our_command(
        simcse,
        f"train --nproc_per_node 4 train.py --model_name_or_path {models['bert']} --train_file nli.csv "
        "--output_dir out --num_train_epochs 1 --per_device_train_batch_size 5 --learning_rate 5e-5 "
        "--max_seq_length 16 --evaluation_strategy steps --load_best_model_at_end --eval_steps=125 "
        "--pooler_type avg_top2 --temp 0.1 --hard_negative_weight 1 --do_train --do_eval",
    )
    assert not Path("out").exists()
    simcse(*command, "data.dev=sample", "report=false")
    config = runs.results("out")[0]["config"]
    assert (config["train"]["batch_size"], config["train"]["max_steps"], config["train"]["max_length"]) == (20, 2, 16)
    assert (config["model"]["pooler"], config["eval"]["every"], config["seed"]) == ("avg_top2", 125, 42)
    assert config["loss"]["hard_negative_weight"] == pytest.approx(math.e, rel=1e-5)
    assert config["loss"]["temperature"] == 0.1


def test_the_flags_of_their_evaluation_are_answered_too(simcse):
    command = our_command(simcse, "eval --model_name_or_path m --pooler cls_before_pooler --task_set full --mode test")
    assert command == ["eval", "model.name=m", "model.pooler=cls_before_pooler", "eval.tasks=[sts,transfer]"]
    command = our_command(simcse, "train --nproc-per-node 4 --pooler avg --max_steps -1 --train_file a.txt")
    assert {"train.batch_size=32", "model.pooler=avg"} <= set(command) and "train.max_steps=-1" not in command
    assert "no key for --label_smoothing" in simcse("train", "--temp", "1", "--label_smoothing", "0.1", code=2).err
