"""Models in the forms that people have, against stock transformers and sentence-transformers."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import runs
import sentencepiece
import torch
import toys
import transformers
from sentence_transformers import SentenceTransformer

from simcse_core import Encoder, InputError, MaskedLM, SimCSE

TEXTS = [toys.SENTENCES[0], "Water.", toys.SENTENCES[5]]
OWN_CODE = """
from transformers import BertConfig, BertModel
open("code was run", "w").close()

class OwnConfig(BertConfig):
    model_type = "{model_type}"

class OwnModel(BertModel):
    config_class = OwnConfig

    def forward(self, *args, **kwargs):
        output = super().forward(*args, **kwargs)
        output.last_hidden_state = -output.last_hidden_state
        return output
"""


@pytest.fixture
def bert(models):
    return Path(shutil.copytree(models["bert"], "bert"))


def with_only_sentencepiece(family, auto_class=transformers.AutoModel):
    file, special, sizes = {
        "t5": ("spiece.model", [], {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}),
        "xlnet": ("spiece.model", ["<sep>", "<cls>"], {"d_model": 32, "n_layer": 2, "n_head": 4, "d_inner": 64}),
        "deberta-v2": ("spm.model", ["[CLS]", "[SEP]"], toys.SIZES),
    }[family]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, vocab_size=512, initializer_range=0.2, **sizes)
    auto_class.from_config(config).save_pretrained(family)
    with Path(family, file).open("wb") as model:
        places = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": 3, "control_symbols": special}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(toys.SENTENCES), model_writer=model, vocab_size=400, minloglevel=2, **places
        )
    return family


def stock_states(model, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    with torch.no_grad():
        return [model.eval()(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].numpy() for text in TEXTS]


@pytest.mark.parametrize(
    ("family", "saved_as", "pool"),
    [
        ("t5", transformers.AutoModelForSeq2SeqLM, lambda states: states.mean(0)),
        ("t5", transformers.AutoModelForTextEncoding, lambda states: states.mean(0)),
        ("xlnet", transformers.AutoModel, lambda states: states[-1]),
        ("deberta-v2", transformers.AutoModel, lambda states: states[0]),
    ],
)
def test_a_model_embeds_as_stock_then_trains_and_exports(simcse, quick, family, saved_as, pool):
    name = with_only_sentencepiece(family, saved_as)
    stock = (transformers.T5EncoderModel if family == "t5" else transformers.AutoModel).from_pretrained(name)
    assert Encoder.load(name).encode(TEXTS) == pytest.approx(
        np.array([*map(pool, stock_states(stock, name))]), abs=1e-4
    )
    simcse("train", *quick, f"model.name={name}")
    [run] = runs.folders("outputs")
    assert run.result()["last"]["dev"] != run.result()["start"]["dev"]
    theirs = SentenceTransformer(str(run.model)).encode(TEXTS, normalize_embeddings=True)
    assert SimCSE(run.model).encode(TEXTS, return_numpy=True) == pytest.approx(theirs, abs=1e-4)


def test_cls_is_refused_where_it_is_the_last_token():
    with pytest.raises(InputError, match="Choose `last`"):
        Encoder.load(with_only_sentencepiece("xlnet"), pooler="cls")


def test_a_token_past_the_table_gets_the_mean_embedding(bert, models, simcse, quick):
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    tokenizer.add_tokens(["<drug>"])
    tokenizer.save_pretrained(bert)
    encoder, before = Encoder.load(str(bert)), Encoder.load(models["bert"])
    table = encoder.backbone.get_input_embeddings().weight
    assert torch.equal(table[-1], before.backbone.get_input_embeddings().weight.mean(0))
    assert np.array_equal(encoder.encode(TEXTS), before.encode(TEXTS))
    assert next(MaskedLM(encoder, str(bert))(encoder.tokenize(["<drug> water"] * 8), 1.0, 0, None)).isfinite()
    Path("c.txt").write_text("\n".join(f"<drug> {text}" for text in toys.SENTENCES[:16]))
    out = simcse("train", *quick, f"model.name={bert}", "data.corpus=c.txt").out
    assert out.count("no embedding for 1 added tokens") == 1


def test_another_models_tokenizer_is_refused(bert, models):
    shutil.copytree(models["roberta"], "mixed")
    for file in bert.glob("tokenizer*"):
        shutil.copy(file, "mixed")
    with pytest.raises(InputError, match="another model's tokenizer"):
        Encoder.load("mixed")


def add_own_code(folder, model_type):
    (folder / "own.py").write_text(OWN_CODE.format(model_type=model_type))
    config = json.loads((folder / "config.json").read_text())
    own = {"model_type": model_type, "auto_map": {"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}}
    (folder / "config.json").write_text(json.dumps(config | own))


def test_a_models_code_runs_only_if_it_is_trusted(bert, models, simcse, quick, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda *_: pytest.fail("It asked"))
    add_own_code(bert, "own")
    for command in (["train", *quick], ["eval", "scale=sample"]):
        assert "model.trust_remote_code=true" in simcse(*command, f"model.name={bert}", code=2).err
    assert not Path("code was run").exists()
    simcse("train", *quick, f"model.name={bert}", "model.trust_remote_code=true")
    saved = runs.folders("outputs")[0].model
    assert SimCSE(saved, trust_remote_code=True).encode(TEXTS).shape == (3, 32)
    with pytest.raises(InputError, match="trust_remote_code=True"):
        SimCSE(saved)


def test_code_that_poses_as_bert_is_named_or_run_and_never_passed_by(bert, models):
    add_own_code(bert, "bert")
    assert "code of its own, which is not run" in Encoder.load(str(bert)).warnings[0]
    trusted = Encoder.load(str(bert), trust_remote_code=True)
    assert trusted.encode(TEXTS) == pytest.approx(-Encoder.load(models["bert"]).encode(TEXTS), abs=1e-5)


def as_bin(folder):
    torch.save(transformers.AutoModelForMaskedLM.from_pretrained(folder).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin", "tokenizer.json", "config.json"])
@pytest.mark.parametrize("fault", ["a Git LFS pointer", "cut or damaged"])
def test_a_spoilt_file_is_named_in_one_line(bert, simcse, quick, file, fault):
    if file.endswith(".bin"):
        as_bin(bert)
    whole = (bert / file).read_bytes()
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
    (bert / file).write_bytes(pointer if "LFS" in fault else whole[: len(whole) // 2])
    for command in (["train", *quick], ["eval", "scale=sample"]):
        [line] = simcse(*command, f"model.name={bert}", code=2).err.splitlines()
        assert f"{file} is {fault}" in line


def test_no_conversion_is_started_for_a_bin_file(bert, models, monkeypatch):
    """transformers reads the variable as it loads, and would otherwise start a thread that holds up the exit."""
    as_bin(bert)
    seen, load = [], torch.load
    monkeypatch.delenv(name := "DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(torch, "load", lambda *args, **kwargs: seen.append(os.getenv(name)) or load(*args, **kwargs))
    assert np.array_equal(Encoder.load(str(bert)).encode(TEXTS), Encoder.load(models["bert"]).encode(TEXTS))
    assert set(seen) == {"1"} and name not in os.environ


def test_changed_weights_get_a_warning(models):
    Encoder.load(models["bert"]).save(Path("saved"))
    weights = Path("saved/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.warns(UserWarning, match="model.safetensors is not as it was saved"):
        SimCSE("saved")


@pytest.mark.slow
def test_t5_small_embeds_as_in_sentence_transformers(real_data):
    name = "google-t5/t5-small"
    assert Encoder.load(name).encode(TEXTS) == pytest.approx(SentenceTransformer(name).encode(TEXTS), abs=1e-5)
