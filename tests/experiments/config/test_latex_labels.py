"""An arm's `latex` label typesets, and does nothing else."""

import random

import pytest
from tex import compiled, needs_latex

from experiments.config import latex_labels
from experiments.config.latex_labels import checked_latex


@pytest.mark.parametrize(
    "label", [r"$\tau = 0.05$", r"\textsc{SimCSE}, $\lambda_{\mathrm{MLM}} \le 10^{-2}$", r"Crop 10\% \& $x''_1$"]
)
def test_a_usual_label_is_kept_as_it_was_typed(label):
    assert checked_latex(label) == label


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        (r"\input{notes.txt}", r"\input is not allowed"),
        (r"$\csname x\endcsname$", r"\csname is not allowed"),
        (r"$\text{\def\x{}}$", r"\def is not allowed"),
        ("$^^5cinput$", "lacks its argument"),
        (r"a \\ b", "is not allowed"),
        ("a\\", "is not allowed"),
        ("a} b {", "pair up"),
        ("a & b", r"write \&"),
        ("10% off", r"write \%"),
        (r"$\tau", "closing $"),
        (r"\tau = 1", "between two $"),
        ("$\tau$", "double quotes"),
        ("$$a$$", "displayed"),
        ("$a^b^c$", "second superscript"),
        (r"$\frac{1}$", "lacks its argument"),
        ("{" * 999, "200 characters"),
    ],
)
def test_a_label_that_could_do_more_or_would_not_compile_is_refused(label, cause):
    with pytest.raises(ValueError) as raised:
        checked_latex(label)
    assert cause in str(raised.value)


@needs_latex
def test_every_command_and_any_label_that_passes_compiles():
    labels = [f"$a {name} b$" for name in latex_labels.MATHS_SYMBOLS | latex_labels.ANYWHERE]
    labels += [f"$x_{name}{{a}}{{b}}$" for name in (*latex_labels.MATHS_ARGUMENTS, *latex_labels.TEXT_STYLES)]
    labels = [checked_latex(label) for label in [*labels, r"${\hat{x}_a}_b$"]]
    rng = random.Random(0)
    pieces = [*"${}{}^_^_' a1[*~", r"\hat", r"\sqrt", r"\frac", r"\text", r"\log", r"\neq", r"\dots", r"\,", r"\%"]
    while len(labels) < 3000:
        try:
            labels.append(checked_latex(f"${''.join(rng.choices(pieces, k=rng.randint(2, 9)))}$"))
        except ValueError:
            continue
    assert compiled("\n\n".join(f"{{{label}}}" for label in labels)) == []
