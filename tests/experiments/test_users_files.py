"""What a command says of a user's files, and of the Hub's, before it trains."""

from pathlib import Path

import pandas as pd
import pytest
import runs
import toys
from datasets import Dataset

from simcse_core import InputError, SimCSE
from simcse_core.data import hub
from simcse_core.errors import cause_on_the_hub

CHINESE = ["面包师把热面包切成薄片。", "两只水獭顺着小溪漂流。", "女孩给木栅栏刷漆。", "电车停在市场旁边。"]
SCALE = ["data.dev_scale=[0,5]", "data.dev_threshold=4"]


def test_a_language_without_spaces_gets_both_its_warnings_once(simcse, quick):
    toys.write_table("zh.csv", ["编号", "句子"], enumerate(CHINESE))
    out = simcse("train", *quick, "data.corpus=zh.csv", "data.columns=[句子]", "pairs=crop", "seeds=[0,1]").out
    for warning in ("100% of the tokens of zh.csv are unknown", "Words are split on spaces", "not used: '编号'"):
        assert out.count(warning) == 1
    assert "tokens of sample are unknown" not in simcse("train", *quick, "pairs=crop").out


def test_one_file_with_a_split_column_trains_selects_and_tests_on_its_own_rows(simcse, quick):
    sizes = {"train": 30, "dev": 20, "test": 10}
    rows = [(*pair, split) for split, count in sizes.items() for pair in toys.scored_pairs(count, split)]
    toys.write_table("all.tsv", ["sentence1", "sentence2", "score", "split"], rows)
    simcse("train", *quick, "data.corpus=all.tsv", "data.dev=all.tsv", "data.test=all.tsv", *SCALE)
    [result] = runs.results("outputs")
    data = result["data"]
    assert [facts["rows"] for facts in (data["train"], data["dev"], *data["tests"].values())] == [30, 20, 10]


def test_a_file_of_test_rows_can_be_scored_and_cannot_select(simcse, quick):
    rows = [(*pair, "test") for pair in toys.scored_pairs(20, 0)]
    toys.write_table("t.csv", ["sentence1", "sentence2", "score", "split"], rows)
    assert "t.csv" in simcse("eval", *quick, "data.dev=t.csv", *SCALE).out
    assert "has no dev rows" in simcse("train", *quick, "data.dev=t.csv", *SCALE, code=2).err


def test_one_task_cannot_both_select_and_test(simcse, quick):
    rows = [(a, b, int(s > 2), split) for split in ("dev", "test") for a, b, s in toys.scored_pairs(20, split)]
    toys.write_table("p.csv", ["sentence1", "sentence2", "label", "split"], rows)
    Path("conf/task").mkdir(parents=True)
    Path("conf/task/mine.yaml").write_text("{kind: pairs, path: p.csv}")
    refusal = simcse("train", "--config-dir", "conf", *quick, "data.dev=mine", "eval.tasks=[mine]", code=2).err
    assert "must not select" in refusal


def test_an_encoding_gives_the_same_cell(simcse, quick):
    for encoding in ("utf-8", "utf-16"):
        Path(f"{encoding}.txt").write_text("\n".join(toys.SENTENCES[:20]), encoding=encoding)
        simcse("train", *quick, f"data.corpus={encoding}.txt", f"data.encoding={encoding}")
    assert len(runs.results("outputs")) == 1
    assert "no encoding 'ansi-ish'" in simcse("train", *quick, "data.encoding=ansi-ish", code=2).err


def test_many_negatives_are_shown_and_trained_on(simcse, quick):
    names = ["anchor", "positive", "negative_1", "negative_2", "negative_3"]
    toys.write_table("n.csv", names, [toys.SENTENCES[5 * i : 5 * i + 5] for i in range(8)])
    own = [*quick, "pairs=supervised", "data.triplets=n.csv", "train.batch_size=8"]
    assert simcse("pairs", *own).out.count("\nnegative  ") == 8 * 3
    simcse("train", *own)
    assert runs.results("outputs")[0]["data"]["train"]["columns"] == 5


def test_a_hub_source_is_pinned_and_its_size_is_set_beside_the_papers(simcse, quick, monkeypatch):
    asked, rows = [], Dataset.from_dict({"caption1": toys.SENTENCES[:100], "caption2": toys.SENTENCES[100:200]})
    monkeypatch.setattr(hub, "hub_dataset", lambda spec: asked.append(spec) or rows)
    monkeypatch.setitem(hub.PAPER_ROWS, "flickr30k", 200)
    out = simcse("train", *quick, "pairs=flickr30k", "data.flickr30k=null").out
    assert "has 100 rows, which is 50% of the paper's 200" in out
    assert len(asked[0].partition("@")[2]) == 40
    monkeypatch.setitem(hub.PAPER_ROWS, "flickr30k", 100_000)
    assert "is under 1% of" in simcse("train", *quick, "pairs=flickr30k", "data.flickr30k=null").out


