"""A sweep or a tuning: curves over size, a heat map for two parameters, or each parameter's effect."""

from collections.abc import Callable

from matplotlib.figure import SubFigure

from ..core.analysis.tuning.results import Sweep, Tuning
from . import style, sweep_curves, sweep_effects, sweep_heat_map
from .bars import time_bars

Panel = tuple[float, Callable[[SubFigure], None]]
MOST_BARS = 24
_TITLE_HEIGHT = 0.25


def _bars(figure: SubFigure, result: Sweep) -> None:
    (axis,), axes = result.axes, figure.subplots()
    timed = sorted((place, n) for n, place in enumerate(axis.places) if result.trials[n].seconds is not None)
    times = [(str(axis.labels[place]), result.trials[n].seconds or 0.0) for place, n in timed]
    colours = [style.RED if result.trials[n] is result.ranking[0] else style.BLUE for _, n in timed]
    time_bars(axes, times, colours, "time")
    axes.set_ylabel(style.short(axis.name, 24))


def _panels(result: Sweep) -> list[Panel]:
    axes = result.axes
    numeric = sum(axis.numeric for axis in axes)
    scaling = (style.HEIGHT + 0.4, lambda strip: sweep_curves.draw(strip, result))
    effects = (sweep_effects.height(axes), lambda strip: sweep_effects.draw(strip, result))
    if numeric == 1 and (len(axes) == 1 or not isinstance(result, Tuning)):
        return [scaling]
    if len(axes) == 1 and len(result.ranking) <= MOST_BARS:
        return [(0.55 + 0.22 * max(len(result.ranking), 3), lambda strip: _bars(strip, result))]
    if len(axes) == 2:
        return [(sweep_heat_map.height(axes), lambda strip: sweep_heat_map.draw(strip, result))]
    compares_devices = len(result.devices) > 1 and not isinstance(result, Tuning)
    return [scaling, effects] if compares_devices and 0 < numeric < len(axes) else [effects]


def _together(results: tuple[Sweep, ...]) -> bool:
    """Sweeps over one and the same size share their axes."""
    sizes = {tuple(axis.name for axis in result.axes if axis.numeric) for result in results}
    plain = not any(isinstance(result, Tuning) for result in results)
    return plain and len(results) > 1 and len(sizes) == 1 and len(sizes.pop()) == 1


def height(*results: Sweep) -> float:
    if _together(results):
        return style.HEIGHT + 0.4 + _TITLE_HEIGHT
    return sum(inches for result in results for inches, _ in _panels(result)) + _TITLE_HEIGHT * len(results)


def draw(figure: SubFigure, *results: Sweep) -> None:
    names = ", ".join(dict.fromkeys(result.name for result in results))
    style.title(figure, names, *(device for result in results for device in result.devices))
    if _together(results):
        sweep_curves.draw(figure, *results)
        return
    panels = [(result, *panel) for result in results for panel in _panels(result)]
    strips = figure.subfigures(len(panels), 1, squeeze=False, height_ratios=[panel[1] for panel in panels])
    for (strip,), (result, _, drawer) in zip(strips, panels, strict=True):
        if len(results) > 1:
            style.title(strip, result.name, *result.devices)
        drawer(strip)
