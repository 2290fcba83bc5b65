"""A figure that shows itself in a notebook, with no back end chosen."""

import io
from typing import Any

from matplotlib.figure import Figure

from . import style

# Drawn at twice the size shown, for sharp text on dense screens.
DENSITY = 2


class ResultFigure(Figure):
    """`description` is its text for those who cannot see it."""

    description = "Plot"

    @property
    def pixel_width(self) -> int:
        """The width at which `png` is shown."""
        return round(self.get_figwidth() * style.DPI)

    def png(self) -> bytes:
        file = io.BytesIO()
        with style.applied():
            self.savefig(file, format="png", dpi=DENSITY * style.DPI, pil_kwargs={"compress_level": 3})
        return file.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        return self.png(), {"width": self.pixel_width, "alt": self.description}

    def __repr__(self) -> str:
        return f"<{self.description}>"
