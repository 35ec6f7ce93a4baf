"""An arm's colour and marker. They depend on its place in its study, and so are the same in every chart."""

from dataclasses import dataclass

from experiments.analysis.studies import StudyResults

# Okabe and Ito's colours, less yellow, which vanishes on white; then four more. The markers serve print in grey.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9"]
COLOURS += ["#999933", "#882255", "#999999", "#5E3CD0"]
STAR = "M0,-1.3L.3,-.4L1.2,-.4L.5,.2L.8,1.1L0,.5L-.8,1.1L-.5,.2L-1.2,-.4L-.3,-.4Z"
BOW_TIE, HOURGLASS, BAR = "M-1,-1L1,1L1,-1L-1,1Z", "M-1,-1L1,-1L-1,1L1,1Z", "M-.35,-1.3H.35V1.3H-.35Z"
SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right", "triangle-left"]
SHAPES += [STAR, BOW_TIE, HOURGLASS, BAR]


@dataclass(frozen=True)
class Style:
    colour: str
    shape: str


def style_at(place: int) -> Style:
    return Style(COLOURS[place % len(COLOURS)], SHAPES[place % len(SHAPES)])


def styles_of(study: StudyResults) -> dict[str, Style]:
    """Return each arm's style, by label. An arm keeps its style while the others are still running."""
    labels = dict.fromkeys(arm.label for arm in study.arms if arm.cells)
    return {label: style_at(place) for place, label in enumerate(labels)}
