"""`simcse pairs`: show the pairs that a run would start with."""

from itertools import islice

from experiments import terminal
from experiments.cli import Invocation

SHOWN, COUNTED = 8, 256
ROLES = ("anchor  ", "positive", "negative", "negative")
LABELLED = ("premise   ", "hypothesis", "label     ")


def run(invocation: Invocation) -> int:
    config = invocation.single_config()
    data = config.data
    if data.dir is None and data.corpus is None and data.triplets is None:
        config = config.but(data=data.but(corpus="sample", triplets="sample", nli=data.nli or "sample"))
    config = config.but(train=config.train.but(batch_size=COUNTED))

    from experiments.batches import Batches
    from experiments.inputs import Inputs

    inputs = Inputs(invocation.folders)
    with terminal.console.status("Loading"):
        corpus, built = inputs.corpus(config), inputs.augmenter(config)
        batches = Batches(config, corpus, built.augmenter if built else None, inputs.tokenizer(config))
        columns, augmented = next(batches.texts())
        batches.encode(columns, augmented)
    terminal.say(f"pairs={config.pairs.name} on {corpus.name}, seed {config.seed}", "bold")
    if config.data != data and corpus.name.startswith("sample"):
        terminal.note("For other sentences, set data.dir or data.corpus.")
    for texts in islice(zip(*(augmented.get(i, column) for i, column in enumerate(columns)), strict=True), SHOWN):
        terminal.say()
        for role, text in zip(LABELLED if config.loss.objective == "sbert" else ROLES, texts, strict=False):
            terminal.say(f"{role}  {text}")
    terminal.say()
    if built:
        shares = batches.changes.shares()
        terminal.say(
            f"Changed: {shares['sentences']:.1%} of {batches.changes.sentences} sentences and {shares['words']:.1%} "
            f"of their words, within {config.train.max_length} tokens."
        )
    elif config.same_text:
        terminal.say("The text is unchanged: dropout alone tells the views apart.")
    return 0
