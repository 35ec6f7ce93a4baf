"""The Markdown, LaTeX and CSV files of one study's report."""

from dataclasses import replace
from textwrap import indent

from experiments.analysis.rows import NAMING_COLUMNS, SCORE_COLUMNS, claim_rows, failed_rows, finished_runs
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import JudgedClaim
from experiments.records.hashing import ascii_slug
from experiments.report import captions
from experiments.report.content import CLAIM_METHOD, Content, ablation_of
from experiments.report.latex import ARTICLE_PAGE
from experiments.report.study_tables import arm_rows, claim_table, short_claim_table
from experiments.report.table import Table
from experiments.report.writers import csv_text, escape_markdown

ONLY_LINKED = ("-singular-values.png", "-cosines.png", "-gradients.png", "-plane.png")  # the lesser figures


def text_files(content: Content, figures: dict[str, str]) -> dict[str, str]:
    """Return each file's text, by its suffix. `figures` has the title of each image, by its path."""
    dev, *tests = content.tables
    in_latex = [_latex(content, replace(dev, latex_comments=content.remarks), "")]
    in_latex += [_latex(content, table, "-tests") for table in tests]
    files = {
        "md": _markdown(content, figures),
        "tex": "\n".join(in_latex),
        "csv": arms_csv(content.study),
        "runs.csv": _runs_csv(content.study),
    }
    if content.findings.paper_tables:
        files["paper.tex"] = content.findings.paper_tables
    if ablation := ablation_of(content.study, content.claims):
        files["ablation.tex"] = ablation.latex()
    if content.findings.effects:
        files["effects.csv"] = csv_text(content.findings.effects)
    if content.claims:
        files["claims.csv"] = csv_text(claim_rows(content.claims))
        files["claims.tex"] = _latex(
            content, replace(short_claim_table(content.claims), notes=[CLAIM_METHOD]), "-claims"
        )
    return files


def _markdown(content: Content, figures: dict[str, str]) -> str:
    opening = filter(None, [f"# {escape_markdown(content.heading)}", escape_markdown(content.findings.recommendation)])
    parts = [*opening, *(table.markdown() for table in content.tables)]
    parts.append("\n".join(f"- {escape_markdown(note)}" for note in content.notes))
    if content.findings.of_prefixes:
        parts += ["## Beside the paper's run", *map(escape_markdown, content.findings.of_prefixes)]
    if content.findings.best_values:
        parts += ["## The best value", *map(escape_markdown, content.findings.best_values)]
    if tables := content.findings.what_mattered:
        parts += ["## What mattered", *(table.markdown() for table in tables)]
    if content.claims:
        verdicts = "\n".join(map(_verdict_in_markdown, content.claims))
        parts += ["## Claims", verdicts, claim_table(content.claims).markdown(), CLAIM_METHOD]
    if figures:
        shown = {path: "" if path.endswith(ONLY_LINKED) else "!" for path in figures}
        parts += [
            "## Figures",
            *(f"{shown[path]}[{escape_markdown(title)}]({path})" for path, title in figures.items()),
        ]
    return "\n\n".join([*parts, "## To regenerate", indent(content.command, "    ", lambda _: True)]) + "\n"


def _verdict_in_markdown(claim: JudgedClaim) -> str:
    verdict = f"- **{claim.verdict}**: {escape_markdown(f'{claim.text} ({claim.basis}): {claim.summary}')}"
    return f"{verdict}\n  > {escape_markdown(claim.sentence)}" if claim.sentence else verdict


def _latex(content: Content, table: Table, suffix: str) -> str:
    """Write a table across the page, with a caption that says all that was run. `suffix` ends its label."""
    label = f"tab:{ascii_slug(content.study.file_stem)}{suffix}"
    captioned = replace(table, title=content.heading, notes=[*table.notes, *content.setting], latex_label=label)
    return captioned.latex(narrow_width=ARTICLE_PAGE)


def arms_csv(study: StudyResults) -> str:
    """Write a row for each arm. Each row says what it was run on, so that several files can be joined."""
    record, rows = study.record, []
    for arm, scores in zip((arm.record for arm in study.arms), arm_rows(study), strict=True):
        recipe, train = record.recipe_of(arm), arm.data.train if arm.cells else None
        differs = "; ".join(f"{key}: {ours} (paper: {paper})" for key, (ours, paper) in arm.differs.items())
        setting = {
            "scale": record.scale,
            "recipe": recipe.recipe,
            "model": arm.settings.get("model.name"),
            "pairs": arm.settings.get("pairs.name"),
            "also set": " ".join(record.typed),
            "data": train.name if train else None,
            "rows": train.rows if train else None,
            "steps": arm.settings.get("train.max_steps"),
            "split": record.dev_set,
            "differs from the paper": differs,
            "recipe modified": recipe.recipe_modified,
            "dropout": arm.settings.get("dropout.p"),
            "augmenter": captions.augmenter([arm]),
            "outdated": study.is_outdated,
            "method": captions.method([arm]) if arm.steps else None,
        }
        rows.append(scores | setting)
    return csv_text(rows)


def _runs_csv(study: StudyResults) -> str:
    """Write a row for each arm and seed."""
    finished = (run.names() | run.outcome_to_average() | run.settings() for run in finished_runs(study))
    rows = [{"study": study.file_stem} | row for row in (*finished, *failed_rows(study))]
    return csv_text(rows) if rows else csv_text([], ["study", *NAMING_COLUMNS, *SCORE_COLUMNS])
