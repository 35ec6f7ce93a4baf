"""One folder with every table and figure, and a main.tex that compiles them into a report."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from pydantic import Field

from experiments.records.base import Record
from experiments.records.hashing import ascii_slug
from experiments.report.charts import charts_of, printing
from experiments.report.content import CLAIM_METHOD, Content
from experiments.report.writers import latex
from simcse_core.errors import InputError
from simcse_core.files import atomic_write, file_digest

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


class Written(Record):
    """.written.json: a digest of each file that we wrote, so that one that a user has edited is never replaced."""

    files: dict[str, str] = Field(default_factory=dict)


def write(contents: Sequence[Content], folder: Path) -> Path:
    """Returns the path of main.tex."""
    record, sections = folder / ".written.json", []
    files: dict[str, bytes] = {}
    for content in contents:
        sections.append("\n".join(_section(content, files)))
    introduction = "\n\n".join(map(_prose, (INTRODUCTION, CLAIM_METHOD)))
    files["main.tex"] = "\n".join([PREAMBLE, introduction, *sections, "\\end{document}\n"]).encode()

    earlier = (Written.read(record) or Written()).files
    digests = {name: sha256(data).hexdigest() for name, data in files.items()}
    for name in files:
        if (folder / name).exists() and file_digest(folder / name) not in (earlier.get(name), digests[name]):
            raise InputError(f"{folder / name} is yours, or you have edited it. Move it, or choose another folder")
    for name, data in files.items():
        with atomic_write(folder / name) as file:
            file.write(data)
    Written(files=earlier | digests).write(record)
    return folder / "main.tex"


def _prose(text: str) -> str:
    return latex(text, may_break=True)


def _section(content: Content, files: dict[str, bytes]) -> Iterator[str]:
    """Its lines. The files that they name are added to `files`."""
    stem = ascii_slug(content.study.file_stem)
    yield rf"\clearpage\section{{{_prose(content.study.record.title)}}}"
    files[f"tables/{stem}.tex"] = content.findings.paper_tables.encode()
    yield rf"\input{{tables/{stem}.tex}}"
    for claim in content.claims:
        found = claim.sentence if len(claim.comparisons) == 1 else f"{claim.summary}. {claim.sentence}"
        yield rf"\paragraph{{{_prose(claim.text)}: {claim.verdict}.}} {_prose(found or claim.summary + '.')}"
    if content.findings.best_values:
        yield rf"\paragraph{{The best value.}} {_prose(' '.join(content.findings.best_values))}"
    yield rf"\paragraph{{What was run.}} {{\small {_prose(' '.join([f'{content.heading}.', *content.notes]))}\par}}"
    for command in content.command.splitlines():
        yield rf"\medskip{{\small\ttfamily {_prose(command).replace('--', '-{}-')}\par}}"
    for chart in charts_of(content.study):
        name = f"figures/{stem.replace('.', '-')}-{chart.name}.pdf"
        files[name], environment = printing.pdf_of(chart), "figure*" if printing.is_wide(chart) else "figure"
        yield rf"\begin{{{environment}}}[tp]\centering"
        yield rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{name}}}"
        yield rf"\caption{{{_prose(f'{chart.title}. {chart.caption} {chart.subtitle}.')}}}\end{{{environment}}}"
