"""A sentence-transformers model gives that library's embeddings, as it is loaded and as it is saved."""

import json
from pathlib import Path

import library_models
import numpy as np
import pytest
import torch
import transformers
from library_models import ONLY_USED, TEXTS, TRAINABLE, embeddings
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense, Router

from simcse_core import Encoder, InputError, SimCSE
from simcse_core.evaluation.metrics import unit
from simcse_core.inference.index import Index
from simcse_core.inference.simcse import SIGNATURE


def ours(folder):
    return embeddings(SimCSE(folder), normalize_to_unit=False, return_numpy=True)


def theirs(folder):
    return embeddings(SentenceTransformer(str(folder), device="cpu"))


@pytest.mark.parametrize("kind", [*TRAINABLE, *ONLY_USED])
def test_each_kind_gives_the_librarys_embeddings(models, kind):
    folder = library_models.save(kind, models, "model")
    np.testing.assert_allclose(ours(folder), theirs(folder), atol=1e-5)


@pytest.mark.parametrize("kind", TRAINABLE)
def test_a_saved_model_keeps_all_its_modules_and_settings(models, kind):
    expected = theirs(folder := library_models.save(kind, models, "model"))
    Encoder.load(folder).save(Path("once"))
    Encoder.load("once").save(Path("twice"))
    for found in (theirs("once"), ours("once"), theirs("twice")):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "named"), [("static", "StaticEmbedding"), ("two_towers", "Router"), ("other_adapter", ".* Dense")]
)
def test_any_other_model_is_refused_for_training_by_name(models, kind, named):
    folder = library_models.save(kind, models, "model")
    with pytest.raises(InputError, match=rf"\({named}\) cannot be trained"):
        Encoder.load(folder)
    with pytest.raises(InputError, match="can only be pooled in its own way"):
        SimCSE(folder, pooler="mean")


def test_a_model_that_routes_only_queries_and_documents_embeds_those(models):
    routes = {"query": [Dense(32, 8)], "document": [Dense(32, 8)]}
    model = SentenceTransformer(library_models.save("limit", models, "base"))
    model.append(Router(routes, default_route=None, allow_empty_key=False)).save("model")
    found = SimCSE("model").encode_query(TEXTS, normalize_to_unit=False)
    np.testing.assert_allclose(found, model.encode_query(TEXTS), atol=1e-5)
    with pytest.raises(InputError, match="cannot embed a text with no role"):
        SimCSE("model").encode(TEXTS)


@pytest.mark.parametrize("is_of_release_0_1", [False, True])
def test_a_model_of_ours_that_the_library_saved_again_is_the_librarys(models, is_of_release_0_1):
    Encoder.load(models["bert"], pooler="mean").save(folder := Path("model"))
    if is_of_release_0_1:
        record = json.loads((folder / "simcse.json").read_text())
        (folder / "simcse.json").write_text(json.dumps({key: record[key] for key in record if key != "library_files"}))
    SentenceTransformer("model").append(Dense(32, 8)).save("model")
    np.testing.assert_allclose(ours(folder), theirs(folder), atol=1e-5)


def test_a_limit_that_is_edited_in_a_model_of_ours_counts(models):
    Encoder.load(models["bert"], pooler="mean").save(folder := Path("model"))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 20}')
    np.testing.assert_allclose(ours(folder), theirs(folder), atol=1e-5)


def test_a_model_for_another_similarity_is_warned_of(models):
    SentenceTransformer(library_models.save("limit", models, "base"), similarity_fn_name="dot").save("model")
    with pytest.warns(UserWarning, match="made for the similarity `dot`"):
        SimCSE("model")


def test_a_text_is_cut_at_the_models_own_limit_unless_the_caller_gives_one(models):
    model, text = SimCSE(models["bert"], pooler="mean"), TEXTS[-1]
    for max_length, kept in ((None, 130), (20, 20)):
        states = model.model(**model.tokenizer(text, truncation=True, max_length=kept, return_tensors="pt"))[0]
        assert states.shape[1] == kept
        found = model.encode(text, normalize_to_unit=False, max_length=max_length)
        torch.testing.assert_close(found, states[0].mean(0))


@pytest.mark.parametrize("kind", ["prompts", "static"])
def test_search_gives_queries_and_documents_their_own_prompts(models, kind):
    model = SimCSE(folder := library_models.save(kind, models, "model"))
    model.build_index(TEXTS)
    _, queries, documents = theirs(folder)
    expected = dict(zip(TEXTS, unit(documents) @ unit(queries)[0], strict=True))
    assert dict(model.search(TEXTS[0], threshold=-1)) == pytest.approx(expected, abs=1e-5)


