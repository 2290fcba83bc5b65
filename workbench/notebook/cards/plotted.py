"""Plots inside cards. matplotlib is imported only when one is drawn."""

from .parts import Part, picture


def plotted(*results: object) -> Part:
    from ...plots import plot

    figure = plot(*results)
    return picture(figure.png(), figure.description, figure.pixel_width)
