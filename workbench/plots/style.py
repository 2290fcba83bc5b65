"""The look that all plots share. One picture serves light and dark themes: grey ink on no background."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axis import Axis
from matplotlib.figure import SubFigure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ..core.devices.model import Device
from ..core.units import format_seconds

# Inches, and CSS pixels to the inch.
WIDTH, HEIGHT, DPI = 8.0, 2.6, 96
# It has a contrast of over 4 to 1 with both white and JupyterLab's dark background.
INK = "#7b7b7b"
FAINT = "#7b7b7b38"
# After Okabe and Ito's palette for colour blindness, without its black and yellow.
BLUE, ORANGE, GREEN, PURPLE, RED, SKY = COLOURS = (
    "#1f83c4",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#d55e00",
    "#56b4e9",
)
LONGEST_NAME = 48

_SETTINGS: Any = {
    **dict.fromkeys(("figure.facecolor", "figure.edgecolor", "axes.facecolor"), "none"),
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    # Names from users and drivers may hold dollar signs.
    "text.parse_math": False,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "figure.dpi": DPI,
    "figure.titlesize": 10,
    "figure.titleweight": "bold",
    "font.size": 9,
    "grid.color": INK,
    "grid.alpha": 0.22,
    "grid.linewidth": 0.6,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.6,
}
# matplotlib's settings are global, and widgets draw on other threads.
_lock = threading.RLock()


@contextlib.contextmanager
def applied() -> Iterator[None]:
    with _lock, matplotlib.rc_context(_SETTINGS):
        yield


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def short(name: str, length: int = LONGEST_NAME) -> str:
    return name if len(name) <= length else f"{name[: length - 1]}…"


def title(figure: SubFigure, subject: str, *devices: Device) -> None:
    """`subject on device`, at the top left."""
    names = list(dict.fromkeys(device.name for device in devices))
    where = f" on {short(names[0])}" if len(names) == 1 else f" on {len(names)} devices" * bool(names)
    figure.suptitle(f"{short(subject)}{where}", x=0.005, ha="left")


def log_ticks(axis: Axis, formatter: FuncFormatter | None = None) -> None:
    """Plain labels for a logarithmic axis, whose own need the mathematics that the style turns off.

    Call it once the data is drawn.
    """
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    axis.set_major_formatter(formatter or FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def seconds_formatter() -> FuncFormatter:
    """Labels such as `50 µs`, for data in seconds."""
    return FuncFormatter(lambda value, _: format_seconds(value))
