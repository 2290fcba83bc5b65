"""The parts of a cell that is still being typed: its magic's line and its source."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..core.errors import Diagnostic
from ..core.kernels.program import Program, language_of
from . import flags
from .cell import Cell

_MAGIC = re.compile(r"\s*%%clkernel(?=\s|\Z)(?P<line>.*)")
_LANG = re.compile(r"\s--lang[\s=]+(opencl|sycl)\b")
_DEPENDS_ON_INCLUDER = re.compile(r"undeclared|unknown type name|implicit declaration")


@dataclass(frozen=True)
class KernelText:
    """`source` is the whole cell with the magic blanked out, so places in the two are the same."""

    line: str
    line_number: int
    body_start: int
    source: str

    @staticmethod
    def of(cell: str) -> "KernelText | None":
        """None unless the cell starts with `%%clkernel`."""
        if (match := _MAGIC.match(cell)) is None:
            return None
        source = re.sub(".", " ", match[0]) + cell[match.end() :]
        return KernelText(match["line"], match[0].count("\n") + 1, match.end() + 1, source)

    @property
    def lang(self) -> str:
        """Known even while the rest of the line does not parse."""
        return match[1] if (match := _LANG.search(self.line)) else language_of(self.source)

    def program(self, namespace: Mapping[str, Any]) -> Program:
        """The program that running the cell would build. No expression is evaluated."""
        cell = Cell(flags.parse(self.line), namespace)
        # Written as the magic writes it, so that running the cell finds this build in the caches.
        body = self.source[self.body_start :].removesuffix("\n")
        program = cell.program("\n" * self.line_number + body + "\n")
        cell.check_flags(program)
        return program

    def placed(self, diagnostics: tuple[Diagnostic, ...]) -> list[Diagnostic]:
        """The diagnostics to underline, each at a line of this cell."""
        is_header = "--header" in self.line.replace("=", " ").split()
        if is_header and any(_DEPENDS_ON_INCLUDER.search(each.message) for each in diagnostics):
            return []
        return [each if each.line and not each.file else self._moved(each) for each in diagnostics]

    def _moved(self, diagnostic: Diagnostic) -> Diagnostic:
        """To the line that includes its header, or else to the magic."""
        include = diagnostic.file and re.search(rf'include\s*["<]{re.escape(diagnostic.file)}', self.source)
        line = self.source.count("\n", 0, include.start()) + 1 if include else self.line_number
        message = ": ".join(filter(None, (diagnostic.place, diagnostic.message)))
        return replace(diagnostic, line=line, column=None, file=None, message=message)