def test_the_hubs_error_keeps_its_cause():
    error = OSError("401 Client Error. (Request ID: Root=1-abc)\n\nCannot access gated repo.\nPlease log in.")
    assert cause_on_the_hub(error) == "OSError: 401 Client Error. Cannot access gated repo. Please log in."


@pytest.mark.parametrize(
    "sweep",
    [
        "seed=range(0,1000000000)",
        "seed=shuffle(range(0,1000000000))",
        "train.lr=range(0.1,1,1e-9)",
        "seed=range(1000) train.max_steps=range(1,1000) eval.every=range(1,1000)",
        "hydra/sweeper=optuna hydra/sweeper/sampler=grid train.max_steps=range(1,1000000000)",
        "hydra/sweeper=optuna hydra/sweeper/sampler=grid train.epochs=range(1,9999) log_every=range(1,9999)",
    ],
)
def test_a_huge_sweep_is_refused_before_it_is_listed(simcse, sweep):
    assert "more than the limit of" in simcse("train", "-m", "scale=sample", *sweep.split(), code=2).err


def test_simcse_takes_texts_and_its_own_embeddings_and_no_table(models):
    model, texts = SimCSE(models["bert"], pooler="mean"), toys.SENTENCES[:3]
    for table in (pd.DataFrame({"text": texts}), {"q1": texts[0]}):
        for use in (model.encode, model.build_index):
            with pytest.raises(InputError, match="not a list of texts"):
                use(table)
    assert model.encode(pd.Series(texts)).equal(model.encode(texts))
    assert model.similarity(texts[0], model.encode(texts)) == pytest.approx(model.similarity(texts[0], texts))


def test_a_condition_is_shown_and_gives_the_cell_of_the_rows_that_it_keeps(simcse, quick):
    rows = [(a, b, "accept" if i % 2 else "reject") for i, (a, b, _) in enumerate(toys.scored_pairs(40, 0))]
    toys.write_table("all.csv", ["anchor", "positive", "verdict"], rows)
    toys.write_table("kept.csv", ["anchor", "positive"], [row[:2] for row in rows[1::2]])
    train, where = ["train", *quick, "pairs=supervised"], "data.where={verdict:accept}"
    assert f"'{where}'" in simcse(*train, "data.triplets=all.csv", code=2).err
    assert where in simcse(*train, "data.triplets=all.csv", where).out
    simcse(*train, "data.triplets=kept.csv")
    assert [result["data"]["train"]["rows"] for result in runs.results("outputs")] == [20]
    assert "data.triplets=FILE" in simcse(*train, where, code=2).err
    simcse(*train, "-m", "data.triplets=all.csv", f"{where},{{verdict:reject}}", "seeds=[0,1]")
    assert len(runs.results("outputs")) == 4


def test_labels_of_0_and_1_need_no_yaml_and_a_task_has_its_own_condition(simcse, quick):
    for name in ("dev", "held", "mixed"):
        rows = [(a, b, int(s > 2), "en" if i % 4 else "no") for i, (a, b, s) in enumerate(toys.scored_pairs(40, name))]
        toys.write_table(f"{name}.csv", ["sentence1", "sentence2", "label", "lang"], rows)
    Path("conf/task").mkdir(parents=True)
    Path("conf/task/mine.yaml").write_text("{kind: pairs, path: mixed.csv, where: {lang: no}}")
    simcse("train", "--config-dir", "conf", *quick, "data.dev=dev.csv", "data.test=held.csv", "eval.tasks=[mine]")
    [data] = [result["data"] for result in runs.results("outputs")]
    found = {facts["name"]: (facts["kind"], facts["rows"]) for facts in (data["dev"], *data["tests"].values())}
    assert found == {"dev.csv": ("pairs", 40), "held.csv": ("pairs", 40), "mine": ("pairs", 10)}


@pytest.mark.parametrize("order", ["none,contrastive", "contrastive,none"])
def test_where_without_a_file_of_ones_own_is_refused_whichever_arm_comes_first(simcse, quick, order):
    assert (
        "data.corpus=FILE" in simcse("train", "-m", *quick, f"loss.objective={order}", "data.where={a:b}", code=2).err
    )
