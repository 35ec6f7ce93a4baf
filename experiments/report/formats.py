"""A study's report as Markdown, LaTeX and CSV."""

from collections.abc import Sequence

from experiments.analysis.rows import NAMING_COLUMNS, SCORE_COLUMNS, arm_rows, claim_rows, failed_rows, finished_runs
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import NO_DIFFERENCE, Comparison, Judged
from experiments.records.hashing import ascii_slug
from experiments.report import captions
from experiments.report.content import CLAIM_METHOD, Content
from experiments.report.table import Table
from experiments.report.writers import code_block, csv_text, latex, latex_number, markdown, markdown_table

LONGEST_LABEL = 16  # characters; past it, labels wrap so that a LaTeX table fits the page


def text_files(content: Content, figures: dict[str, str]) -> dict[str, str]:
    """Each file's text, by its suffix. `figures` has the title of each image, by its path."""
    files = {
        "md": _markdown(content, figures),
        "tex": _latex(content),
        "csv": arms_csv(content.study),
        "runs.csv": _runs_csv(content.study),
    }
    if content.findings.paper_tables:
        files["paper.tex"] = content.findings.paper_tables
    if content.claims:
        files |= {"claims.csv": csv_text(claim_rows(content.claims)), "claims.tex": _claims_latex(content)}
    return files


def _markdown(content: Content, figures: dict[str, str]) -> str:
    def shown(table: Table) -> str:
        return markdown_table(table.header, table.rows, table.text_columns)

    parts = [f"# {markdown(content.heading)}"]
    for table, method in content.tables:
        parts += [shown(table), method]
    parts.append("\n".join(f"- {markdown(note)}" for note in content.notes))
    if content.findings.best_values:
        parts += ["## The best value", *map(markdown, content.findings.best_values)]
    if content.claims:
        parts += [
            "## Claims",
            "\n".join(map(_verdict_in_markdown, content.claims)),
            shown(content.claim_table),
            CLAIM_METHOD,
        ]
    if figures:
        parts += ["## Figures", *(f"![{markdown(title)}]({path})" for path, title in figures.items())]
    return "\n\n".join([*parts, "## To regenerate", code_block(content.command)]) + "\n"


def _verdict_in_markdown(claim: Judged) -> str:
    verdict = f"- **{claim.verdict}**: {markdown(f'{claim.text} ({claim.basis}): {claim.summary}')}"
    return f"{verdict}\n  > {markdown(claim.sentence)}" if claim.sentence else verdict


def _latex(content: Content) -> str:
    labels = ("", "-tests")
    floats = [
        _float(content, table, method, label) for (table, method), label in zip(content.tables, labels, strict=False)
    ]
    return "".join(f"% {latex(remark)}\n" for remark in content.remarks) + "\n".join(floats)


def _short(comparison: Comparison) -> str:
    return f"within {comparison.margin:g} of zero" if comparison.verdict == NO_DIFFERENCE else comparison.verdict


def _claims_latex(content: Content) -> str:
    rows = [
        (f"{c.higher} above {c.lower} ({claim.basis})", claim.estimate(c), c.seeds_text, c.p_text, _short(c))
        for claim in content.claims
        for c in claim.comparisons
    ]
    distinct = [list(row) for row in dict.fromkeys(rows)]  # two claims may share a comparison
    header = ["Comparison", "Difference [95%]", "Seeds", "p (Holm)", "Verdict"]
    return _float(content, Table(header, distinct), CLAIM_METHOD, "-claims")


def _float(content: Content, table: Table, method: str, label: str) -> str:
    """Needs only booktabs. Starred, it spans both columns of a two-column paper, and is plain in any other."""
    caption = " ".join([f"{content.heading}.", method, *content.setting])
    size = r"\scriptsize" if len(table.header) > 8 else r"\small"
    lines = [
        r"\begin{table*}[tp]",
        rf"\centering{size}\setlength{{\tabcolsep}}{{3pt}}",
        _tabular(table),
        rf"\caption[{{{latex(content.heading)}}}]{{{latex(caption)}}}",
        rf"\label{{tab:{ascii_slug(content.study.file_stem)}{label}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _tabular(table: Table) -> str:
    label_columns, row_start = "l" * table.text_columns, ""
    if table.text_columns == 1 and max(len(row[0]) for row in table.rows) > LONGEST_LABEL:
        share = 0.22 if len(table.header) > 5 else 0.3
        label_columns, row_start = rf"p{{{share}\linewidth}}", r"\raggedright"

    def line(cells: Sequence[str], text_columns: int) -> str:
        # Braces keep a leading [ or * from being read as an argument of the line break before it.
        shown = [f"{{{latex(cell)}}}" if i < text_columns else latex_number(cell) for i, cell in enumerate(cells)]
        return row_start + " & ".join(shown) + r" \\"

    number_columns = "r" * (len(table.header) - table.text_columns)
    lines = [
        rf"\begin{{tabular}}{{{label_columns}{number_columns}}}",
        r"\toprule",
        line(table.header, len(table.header)),
        r"\midrule",
        *(line(row, table.text_columns) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def arms_csv(study: StudyResults) -> str:
    """Each row says what it was run on, so that files can be joined."""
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
    """A row for each arm and seed."""
    finished = (run.names() | run.outcome_to_average() | run.settings() for run in finished_runs(study))
    rows = [{"study": study.file_stem} | row for row in (*finished, *failed_rows(study))]
    return csv_text(rows) if rows else csv_text([], ["study", *NAMING_COLUMNS, *SCORE_COLUMNS])
