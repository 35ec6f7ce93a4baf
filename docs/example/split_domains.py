"""Write the files of two domains, Quora's questions and Flickr30k's captions, from the folder in SIMCSE_DATA."""

import gzip
import os
from pathlib import Path

import pandas as pd

PAIRS = Path(os.environ["SIMCSE_DATA"], "pairs")
TRAINING_ROWS = 6400  # 100 steps of 64

# Quora: find the duplicate questions. No question of the dev or test set is trained on.
quora = pd.read_csv(PAIRS / "qqp/quora-dev.csv", sep="\t").dropna().sample(frac=1, random_state=0)
quora = quora[["sentence1", "sentence2"]].assign(label=quora.is_duplicate.astype(int))
dev, test, train = quora[:1000], quora[1000:4000], quora[4000:]
held_out = {*quora.sentence1[:4000], *quora.sentence2[:4000]}
train = train[~train.sentence1.isin(held_out) & ~train.sentence2.isin(held_out)]
dev.to_csv("quora_dev.csv", index=False)
test.to_csv("quora_test.csv", index=False)
pd.DataFrame({"text": train.sentence1[:TRAINING_ROWS]}).to_csv("quora_questions.csv", index=False)
duplicates = train[train.label == 1]
pd.DataFrame({"anchor": duplicates.sentence1, "positive": duplicates.sentence2}).to_csv("quora_pairs.csv", index=False)

# Flickr30k: find an image's longest caption from a shorter one. Each image is in one of the three sets.
captions = {
    n: gzip.decompress((PAIRS / f"flickr30k/train.{n}.en.gz").read_bytes()).decode().split("\n") for n in (1, 3, 4)
}
images = pd.DataFrame(captions)[:-1].sample(frac=1, random_state=0)
dev, test, train = images[:700], images[700:2700], images[2700 : 2700 + TRAINING_ROWS // 2]
pd.DataFrame({"query": dev[3], "document": dev[1]}).to_csv("flickr_dev.csv", index=False)
pd.DataFrame({"query": test[3], "document": test[1]}).to_csv("flickr_test.csv", index=False)
pairs = [pd.DataFrame({"anchor": train[n], "positive": train[1]}) for n in (3, 4)]
pd.concat(pairs).to_csv("flickr_pairs.csv", index=False)
