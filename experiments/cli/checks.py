"""`simcse doctor` and `simcse pairs`: checks to make before training."""

import shlex
from collections import Counter, defaultdict
from itertools import chain, islice, repeat

from experiments.cli import terminal
from experiments.cli.arguments import Arguments
from experiments.planning.request import Request
from experiments.running.global_state import isolated_global_state
from simcse_core.settings import TextRole

COLOURS = {"ok": "", "warning": "yellow", "failed": "red", "skipped": "dim"}
ROWS_SHOWN, ROWS_COUNTED = 8, 256  # the share of changed text is measured on more rows than are printed
ROLES = ("anchor  ", "positive", "negative")  # any further column has negatives too
ROLES_IF_LABELLED = ("premise   ", "hypothesis", "label     ")


def doctor_command(arguments: Arguments) -> int:
    words = arguments.words if arguments.sets("scale") else ["scale=laptop", *arguments.words]
    request = Request(words, arguments.config_dir, may_sweep=False)

    # Only now is torch imported, so a mistyped key is reported at once.
    from experiments.doctor import examine
    from experiments.doctor.findings import bug_report

    findings = {}
    with isolated_global_state(request.config.threads):
        for name, finding in examine(request):
            terminal.say(f"{finding.state:<8} {name:<10} {finding.text}", COLOURS[finding.state])
            findings[name] = finding
    terminal.say("\nFor a bug report, paste this:", "bold")
    terminal.say(bug_report(shlex.join(["simcse", "doctor", *arguments.words]), findings))
    counts = Counter(finding.state for finding in findings.values())
    terminal.say(f"Failed: {counts['failed']}. Warnings: {counts['warning']}.", "bold")
    return 1 if counts["failed"] else 0


def pairs_command(arguments: Arguments) -> int:
    config, user_folders = arguments.one_config()
    data = config.data
    names_no_data = data.dir is None and data.corpus is None and data.triplets is None
    if names_no_data:  # trying an augmenter should need no download
        data = data.replace(corpus="sample", triplets="sample", nli=data.nli or "sample")
    config = config.replace(data=data, train=config.train.replace(batch_size=ROWS_COUNTED))

    # Only now is torch imported, so a mistyped key is reported at once.
    from experiments.inputs import models
    from experiments.inputs.loader import Loader
    from experiments.inputs.plug_ins import augmenters
    from experiments.running.cell.batches import Batches
    from simcse_core.model.templates import Template

    with Loader(user_folders) as loader, loader.user_code.fresh() as scope, terminal.waiting("Loading"):
        tokenizer, method = models.load_tokenizer(config), loader.method(config)
        templates: dict[TextRole, Template] = defaultdict(lambda: Template(tokenizer, None, tokenizer.model_max_length))
        augmenter = augmenters.build(config, loader.augmenter(config), scope)
        batches = Batches(config, loader.corpus(config), bool(method and method.needs_labels), augmenter, templates)
        corpus, texts = batches.corpus, next(batches.texts())
        batches.encode(texts)  # this counts the changes

    terminal.say(f"pairs={config.pairs.name} on {corpus.name}, seed {config.seed}", "bold")
    if names_no_data and corpus.name.startswith("sample"):
        terminal.note("For other sentences, set data.dir or data.corpus.")
    roles = ROLES_IF_LABELLED if batches.has_labels else ROLES
    for row in islice(zip(*texts.columns, strict=True), ROWS_SHOWN):
        terminal.say()
        for role, text in zip(chain(roles, repeat(roles[-1])), row, strict=False):
            terminal.say(f"{role}  {text}")
    terminal.say()
    if batches.augmenter:
        shares = batches.changes.shares()
        terminal.say(
            f"Changed: {shares['sentences']:.1%} of {batches.changes.sentences} sentences and {shares['words']:.1%} "
            f"of their words, within {config.train.max_length} tokens."
        )
    elif config.same_text and config.has_default_method and not config.views.change_anything:
        terminal.say("The text is unchanged: dropout alone tells the views apart.")
    if config.views.change_anything or not config.has_default_method:
        terminal.note("The method's changes to the tokens, and those under `views`, are not shown.")
    return 0
