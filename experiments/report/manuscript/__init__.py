"""What `simcse paper` writes: a folder with every table and figure, an `appendix`, and a main.tex that has them all."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from experiments.records.hashing import ascii_slug
from experiments.report.charts import charts_of, printing
from experiments.report.content import Content, ablation_of
from experiments.report.folder import ReportFolder, WrittenFiles
from experiments.report.latex import escape
from experiments.report.manuscript import appendix
from simcse_core.errors import InputError

PREAMBLE = r"""% Compile with pdflatex, twice. appendix.tex, tables/ and figures/ can also go into another paper.
\ifdefined\pdfsuppresswarningpagegroup\pdfminorversion=7\pdfsuppresswarningpagegroup=1\fi % for the figures
\documentclass[11pt,twocolumn]{article}
\usepackage[a4paper,margin=2.5cm,columnsep=0.6cm]{geometry}
\usepackage{booktabs,graphicx}
\author{}
\date{}"""
OPENING = r"""\begin{document}
\maketitle
\raggedright\raggedbottom
"""
ENDING = r"""\clearpage\appendix
\input{appendix.tex}
\end{document}
"""
TITLE_OF_SEVERAL = "Experiments on sentence embeddings"
INTRODUCTION = (
    "Each section is one study: a comparison of some ways to train sentence embeddings, which we call its arms. "
    "The appendix gives the settings, the budget and the statistics."
)
ABOUT_THE_PAPER = (
    "A number in parentheses is a published one. Unless a note names another source, \u201cthe paper\u201d is Gao, Yao "
    "and Chen (2021), \u201cSimCSE: Simple Contrastive Learning of Sentence Embeddings\u201d."
)


def write(contents: Sequence[Content], path: Path, title: str | None = None) -> Path:
    """Write the folder, unless that would replace a file of the user's. Return the path of main.tex."""
    records = [content.study.record for content in contents]
    if not title:  # a study's search has no claim to the title
        searches = {content.study.search.id for content in contents if content.study.search}
        own = [content.study.record.title for content in contents if content.study.id not in searches]
        title = own[0] if len(own) == 1 else TITLE_OF_SEVERAL
    introduction = [INTRODUCTION, *([ABOUT_THE_PAPER] if any(record.cites_simcse for record in records) else [])]
    files = {"appendix.tex": appendix.latex_of(contents).encode()}
    lines = (_section(content, appendix.title_among(contents, content), files) for content in contents)
    sections = "\n\\clearpage\n".join(map("\n".join, lines))
    main = [PREAMBLE, rf"\title{{{escape(title)}}}", OPENING, escape(" ".join(introduction)), sections, ENDING]
    files["main.tex"] = "\n".join(main).encode()

    manifest = path / ".written.json"
    folder = ReportFolder(manifest, WrittenFiles.read(manifest))
    for name, data in files.items():
        if folder.would_replace_an_edit(name, data):
            raise InputError(f"{path / name} is yours, or you have edited it. Move it, or choose another folder")
    for name, data in files.items():
        folder.write(name, data)
    folder.close(remove_old=False)
    return path / "main.tex"


def _section(content: Content, title: str, files: dict[str, bytes]) -> Iterator[str]:
    """Yield the lines of a study's section, and add the files that they include to `files`."""
    stem = ascii_slug(content.study.file_stem)
    yield rf"\section{{{escape(title)}}}\suppressfloats[t]"
    tables = {stem: content.findings.paper_tables}
    if ablation := ablation_of(content.study, content.claims):
        tables[f"{stem}.ablation"] = ablation.latex()
    for name, source in tables.items():
        files[f"tables/{name}.tex"] = source.encode()
        yield rf"\input{{tables/{name}.tex}}"
    if content.findings.recommendation:
        yield rf"\paragraph{{Which model to use.}} {escape(content.findings.recommendation)}"
    for claim in content.claims:
        found = claim.sentence if len(claim.comparisons) == 1 else f"{claim.summary}. {claim.sentence}"
        yield rf"\paragraph{{{escape(claim.text)}: {claim.verdict}.}} {escape(found or claim.summary + '.')}"
    if content.findings.of_prefixes:
        yield rf"\paragraph{{Beside the paper's run.}} {escape(' '.join(content.findings.of_prefixes))}"
    if content.findings.best_values:
        yield rf"\paragraph{{The best value.}} {escape(' '.join(content.findings.best_values))}"
    yield rf"\paragraph{{What was run.}} {{\small {escape(' '.join(content.notes))}\par}}"
    for chart in charts_of(content.study):
        name = f"figures/{stem.replace('.', '-')}-{chart.name}.pdf"
        files[name], environment = printing.pdf_of(chart), "figure*" if printing.is_wide(chart) else "figure"
        yield rf"\begin{{{environment}}}[tp]\centering"
        yield rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{name}}}"
        yield rf"\caption{{{escape(f'{chart.title}. {chart.caption} {chart.subtitle}.')}}}\end{{{environment}}}"
