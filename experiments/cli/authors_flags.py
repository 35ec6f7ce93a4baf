"""Translate a command line of the authors' train.py or evaluation.py into the equivalent `simcse` command."""

import argparse
import math
import shlex
from collections.abc import Sequence

# Each flag whose value carries over unchanged: our key, and the authors' default where it differs from ours.
SAME_VALUE = {
    "model_name_or_path": ("model.name", None),
    "model_revision": ("model.revision", None),
    "output_dir": ("output_dir", None),
    "num_train_epochs": ("train.epochs", "3"),
    "max_steps": ("train.max_steps", None),
    "learning_rate": ("train.lr", "5e-5"),
    "max_seq_length": ("train.max_length", None),
    "warmup_steps": ("train.warmup_steps", None),
    "weight_decay": ("train.weight_decay", None),
    "adam_epsilon": ("train.eps", None),
    "max_grad_norm": ("train.max_grad_norm", None),
    "temp": ("loss.temperature", None),
    "mlm_probability": ("loss.mlm_rate", None),
    "eval_steps": ("eval.every", None),
    "logging_steps": ("log_every", None),
    "seed": ("seed", "42"),
}
# Each flag whose value needs converting, with the authors' default.
CONVERTED = {
    "train_file": "",
    "per_device_train_batch_size": 8,
    "hard_negative_weight": 0.0,
    "mlm_weight": 0.1,
    "adam_beta1": 0.9,
    "adam_beta2": 0.999,
    "metric_for_best_model": "stsb_spearman",
}
WITH_SPECIAL_PARSING = ["tasks", "task_set", "mode", "pooler", "pooler_type", "nproc_per_node", "nproc-per-node"]
SWITCHES = ["mlp_only_train", "do_mlm", "fp16", "eval_transfer"]
IGNORED = ["do_train", "do_eval", "evaluation_strategy", "load_best_model_at_end", "overwrite_output_dir"]
IGNORED += ["overwrite_cache", "preprocessing_num_workers", "pad_to_max_length", "master_port"]
TASKS = {"STSBenchmark": "stsb_test", "SICKRelatedness": "sickr"}  # any other task has the same name, in lower case
FLAGS = {f"--{name}" for name in (*SAME_VALUE, *CONVERTED, *SWITCHES, *IGNORED, *WITH_SPECIAL_PARSING)}


def are_used(words: Sequence[str]) -> bool:
    return any(word.partition("=")[0] in FLAGS for word in words)


def translate(command: str, words: Sequence[str]) -> str:
    """Return a message with the equivalent command and notes on the differences. `command` is "train" or "eval"."""
    parser = argparse.ArgumentParser(f"simcse {command}", add_help=False, allow_abbrev=False)
    for name, (_, default) in SAME_VALUE.items():
        parser.add_argument(f"--{name}", default=default)
    for name, value in CONVERTED.items():
        parser.add_argument(f"--{name}", default=value, type=type(value))
    for name in (*SWITCHES, *IGNORED):
        parser.add_argument(f"--{name}", nargs="?", const="true")
    parser.add_argument("--tasks", nargs="+", default=[])
    parser.add_argument("--task_set", default="sts", choices=["sts", "transfer", "full", "na"])
    parser.add_argument("--mode", default="test", choices=["dev", "test", "fasttest"])
    parser.add_argument("--pooler", "--pooler_type", default="cls")
    parser.add_argument("--nproc_per_node", "--nproc-per-node", default=1, type=int)
    flags, others = parser.parse_known_args(words)
    for name in SWITCHES:
        setattr(flags, name, str(getattr(flags, name)).lower() in ("true", "1", "yes"))

    is_evaluation = command == "eval" or any(word.endswith("evaluation.py") for word in others)
    overrides, notes = _evaluation(flags) if is_evaluation else _training(flags)
    ours = [word for word in others if "=" in word and not word.startswith("-")]
    if unknown := [word.partition("=")[0] for word in others if word.startswith("--")]:
        notes.append(f"We have no key for {', '.join(unknown)}.")
    line = shlex.join(["simcse", "eval" if is_evaluation else "train", *overrides, *ours])
    return "\n".join(
        ["Those are flags of the SimCSE authors' scripts. The equivalent command is:", f"  {line}", *notes]
    )


def _training(flags: argparse.Namespace) -> tuple[list[str], list[str]]:
    """Return the overrides and the notes for the flags of train.py."""
    overrides, notes = [], []
    if flags.max_steps == "-1":  # the authors' value for no limit
        flags.max_steps = None
    if (file := flags.train_file).endswith(".txt"):
        overrides = [f"data.corpus={file}"]
    elif file:
        overrides = ["pairs=supervised", f"data.triplets={file}"]
        notes.append(f"If that file has one column, give data.corpus={file} in place of the first two keys.")
    overrides += [f"{key}={value}" for name, (key, _) in SAME_VALUE.items() if (value := getattr(flags, name))]
    overrides.append(f"train.batch_size={flags.per_device_train_batch_size * flags.nproc_per_node}")
    overrides += _pooling(flags.pooler, head="train" if flags.mlp_only_train else "keep")
    if flags.hard_negative_weight:
        overrides.append(f"loss.hard_negative_weight={math.exp(flags.hard_negative_weight):.6g}")
    if flags.do_mlm:
        overrides.append(f"loss.mlm_weight={flags.mlm_weight}")
    if (betas := (flags.adam_beta1, flags.adam_beta2)) != (CONVERTED["adam_beta1"], CONVERTED["adam_beta2"]):
        overrides.append(f"train.betas=[{betas[0]},{betas[1]}]")
    if flags.eval_transfer:
        overrides.append("eval.tasks=[transfer_dev]")
    overrides.append(f"precision={'fp16' if flags.fp16 else 'fp32'}")

    if flags.nproc_per_node == 1:
        notes.append(
            "The authors' batch size is for each device, and ours is the total. With several devices, multiply it."
        )
    if flags.hard_negative_weight:
        notes.append("The authors' hard-negative weight is the logarithm of ours.")
    if flags.metric_for_best_model.removeprefix("eval_") != "stsb_spearman":
        notes.append(
            f"STS-B dev selects the checkpoint, and not {flags.metric_for_best_model}. To change that, set data.dev."
        )
    return overrides, notes


def _evaluation(flags: argparse.Namespace) -> tuple[list[str], list[str]]:
    """Return the overrides and the notes for the flags of evaluation.py."""
    groups = {"sts": ["sts"], "transfer": ["transfer"], "full": ["sts", "transfer"]}
    tasks = groups.get(flags.task_set) or [TASKS.get(name, name.lower()) for name in flags.tasks] or groups["full"]
    if flags.mode == "dev":
        similarity_sets = ("sts", "sickr")
        tasks = list(dict.fromkeys("stsb_dev" if task.startswith(similarity_sets) else f"{task}_dev" for task in tasks))
    model = [f"model.name={flags.model_name_or_path}"] if flags.model_name_or_path else []
    notes = ["We have no fasttest mode, so the transfer tasks get the full probe."] if flags.mode == "fasttest" else []
    return [*model, *_pooling(flags.pooler, head="keep"), f"eval.tasks=[{','.join(tasks)}]"], notes


def _pooling(pooler: str, head: str) -> list[str]:
    """Return the overrides for one of the authors' poolers, of which only `cls` has a head."""
    return ["model.pooler=cls", f"model.head={head}"] if pooler == "cls" else [f"model.pooler={pooler}"]
