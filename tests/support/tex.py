"""Compile LaTeX, and read the PDF."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)


def compiled(body):
    """Set it in the columns of an ACL paper, with only booktabs. Return LaTeX's complaints."""
    page = r"\documentclass[11pt,twocolumn]{article}\usepackage[a4paper,margin=2.5cm,columnsep=0.6cm]{geometry}"
    Path("p.tex").write_text(rf"{page}\usepackage{{booktabs}}\begin{{document}}" + f"\n{body}\n\\end{{document}}")
    return complaints("p.tex")


def complaints(main):
    main = Path(main)
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", main.name], capture_output=True, cwd=main.parent)
    return re.findall(rb"^!.*|Overfull.*|.*too large.*", done.stdout, re.MULTILINE)


def text_of(pdf):
    return " ".join(subprocess.run(["pdftotext", pdf, "-"], capture_output=True, text=True, check=True).stdout.split())
