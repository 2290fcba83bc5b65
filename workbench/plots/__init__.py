"""Results as matplotlib figures, drawn without pyplot.

A result of class `SomeResult` is drawn by the module `plots/some_result.py`, which defines

    def draw(figure: SubFigure, *results: SomeResult) -> None

and, if `style.HEIGHT` inches do not suit it, `def height(*results) -> float`. `draw` gets every result
of its class in the call, and a strip of the figure's full width. It makes its own axes with
`figure.subplots()` and names kernel and device with `style.title`. The shared style is in force and the
background is transparent, so it takes colours from `style` and never uses black or white.
"""

import importlib
import importlib.util
import re
from types import ModuleType

from ..core.errors import ArgumentError
from . import style
from .figure import ResultFigure


def _drawer(result: object) -> ModuleType:
    for kind in type(result).__mro__:
        name = f"{__name__}.{re.sub(r'(?<!^)(?=[A-Z])', '_', kind.__name__).lower()}"
        if kind.__module__.startswith("workbench.") and importlib.util.find_spec(name):
            return importlib.import_module(name)
    raise ArgumentError(
        f"There is no plot for {result!r:.80}.\nPass results, as in wb.plot(wb.bench(launch), wb.occupancy(launch))."
    )


def plot(*results: object) -> ResultFigure:
    """A figure of results, or of lists of them. Those of one kind are compared in one plot."""
    groups: dict[ModuleType, list[object]] = {}
    for given in results:
        for result in given if type(given) in (list, tuple) else [given]:  # type: ignore[attr-defined]
            groups.setdefault(_drawer(result), []).append(result)
    if not groups:
        raise ArgumentError("There is nothing to plot. Pass a result, as in wb.plot(wb.bench(launch)).")
    heights = [
        module.height(*group) if hasattr(module, "height") else style.HEIGHT
        for module, group in groups.items()
    ]
    with style.applied():
        figure = ResultFigure(figsize=(style.WIDTH, sum(heights)), layout="constrained")
        strips = figure.subfigures(len(groups), 1, squeeze=False, height_ratios=heights)
        for (strip,), (module, group) in zip(strips, groups.items(), strict=True):
            module.draw(strip, *group)
    figure.description = "Plot: " + "; ".join(filter(None, (strip.get_suptitle() for (strip,) in strips)))
    return figure
