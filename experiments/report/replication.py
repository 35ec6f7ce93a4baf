"""One folder with every table and figure, and a main.tex that compiles them into a report."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from experiments.records.hashing import ascii_slug
from experiments.report.charts import charts_of, printing
from experiments.report.content import CLAIM_METHOD, Content
from experiments.report.folder import ReportFolder, WrittenFiles
from experiments.report.latex import escape
from simcse_core.errors import InputError

PREAMBLE = r"""% Compile with pdflatex, twice. Each file in tables/ and figures/ can also go into another paper.
\ifdefined\pdfsuppresswarningpagegroup\pdfminorversion=7\pdfsuppresswarningpagegroup=1\fi % for the figures
\documentclass[11pt,twocolumn]{article}
\usepackage[a4paper,margin=2.5cm,columnsep=0.6cm]{geometry}
\usepackage{booktabs,graphicx}
\title{The ablations of SimCSE, over several seeds}
\author{}
\date{}
\begin{document}
\maketitle
\raggedright\raggedbottom
"""
INTRODUCTION = (
    "Each section is one study: a comparison of some ways to train sentence embeddings, which we call its arms. "
    "A number in parentheses is a published one, most often from Gao, Yao and Chen (2021), "
    "\u201cSimCSE: Simple Contrastive Learning of Sentence Embeddings\u201d."
)


def write(contents: Sequence[Content], path: Path) -> Path:
    """Write the folder, unless that would replace a file of the user's. Return the path of main.tex."""
    files: dict[str, bytes] = {}
    sections = ["\n".join(_section(content, files)) for content in contents]
    introduction = "\n\n".join(map(escape, (INTRODUCTION, CLAIM_METHOD)))
    files["main.tex"] = "\n".join([PREAMBLE, introduction, *sections, "\\end{document}\n"]).encode()

    manifest = path / ".written.json"
    folder = ReportFolder(manifest, WrittenFiles.read(manifest))
    for name, data in files.items():
        if folder.would_replace_an_edit(name, data):
            raise InputError(f"{path / name} is yours, or you have edited it. Move it, or choose another folder")
    for name, data in files.items():
        folder.write(name, data)
    folder.close(remove_old=False)
    return path / "main.tex"


def _section(content: Content, files: dict[str, bytes]) -> Iterator[str]:
    """Yield the lines of a study's section, and add the files that they include to `files`."""
    stem = ascii_slug(content.study.file_stem)
    yield rf"\clearpage\section{{{escape(content.study.record.title)}}}"
    files[f"tables/{stem}.tex"] = content.findings.paper_tables.encode()
    yield rf"\input{{tables/{stem}.tex}}"
    if content.findings.recommendation:
        yield rf"\paragraph{{Which model to use.}} {escape(content.findings.recommendation)}"
    for claim in content.claims:
        found = claim.sentence if len(claim.comparisons) == 1 else f"{claim.summary}. {claim.sentence}"
        yield rf"\paragraph{{{escape(claim.text)}: {claim.verdict}.}} {escape(found or claim.summary + '.')}"
    if content.findings.best_values:
        yield rf"\paragraph{{The best value.}} {escape(' '.join(content.findings.best_values))}"
    yield rf"\paragraph{{What was run.}} {{\small {escape(' '.join([f'{content.heading}.', *content.notes]))}\par}}"
    for command in content.command.splitlines():
        yield rf"\medskip{{\small\ttfamily {escape(command).replace('--', '-{}-')}\par}}"
    for chart in charts_of(content.study):
        name = f"figures/{stem.replace('.', '-')}-{chart.name}.pdf"
        files[name], environment = printing.pdf_of(chart), "figure*" if printing.is_wide(chart) else "figure"
        yield rf"\begin{{{environment}}}[tp]\centering"
        yield rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{name}}}"
        yield rf"\caption{{{escape(f'{chart.title}. {chart.caption} {chart.subtitle}.')}}}\end{{{environment}}}"
