"""A study's report as Markdown, LaTeX and CSV."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from experiments import describe
from experiments.markup import code_block, csv_cell, latex, markdown, markdown_table
from experiments.report.content import CLAIM_METHOD, Content
from experiments.results import table_rows
from experiments.tables import Table

LONGEST_LABEL = 16  # characters; past it, labels wrap so that a LaTeX table fits the page


def to_markdown(content: Content, figures: dict[str, str]) -> str:
    """`figures` has the title of each image, by its path."""
    parts = [f"# {markdown(content.heading)}"]
    for table, method in content.explained:
        parts += [markdown_table(table.header, table.rows, table.text_columns), method]
    parts.append("\n".join(f"- {markdown(note)}" for note in content.notes))
    if content.claims:
        verdicts = (f"- **{c.verdict}**: {markdown(f'{c.text} ({c.basis}): {c.summary}')}" for c in content.claims)
        table = content.claim_table
        parts += [
            "## Claims",
            "\n".join(verdicts),
            markdown_table(table.header, table.rows, table.text_columns),
            CLAIM_METHOD,
        ]
    parts += ["## Figures"] * bool(figures) + [f"![{markdown(title)}]({path})" for path, title in figures.items()]
    return "\n\n".join([*parts, "## To regenerate", code_block(content.command)]) + "\n"


def _tabular(table: Table) -> str:
    wrapped = table.text_columns == 1 and max(len(row[0]) for row in table.rows) > LONGEST_LABEL

    def line(cells: Sequence[str], text_columns: int) -> str:
        # Braces keep a leading [ or * from being read as an argument of the line break before it.
        shown = [f"{{{latex(cell)}}}" if i < text_columns else _number(cell) for i, cell in enumerate(cells)]
        return r"\raggedright" * wrapped + " & ".join(shown) + r" \\"

    labels = rf"p{{{0.22 if len(table.header) > 5 else 0.3}\linewidth}}" if wrapped else "l" * table.text_columns
    lines = [rf"\begin{{tabular}}{{{labels}{'r' * (len(table.header) - table.text_columns)}}}", r"\toprule"]
    lines += [
        line(table.header, len(table.header)),
        r"\midrule",
        *(line(row, table.text_columns) for row in table.rows),
    ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _number(cell: str) -> str:
    mean, _, sd = cell.partition(" ± ")
    shown = "--" if mean == "-" else latex(mean).replace("-", "$-$")
    return shown + (rf"$_{{\pm\mbox{{\tiny {latex(sd)}}}}}$" if sd else "")


def _float(content: Content, table: Table, method: str, label: str) -> str:
    """Needs only booktabs. Starred, it spans both columns of a two-column paper, and is plain in any other."""
    caption = " ".join([f"{content.heading}.", method, *content.setting])
    lines = [
        r"\begin{table*}[tp]",
        r"\centering" + (r"\scriptsize" if len(table.header) > 8 else r"\small") + r"\setlength{\tabcolsep}{3pt}",
        _tabular(table),
        rf"\caption[{{{latex(content.heading)}}}]{{{latex(caption)}}}",
        rf"\label{{tab:{content.view.name}{label}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def to_latex(content: Content) -> str:
    floats = [_float(content, table, method, "-tests" * i) for i, (table, method) in enumerate(content.explained)]
    return "".join(f"% {latex(remark)}\n" for remark in content.remarks) + "\n".join(floats)


def claims_latex(content: Content) -> str:
    rows = [
        [f"{c.higher} above {c.lower} ({claim.basis})", claim.estimate(c), c.seeds_text, c.p_text, c.verdict]
        for claim in content.claims
        for c in claim.comparisons
    ]
    header = ["Comparison", "Difference [95%]", "Seeds", "p (Holm)", "Verdict"]
    table = Table(header, list(map(list, dict.fromkeys(map(tuple, rows)))))
    return _float(content, table, CLAIM_METHOD, "-claims")


def _csv(rows: Sequence[dict[str, Any]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(csv_cell, row) for row in (rows[0], *(r.values() for r in rows)))
    return out.getvalue()


def to_csv(content: Content) -> str:
    """Each row says what it was run on, so that files can be joined."""
    study, rows = content.view.study, []
    for arm, row in zip(content.view.arms, table_rows(content.view.study, content.view.arms), strict=True):
        settings, data = arm.spec.get("settings", {}), arm.spec.get("data", {}).get("train", {})
        recipe = study.get("recipes", {}).get(arm.spec["name"], study)
        row |= {"scale": study["scale"], "recipe": recipe["recipe"], "model": settings.get("model.name")}
        row |= {"pairs": settings.get("pairs.name"), "also set": " ".join(study["typed"])}
        row |= {"data": data.get("name"), "rows": data.get("rows"), "steps": settings.get("train.max_steps")}
        differs = "; ".join(f"{key}: {ours} (paper: {paper})" for key, (ours, paper) in arm.spec["differs"].items())
        row |= {"split": study["dev_set"], "differs from the paper": differs}
        row |= {"recipe modified": recipe.get("recipe_modified"), "dropout": settings.get("dropout.p")}
        rows.append(row | {"augmenter": describe.augmenter([arm.spec]), "outdated": bool(content.view.outdated)})
    return _csv(rows)


def claim_rows(content: Content) -> list[dict[str, Any]]:
    return [
        {"claim": claim.text, "claim verdict": claim.verdict, "on": claim.basis, "higher": c.higher, "lower": c.lower}
        | dict(
            zip(("difference", "low", "high"), (c.mean, *(c.found.interval if c.found else (None, None))), strict=True)
        )
        | {"seeds": c.found and c.found.seeds, "p (Holm)": c.adjusted_p, "verdict": c.verdict, "remark": c.remark}
        for claim in content.claims
        for c in claim.comparisons
    ]


def claims_csv(content: Content) -> str:
    return _csv(claim_rows(content))
