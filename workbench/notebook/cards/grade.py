"""The cards of an exercise: a pass, and the picture that goes with a failure."""

from ...core.analysis.grading import Failure, Grade
from ...core.units import format_range
from .parts import Card, sentence
from .plotted import plotted


def card(grade: Grade) -> Card:
    sizes = sentence(f"Sizes: {', '.join(map(format_range, sorted(grade.sizes)))}", dim=True)
    return Card(grade.name, "right", grade.summary, sizes, *map(sentence, grade.gaps), tone="good")


def failure_card(failure: Failure) -> Card:
    first = failure.differences[0]
    return Card(
        first.first_element, "is the first wrong element", "", plotted(*failure.differences), tone="error"
    )