def test_a_template_that_is_given_replaces_the_models_prompt(models):
    folder = library_models.save("prompt_left_out", models, "model")
    found = SimCSE(folder, query_template="a man: {text}").encode_query(TEXTS, normalize_to_unit=False)
    np.testing.assert_allclose(found, SentenceTransformer(folder).encode(TEXTS, prompt="a man: "), atol=1e-5)


def test_an_index_that_was_built_without_the_prompts_is_embedded_again(models):
    bare = SentenceTransformer(folder := library_models.save("prompts", models, "model"))
    Index(TEXTS, unit(bare.encode(TEXTS))).save(Path("old.index"), unit(bare.encode([SIGNATURE]))[0])
    (model := SimCSE(folder)).load_index("old.index")
    np.testing.assert_allclose(model.index.embeddings, unit(bare.encode_document(TEXTS)), atol=1e-5)


def test_a_plain_bert_is_pooled_as_the_command_pools_it(models):
    stock = transformers.AutoModel.from_pretrained(models["bert"])  # which draws a next-sentence layer
    stock.save_pretrained("plain")
    (tokenizer := transformers.AutoTokenizer.from_pretrained(models["bert"])).save_pretrained("plain")
    expected = stock(**tokenizer(TEXTS[0], return_tensors="pt")).last_hidden_state[0, 0]
    torch.testing.assert_close(SimCSE("plain").encode(TEXTS[0], normalize_to_unit=False), expected)


@pytest.mark.parametrize(("pooler", "layers"), [("avg", [2]), ("avg_top2", [1, 2]), ("avg_first_last", [1, 3])])
def test_the_authors_poolers_average_the_layers_that_their_code_does(models, pooler, layers):
    config = transformers.AutoConfig.from_pretrained(models["bert"], num_hidden_layers=max(layers))
    (stock := transformers.AutoModel.from_config(config).eval()).save_pretrained("model")
    (tokenizer := transformers.AutoTokenizer.from_pretrained(models["bert"])).save_pretrained("model")
    states = stock(**tokenizer(TEXTS[0], return_tensors="pt"), output_hidden_states=True).hidden_states
    expected = torch.cat([states[i] for i in layers]).mean((0, 1))
    torch.testing.assert_close(SimCSE("model", pooler=pooler).encode(TEXTS[0], normalize_to_unit=False), expected)


@pytest.mark.parametrize(("family", "architecture"), [("bert", "BertForCL"), ("roberta", "RobertaForCL")])
def test_a_checkpoint_straight_from_the_authors_trainer_has_its_trained_head(models, family, architecture):
    stock = transformers.AutoModel.from_pretrained(models[family], add_pooling_layer=False)
    stock.save_pretrained(folder := Path("result"))
    (tokenizer := transformers.AutoTokenizer.from_pretrained(models[family])).save_pretrained(folder)
    head = torch.nn.Linear(32, 32)
    weights = {f"{family}.{name}": weight for name, weight in load_file(folder / "model.safetensors").items()}
    save_file(weights | head.state_dict(prefix="mlp.dense."), folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text()) | {"architectures": [architecture]}
    (folder / "config.json").write_text(json.dumps(config))

    expected = head(stock(**tokenizer(TEXTS[0], return_tensors="pt")).last_hidden_state[0, 0]).tanh()
    torch.testing.assert_close(SimCSE(folder, pooler="cls").encode(TEXTS[0], normalize_to_unit=False), expected)
    with pytest.warns(UserWarning, match="does not record its pooler"):
        torch.testing.assert_close(SimCSE(folder).encode(TEXTS[0], normalize_to_unit=False), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2", "intfloat/e5-small-v2"],
)
def test_real_models_equal_the_library_as_loaded_and_after_a_fine_tune(simcse, name):
    texts, original = [*TEXTS, TEXTS[-1] * 3], SentenceTransformer(name, device="cpu")
    expected = original.encode(texts)
    np.testing.assert_allclose(SimCSE(name).encode(texts, normalize_to_unit=False), expected, atol=1e-5)

    steps = ["train.max_steps=2", "train.batch_size=8", "train.lr=1e-4", "eval.every=2"]
    simcse("train", "scale=sample", f"model.name={name}", *steps, "report=false")
    [saved] = Path("outputs").glob("runs/*/model")
    tuned = SentenceTransformer(str(saved), device="cpu")
    assert tuned.max_seq_length == original.max_seq_length
    found = tuned.encode(texts)
    np.testing.assert_allclose(SimCSE(saved).encode(texts, normalize_to_unit=False), found, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1, atol=1e-5)
    assert np.abs(found - expected).max() > 1e-4
