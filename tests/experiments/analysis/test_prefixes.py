"""What the first steps of the paper's run show, on cases worked by hand."""

import re

import pytest

from experiments.analysis.prefixes import above_the_paper, beside_independent_runs
from experiments.config.specs import IndependentRun


def others(*scores):
    return [IndependentRun(by=f"run {i}", scores={250: 1.0 + i, 500: score}) for i, score in enumerate(scores)]


def test_only_the_steps_that_the_paper_scored_give_a_bound():
    assert not above_the_paper("crop", [{125: 75.0, 250: 63.0, 375: 70.0}], 63.6)
    assert not above_the_paper("crop", [{100: 75.0}], 63.6)
    [found] = above_the_paper("crop", [{125: 75.0, 250: 70.4, 500: 67.6}], 63.6)
    assert "70.4 on one seed" in found and "6.8" in found and "75.0 at step 125 to 67.6 at step 500" in found


def test_one_seed_below_the_paper_is_enough_to_say_nothing():
    assert not above_the_paper("crop", [{250: 80.0}, {250: 80.0}, {250: 63.0}], 63.6)
    assert not above_the_paper("crop", [{250: 80.0}, {}], 63.6)  # that seed collapsed


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ([90, 90], "It takes 3 seeds"),
        ([67, 70, 73], "within seed noise"),  # t = 2.920, and 2.920 x 3 x sqrt(4 / 3) = 10.1
        ([67.2, 70.2, 73.2], "beyond seed noise"),
        ([62.6, 62.6, 62.6], "within seed noise"),  # seeds that happen to agree: 2.920 x 0.8 x sqrt(4 / 3) = 2.7
        ([62.8, 62.8, 62.8], "beyond seed noise"),
    ],
)
def test_a_lead_is_set_against_the_noise_of_both_sides(scores, words):
    assert words in above_the_paper("crop", [{250: score} for score in scores], 60)[0]


def test_the_interval_beside_independent_runs_is_welchs():
    """Both groups have an sd of 1 and 3 runs: an error of sqrt(2 / 3), and t = 2.776 at 4 degrees of freedom."""
    curves = [{125: 0.0, 250: 1.0 + i, 500: 70.0 + i} for i in range(3)]
    [found] = beside_independent_runs("ours", curves, others(65, 66, 67))
    assert re.findall(r"\S+ \[.*?\]", found) == ["+0.0 [-2.3, +2.3]", "+5.0 [+2.7, +7.3]"]
    assert found.count("seeds can explain") == found.count("more than seeds explain") == 1 and "run 2" in found


def test_one_seed_gets_no_interval_and_no_shared_step_no_sentence():
    assert "[" not in beside_independent_runs("ours", [{500: 70.0}], others(65, 66))[0]
    assert not beside_independent_runs("ours", [{100: 70.0}], others(65, 66))
