"""Small random models and made-up data, so that tests of logic need no download."""

import csv
import gzip
import json
import random
import re
from pathlib import Path

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from simcse_core.data.hub import SAMPLE
from simcse_core.data.task_catalog import TASKS, TRANSFER

SENTENCES = [line for line in (SAMPLE / "corpus.txt").read_text().splitlines() if line]
WORDS = sorted(set(re.findall(r"\b[a-z]{3,}\b", " ".join(SENTENCES))))
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}


def save_model(folder, family="bert", seed=0):
    """With a masked-language-model head, and with biases and norms moved off their defaults, so that they count."""
    if family == "roberta":
        trained = ByteLevelBPETokenizer()
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        trained.train_from_iterator(SENTENCES, vocab_size=900, special_tokens=special, show_progress=False)
        folder.mkdir(parents=True, exist_ok=True)
        vocab, merges = trained.save_model(str(folder))
        tokenizer = transformers.RobertaTokenizer(vocab=vocab, merges=merges)
    else:
        words = sorted(set(re.findall(r"\w+|[^\w\s]", " ".join(SENTENCES).lower())))
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, "##s"]
        tokenizer = transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)})
    sizes = {"dim": 32, "n_layers": 2, "n_heads": 4, "hidden_dim": 64} if family == "distilbert" else SIZES
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        max_position_embeddings=130,
        initializer_range=0.2,
        **sizes,
    )
    torch.manual_seed(seed)
    model = transformers.AutoModelForMaskedLM.from_config(config)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def save_decoder(folder, family):
    """Its tokenizer adds no special token, has none for padding, and would pad on the left."""
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(SENTENCES, vocab_size=900, special_tokens=["<|endoftext|>"], show_progress=False)
    vocab, merges = trained.save_model(str(folder))
    tokenizer = transformers.GPT2Tokenizer(vocab=vocab, merges=merges, padding_side="left")
    sizes = {"n_embd": 32, "n_layer": 2, "n_head": 4} if family == "gpt2" else SIZES
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(tokenizer), max_position_embeddings=130, bos_token_id=0, eos_token_id=0, **sizes
    )
    config.initializer_range = 0.2
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def scored_pairs(count, seed):
    """Two sentences, and a score that is the number of words out of five that they share."""
    rng = random.Random(seed)
    for _ in range(count):
        first, shared = rng.sample(WORDS, 5), rng.randint(0, 5)
        yield " ".join(first), " ".join(first[:shared] + rng.sample(WORDS, 5 - shared)), shared


def unequal_pairs(count):
    """As three columns. Pairs of equal sentences tie in our code, and are ranked by their rounding in others'."""
    pairs = [pair for pair in scored_pairs(2 * count, 0) if pair[0] != pair[1]][:count]
    return [list(column) for column in zip(*pairs, strict=True)]


def labelled_texts(count, seed, labels=("billing", "login", "other")):
    """Three words, of which the first gives the label away."""
    rng = random.Random(seed)
    for i in range(count):
        yield " ".join([WORDS[i % len(labels)], *rng.sample(WORDS, 2)]), labels[i % len(labels)]


def write_table(path, header, rows):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows([header, *rows])
    return path


