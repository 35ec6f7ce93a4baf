"""A program written against commit 50fcfa0. It uses every name that was exported, and every import in the docs.

`main()` returns what it computed. It needs the files beside it, a data folder, and a masked language model.
"""

from pathlib import Path
from random import Random

import numpy as np
import torch
from nlpaug.augmenter.word import RandomWordAug

from augment import (
    Augmenter,
    AugmentError,
    Chain,
    Changes,
    Crop,
    Delete,
    DeleteOne,
    MaskedReplace,
    Nlpaug,
    Synonym,
    apply,
)
from experiments.identity import RESULT_VERSION, source_digest
from simcse_core import (
    Corpus,
    DivergedError,
    Encoder,
    InputError,
    LossSettings,
    MaskedLM,
    PairBatch,
    ScoredPairs,
    SimCSE,
    Trainer,
    TrainSettings,
    alignment,
    contrastive_loss,
    fit_flow,
    fit_whitening,
    geometry,
    load_corpus,
    load_scored_pairs,
    load_sts,
    score,
    uniformity,
)

TEXTS = ["the lonely dog runs to the water now", "red cat sleeps here and there"]


def refusal(kind, action):
    try:
        action()
    except kind as error:
        return type(error).__name__


def augmenting():
    augmenters: dict[str, Augmenter] = {
        "crop": Crop(rate=0.3, rounding="up"),
        "delete": Delete(rate=0.3),
        "delete_one": DeleteOne(),
        "chain": Chain(steps=[Crop(0.2), DeleteOne()]),
        "nlpaug": Nlpaug(RandomWordAug, action="swap", aug_p=0.3),
        "synonym": Synonym(),
        "masked": MaskedReplace(rate=0.3, model="masked", revision=None, top_k=5, rounding="nearest", device="cpu"),
    }
    views = {name: apply(augmenter=each, texts=TEXTS, rng=Random(0)) for name, each in augmenters.items()}
    changes = Changes()
    for name in augmenters:
        for text, view in zip(TEXTS, views[name], strict=True):
            changes.add(original=text.split(), view=view.split())
    return views | changes.shares() | {"bad rate": refusal(AugmentError, lambda: Crop(rate=2))}


def training():
    corpus: Corpus = load_corpus(source="triplets.csv", paired=True, columns=None)
    pairs: ScoredPairs = load_scored_pairs(path="dev.csv", scale=(0, 5), threshold=3)
    encoder = Encoder.load("masked", pooler="mean", head="keep", dropout=0.1, fast=True, seed=1)
    loss = LossSettings(temperature=0.1, hard_negative_weight=2.0, mlm_weight=0.1)
    settings = TrainSettings(max_steps=4, lr=0.01, eval_every=2, micro_batch_size=8, seed=1, loss=loss)
    trainer, losses = Trainer(encoder=encoder, settings=settings, masked_lm=MaskedLM(encoder, "masked")), []
    trainer.fit(
        batches=(PairBatch(*map(encoder.tokenize, corpus.take(range(i, i + 8)))) for i in range(0, 32, 8)),
        evaluate=lambda step: score(pairs, encoder.encode(pairs.sentences)).score,
        on_metrics=lambda steps: losses.extend(step.loss for step in steps),
    )
    trainer.restore_best()
    encoder.save(Path("trained"))
    embeddings = encoder.encode(pairs.sentences)
    first, second = np.split(embeddings, 2)
    shape, z = geometry(pairs=pairs, embeddings=embeddings), torch.tensor(embeddings)
    return {
        "rows": [len(corpus), corpus.width],
        "losses": losses,
        "geometry": [shape.alignment, shape.uniformity, alignment(first, second), uniformity(embeddings)],
        "loss": contrastive_loss(z1=z[:8], z2=z[8:16], z3=z[16:24], settings=loss).item(),
        "whitened": fit_whitening(embeddings=embeddings)(z).var(0)[0].item(),
        "flowed": fit_flow(embeddings=embeddings, steps=3, seed=0)(z).var(0).mean().item(),
        "not finite": refusal(DivergedError, lambda: score(pairs, embeddings * np.nan)),
        "no file": refusal(InputError, lambda: load_corpus("absent.txt")),
    }


def searching():
    model = SimCSE(model_name_or_path="trained", device="cpu")
    model.build_index("corpus.txt")
    model.add_to_index(["red cat runs"])
    model.save_index("new.index")
    model.load_index("new.index")
    return {
        "embedding": model.encode("red cat runs", return_numpy=True, normalize_to_unit=True).tolist(),
        "similarity": model.similarity("red cat runs", "blue dog sleeps"),
        "hit": model.search("red cat runs", threshold=0.6, top_k=1)[0][0],
    }


def main(data_dir):
    standard = load_sts(task="sts13", data_dir=data_dir)
    facts = {"sts13": len(standard.gold), "result version": RESULT_VERSION, "digest": len(source_digest())}
    return facts | augmenting() | training() | searching()
