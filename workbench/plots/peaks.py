"""The roofs of one or several devices."""

from matplotlib.figure import SubFigure

from ..core.analysis.peaks import Peaks
from . import style
from .roofs import draw_roofs


def draw(figure: SubFigure, *results: Peaks) -> None:
    style.title(figure, "Measured ceilings", *(found.device for found in results))
    draw_roofs(figure.subplots(), results)
