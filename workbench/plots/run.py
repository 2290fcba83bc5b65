"""Runs on one timeline, which shows how their queues and devices overlap."""

from matplotlib.figure import SubFigure

from ..core.analysis.profile import Profile
from ..core.kernels.run import Run
from . import profile


def height(*runs: Run) -> float:
    return profile.height(Profile.of(runs))


def draw(figure: SubFigure, *runs: Run) -> None:
    profile.draw(figure, Profile.of(runs))