def save_beir(folder, count=30):
    """Each query has a document of grade 2 and one of grade 1. The first half of the queries is the dev split."""
    pairs, folder = list(scored_pairs(count, "beir")), Path(folder)
    for split, queries in (("dev", range(count // 2)), ("test", range(count // 2, count))):
        rows = [row for i in queries for row in ([f"q{i}", f"d{i}", 2], [f"q{i}", f"d{(i + 1) % count}", 1])]
        write_table(folder / f"qrels/{split}.tsv", ["query-id", "corpus-id", "score"], rows)
    corpus = [{"_id": f"d{i}", "title": "", "text": text} for i, (_, text, _) in enumerate(pairs)]
    queries = [{"_id": f"q{i}", "text": text, "metadata": {}} for i, (text, _, _) in enumerate(pairs)]
    for name, rows in (("corpus", corpus), ("queries", queries)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def save_own_tasks():
    """In the working folder, the files that docs/example/conf/task names."""
    write_table("held_out.csv", ["sentence1", "sentence2", "score"], [(a, b, s + 1) for a, b, s in scored_pairs(60, 1)])
    duplicates = [(a, b, int(shared > 2)) for a, b, shared in scored_pairs(80, 2)]
    write_table("duplicates.csv", ["question1", "question2", "is_duplicate"], duplicates)
    for name, seed in (("faq_dev.csv", 3), ("faq_test.csv", 4)):
        write_table(name, ["question", "answer"], [(a, b) for a, b, _ in scored_pairs(40, seed)])
    write_table("tickets.csv", ["subject", "team"], labelled_texts(60, 5))
    save_beir("scifact")


def save_transfer(folder):
    """SentEval's seven tasks, with the standard counts. One word gives a row's label away."""
    for name, task in TRANSFER.items():
        (directory := folder / "senteval" / task.folder).mkdir(parents=True, exist_ok=True)
        for file in task.files:
            labels = ["ABBR", "DESC", "ENTY", "HUM", "LOC", "NUM"] if name == "trec" else ["0", "1"]
            lines = ["Quality\t#1 ID\t#2 ID\t#1 String\t#2 String"] if name == "mrpc" else []
            for i in range(file.rows):
                label = file.label or labels[i % len(labels)]
                text = f"{WORDS[labels.index(label)]} {WORDS[i % 97]} {file.split}"
                forms = {"trec": f"{label}:x {text}", "sst2": f"{text}\t{label}", "mrpc": f"{label}\t1\t2\t{text}\tso"}
                lines.append(forms.get(name, text))
            (directory / file.name).write_text("\n".join(lines) + "\n", encoding=task.encoding)


def save_data(folder):
    """A data.dir with the standard layout and counts."""
    for name, task in TASKS.items():
        (directory := folder / "senteval" / task.folder).mkdir(parents=True, exist_ok=True)
        for part, count in task.counts.items():
            pairs = list(scored_pairs(count, f"{name}/{part}"))
            if name == "sickr":
                rows = "".join(f"{i}\t{a}\t{b}\t{score}\tNEUTRAL\n" for i, (a, b, score) in enumerate(pairs))
                header = "pair_ID\tsentence_A\tsentence_B\trelatedness_score\tentailment_judgment\n"
                (directory / part).write_text(header + rows, newline="\r\n")
            elif name.startswith("stsb"):
                (directory / part).write_text("".join(f"g\tf\t2012\t0001\t{s}\t{a}\t{b}\n" for a, b, s in pairs))
            else:
                inputs = "not\tscored\n" + "".join(f"{a}\t{b}\n" for a, b, _ in pairs)
                (directory / f"STS.input.{part}.txt").write_text(inputs)
                (directory / f"STS.gs.{part}.txt").write_text("\n" + "".join(f"{score}\n" for *_, score in pairs))
    save_transfer(folder)
    (folder / "corpus.txt").write_text("\n".join(SENTENCES[:100]))
    (folder / "triplets.csv").write_text((SAMPLE / "triplets.csv").read_text())
    for name in ("snli", "qqp", "flickr30k"):
        (folder / "pairs" / name).mkdir(parents=True)
    for split, start in (("dev", 0), ("test", 100)):  # ten premises each, with three labels and a pair without one
        labels = ["entailment", "neutral", "contradiction", "-"] * 10
        premises = [SENTENCES[start + i // 4] for i in range(40)]
        hypotheses = [f"{label} {SENTENCES[start + 10 + i]}" for i, label in enumerate(labels)]
        for part, lines in (("s1", premises), ("s2", hypotheses), ("labels", labels)):
            (folder / f"pairs/snli/{part}.{split}").write_text("\n".join(lines) + "\n")
    rows = "".join(f"{i}\t{i}\tq {SENTENCES[i]}\t{i % 2} {SENTENCES[i]}\t{i % 2}.0\n" for i in range(24))
    (folder / "pairs/qqp/quora-dev.csv").write_text(f"\tid\tsentence1\tsentence2\tis_duplicate\n{rows}9\t9\ta\tb\t\n")
    for i in range(1, 6):
        captions = "".join(f"{image} caption {i}\n" for image in ("water", "rock", "bread"))
        (folder / f"pairs/flickr30k/train.{i}.en.gz").write_bytes(gzip.compress(captions.encode()))
    return folder
