"""One run of a split launch: what each device did when."""

from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ..core.compose.splitting.record import SplitRun
from ..core.units import time_unit
from . import style

LANE_HEIGHT = 0.3


def timeline(axes: Axes, run: SplitRun) -> None:
    scale, unit = time_unit(run.wall or 1e-3)
    host = len(run.devices)
    first = min(piece.start for piece in run.pieces)
    own = [(0, first / scale), ((run.wall - run.write_back) / scale, run.write_back / scale)]
    axes.broken_barh(own, (host - 0.35, 0.7), facecolor=style.INK, alpha=0.35, linewidth=0)
    for lane in range(host):
        pieces = [piece for piece in run.pieces if piece.member == lane]
        requests = [(piece.start / scale, piece.wall / scale) for piece in pieces]
        axes.broken_barh(requests, (lane - 0.35, 0.7), facecolor=style.INK, alpha=0.35, linewidth=0)
        # The device's clock is not the host's, so a kernel is drawn in the middle of its request.
        kernels = [((p.start + (p.wall - p.seconds) / 2) / scale, p.seconds / scale) for p in pieces]
        # Neighbouring chunks differ in shade, since no gap parts them.
        for odd, alpha in enumerate((1, 0.7)):
            colour = style.colour(lane)
            axes.broken_barh(kernels[odd::2], (lane - 0.35, 0.7), facecolor=colour, alpha=alpha, linewidth=0)
    names = [
        f"{style.short(d.id, 28)}\n{share:.1%}" for d, share in zip(run.devices, run.shares, strict=True)
    ]
    axes.set_yticks(range(host + 1), [*names, "host"])
    axes.tick_params(axis="y", length=0)
    axes.set(xlim=(0, run.wall / scale or 1), ylim=(host + 0.5, -0.5), xlabel=f"time into the run ({unit})")
    axes.locator_params(axis="x", nbins=6)


def height(*runs: SplitRun) -> float:
    return 0.3 + sum(1.1 + LANE_HEIGHT * (len(run.devices) + 1) for run in runs)


def draw(figure: SubFigure, *runs: SplitRun) -> None:
    names = ", ".join(dict.fromkeys(run.name for run in runs))
    style.title(figure, names, *(device for run in runs for device in run.devices))
    for (axes,), run in zip(figure.subplots(len(runs), squeeze=False), runs, strict=True):
        timeline(axes, run)
        axes.set_title("Kernels in colour, the rest in grey")
