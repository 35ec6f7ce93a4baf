from pathlib import Path

import numpy as np
import pytest
import torch
import toys
from scipy.spatial.distance import cdist
from transformers import AutoModel, AutoTokenizer

from simcse_core import InputError, SimCSE

KEYS, QUERIES = toys.SENTENCES[:40], toys.SENTENCES[38:43]


@pytest.fixture
def model(models):
    return SimCSE(models["bert"], pooler="mean")


def same_hits(found, expected):
    return [(text, pytest.approx(score, abs=1e-5)) for text, score in expected] == found


def test_shapes_and_types_for_one_sentence_and_for_many(model):
    one, many = model.encode(KEYS[0]), model.encode(KEYS)
    assert isinstance(one, torch.Tensor) and (one.shape, many.shape) == ((32,), (40, 32))
    torch.testing.assert_close(many.norm(dim=1), torch.ones(40))
    assert model.encode(KEYS[0], keepdim=True, return_numpy=True).shape == (1, 32)
    assert not torch.allclose(model.encode(KEYS[0], max_length=4), one)
    raw = (model.encode(texts, normalize_to_unit=False, batch_size=3) for texts in (QUERIES, KEYS))
    expected = 1 - cdist(*raw, "cosine")
    np.testing.assert_allclose(model.similarity(QUERIES, KEYS), expected, atol=1e-5)
    np.testing.assert_allclose(model.similarity(QUERIES[0], 3 * many.numpy()), expected[0], atol=1e-5)
    np.testing.assert_allclose(model.similarity(QUERIES, KEYS[0]), expected[:, :1], atol=1e-5)
    assert type(model.similarity(QUERIES[0], KEYS[0])) is float


@pytest.mark.parametrize("use_faiss", [False, True])
@pytest.mark.parametrize(("threshold", "top_k"), [(0.6, 5), (-1, 100), (0.9, 3), (1.1, 5), (0, 0)])
def test_search_is_exact_and_one_query_agrees_with_many(model, use_faiss, threshold, top_k):
    model.build_index(KEYS[:25], use_faiss=use_faiss)
    model.add_to_index(KEYS[25:])
    together = model.search(QUERIES, threshold=threshold, top_k=top_k)
    for query, cosines, hits in zip(QUERIES, model.similarity(QUERIES, KEYS), together, strict=True):
        expected = sorted(
            (hit for hit in zip(KEYS, cosines, strict=True) if hit[1] >= threshold), key=lambda hit: -hit[1]
        )
        assert same_hits(hits, expected[:top_k]) and same_hits(model.search(query, threshold, top_k), hits)


def test_an_index_from_a_file_is_saved_and_loaded(model, models):
    Path("keys.txt").write_text("\ufeff" + "\n\n".join([*KEYS, "007"]), newline="\r\n")
    model.build_index("keys.txt")
    model.save_index("my.index")
    again = SimCSE(models["bert"], pooler="mean")
    again.load_index("my.index", use_faiss=True)
    assert again.index.sentences == [*KEYS, "007"] and same_hits(again.search(KEYS[3]), model.search(KEYS[3]))
    with pytest.raises(InputError, match="another model or pooler"):
        SimCSE(models["bert"], pooler="cls_before_pooler").load_index("my.index")
    Path("my.index").write_bytes(Path("my.index").read_bytes()[:500])
    with pytest.raises(InputError, match="not a whole saved index"):
        model.load_index("my.index")


def test_mistakes_are_named(model, models):
    with pytest.raises(InputError, match="build_index"):
        model.search("water")
    with pytest.raises(InputError, match="Item 1 is nan"):
        model.encode(["water", float("nan")])
    with pytest.raises(InputError, match="no trained head"):
        SimCSE(models["bert"], pooler="cls")
    Path("t.csv").write_text("id,body\n1,water\n")
    with pytest.raises(InputError, match="column=NAME"):
        model.build_index("t.csv")
    model.build_index("t.csv", column="body")
    assert model.search("water")[0][0] == "water"
    model.build_index([])
    assert model.search(["water"]) == [[]]


@pytest.mark.parametrize(
    ("folder", "with_head"),
    [
        ("princeton-nlp/unsup-simcse-bert-base-uncased", False),
        ("princeton-nlp/sup-simcse-bert-base-uncased", True),
        ("unsup-work/sup-simcse-roberta-large/", True),
        ("models--princeton-nlp--unsup-simcse-roberta-base/snapshots/0a1b", False),
    ],
)
def test_the_authors_checkpoints_get_the_pooler_they_were_trained_for(models, folder, with_head):
    name = models["roberta" if "roberta" in folder else "bert"]
    stock, tokenizer = AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    stock.save_pretrained(folder), tokenizer.save_pretrained(folder)
    output = stock(**tokenizer(QUERIES, padding=True, return_tensors="pt"))
    raw, headed = output.last_hidden_state[:, 0], output.pooler_output
    for pooler, expected in ((None, headed if with_head else raw), ("cls", headed), ("cls_before_pooler", raw)):
        torch.testing.assert_close(SimCSE(folder, pooler=pooler).encode(QUERIES, normalize_to_unit=False), expected)
