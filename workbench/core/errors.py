"""The errors that users see. A message gives the cause, the values and the fix."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnostic:
    """One message of the compiler. `file` is None in the source itself, else a header's name."""

    severity: str
    line: int | None
    column: int | None
    message: str
    file: str | None = None
    excerpt: str = ""
    notes: tuple["Diagnostic", ...] = ()

    @property
    def place(self) -> str:
        """Where it points, as in `line 3:14` or `tile.h, line 3:14`; empty if nowhere."""
        if self.line is None:
            return self.file or ""
        position = f"line {self.line}" + (f":{self.column}" if self.column else "")
        return f"{self.file}, {position}" if self.file else position

    def __str__(self) -> str:
        head = ": ".join(part for part in (self.place, self.severity, self.message) if part)
        return f"{head}\n{self.excerpt}" if self.excerpt else head


def _lines(error: BaseException, text: str) -> list[str]:
    """What IPython shows in place of a traceback through our code."""
    return [f"\x1b[31m{type(error).__name__}\x1b[39m: {text}"]


def show_as(error: BaseException, text: str) -> None:
    """Have a notebook show any exception as this text alone."""
    error._render_traceback_ = functools.partial(list, _lines(error, text))  # type: ignore[attr-defined]


class WorkbenchError(Exception):
    """The base of every error that the workbench raises on purpose."""

    def _render_traceback_(self) -> list[str]:
        return _lines(self, str(self))


class DeviceError(WorkbenchError):
    """No such device, or the device cannot be used."""


class WorkerLost(DeviceError):
    """The Dask worker behind a remote device has gone. No kernel is at fault, so the work may be tried again."""


class BuildError(WorkbenchError):
    """The source did not compile. `diagnostics` holds the errors first."""

    def __init__(self, message: str, diagnostics: Iterable[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = tuple(diagnostics)


class ArgumentError(WorkbenchError):
    """An argument does not fit its parameter."""


class LaunchError(WorkbenchError):
    """A launch was refused before it ran."""


class KernelFault(WorkbenchError):
    """A kernel crashed, wrote outside an array or ran out of time. `output` is what it had printed.

    `spared` has the device time of each launch of a sequence that it did not affect, by position.
    """

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output
        self.spared: dict[int, float] = {}


class Mismatch(WorkbenchError):
    """A kernel's outputs are not the expected ones."""
