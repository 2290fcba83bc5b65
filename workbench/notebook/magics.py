"""`%%clkernel`, `%clkernel` and `%cldevices`. This module loads with the extension, so it stays light."""

from typing import Any

from IPython.core.magic import (
    Magics,
    line_cell_magic,
    line_magic,
    magics_class,
    needs_local_scope,
    no_var_expand,
)

from ..core.errors import show_as
from . import flags

_HELP = """Build an OpenCL or SYCL kernel, bind it to its name, and run it.

    %%clkernel --global x.size --local 64 --plot
    __kernel void saxpy(float a, __global const float *x, __global float *y) {
        size_t i = get_global_id(0);
        y[i] += a * x[i];
    }

    %clkernel FILE [flags]

With --global, the kernel runs once, on the variables named like its parameters.
Without it, the cell only builds. An EXPR is Python, and may hold spaces. Other
values are literal, except that $n inserts the variable n.

"""


@magics_class
class KernelMagics(Magics):
    raw_cell = ""

    def note_cell(self, info: Any) -> None:
        """IPython strips a cell's leading blank lines, and lines count from the top of the raw cell."""
        self.raw_cell = info.raw_cell or ""

    def _lines_above_body(self) -> int:
        above, magic, _ = self.raw_cell.partition("%%clkernel")
        return 1 + (above.count("\n") if magic and not above.strip() else 0)

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def clkernel(self, line: str, cell: str | None = None, local_ns: dict[str, Any] | None = None) -> None:
        from .loop import run_magic

        assert self.shell is not None
        text = None if cell is None else "\n" * self._lines_above_body() + cell
        try:
            run_magic(self.shell, flags.parse(line), text, local_ns)
        except KeyboardInterrupt as interrupt:
            if not hasattr(interrupt, "_render_traceback_"):
                show_as(interrupt, "the cell was stopped.")
            raise

    clkernel.__doc__ = _HELP + flags.help_text()

    @line_magic
    def cldevices(self, line: str) -> object:
        """Show the platforms, devices, compute units and memory spaces. Click a device to choose it."""
        from .explorer import explorer

        if line.strip():
            raise flags.UsageError(
                f"%cldevices takes no arguments. To choose a device, call wb.use({line.strip()!r})."
            )
        return explorer()
