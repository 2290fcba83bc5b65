"""Compiler diagnostics as the user sees them: beside their own lines, errors first."""

import dataclasses
import functools
import re
from collections.abc import Iterable, Iterator

from ..errors import BuildError, Diagnostic
from ..runtime.messages import BuildRequest
from ..runtime.source import Source
from ..units import plural

# Later errors mostly follow from the first ones.
ERRORS_IN_MESSAGE = 5
EXCERPT_WIDTH = 160

_REDEFINED = re.compile(r"'(\w+)' macro redefined")
_TESTED = re.compile(r"(?:#\s*ifn?def\b|\bdefined\b[\s(]*)\s*(\w+)")


def excerpt(line: str, number: int, column: int | None) -> str:
    """A source line under its number, and a caret under the column, which counts characters."""
    start = max(0, (column or 0) - EXCERPT_WIDTH + 20)
    shown = f"{number:>5} | {line[start : start + EXCERPT_WIDTH].expandtabs(4)}"
    if not column:
        return shown
    return f"{shown}\n{'':>5} | {' ' * len(line[start : column - 1].expandtabs(4))}^"


def located(diagnostics: Iterable[Diagnostic], source: Source) -> tuple[Diagnostic, ...]:
    """The diagnostics with excerpts, and with columns in characters rather than bytes."""
    lines_of = functools.cache(lambda file: source.file(file).split("\n"))

    def locate(diagnostic: Diagnostic) -> Diagnostic:
        diagnostic = dataclasses.replace(diagnostic, notes=tuple(map(locate, diagnostic.notes)))
        if diagnostic.line is None or (diagnostic.file is not None and diagnostic.file not in source.headers):
            return diagnostic
        lines = lines_of(diagnostic.file)
        number = max(1, min(diagnostic.line, len(lines)))
        line = lines[number - 1]
        column = diagnostic.column and len(line.encode()[: diagnostic.column - 1].decode(errors="ignore")) + 1
        return dataclasses.replace(
            diagnostic, line=number, column=column, excerpt=excerpt(line, number, column)
        )

    return tuple(map(locate, diagnostics))


def _with_clashes_as_errors(diagnostic: Diagnostic, defines: dict[str, str]) -> Diagnostic:
    """Compilers only warn of a macro that is given and also defined, and keep the source's value."""
    match = _REDEFINED.match(diagnostic.message)
    if match is None or match[1] not in defines:
        return diagnostic
    name = match[1]
    message = (
        f"{name} is given as {defines[name]}, but this line defines it again, and would win. "
        f"Make the line a default: put `#ifndef {name}` before it and `#endif` after it"
    )
    return dataclasses.replace(diagnostic, severity="error", message=message, notes=())


def _misspelt(defines: dict[str, str], source: Source) -> Iterator[Diagnostic]:
    """A macro that the source has a default for builds without complaint when it is given as `ts` for `TS`."""
    code = source.all_code() if defines else ""
    tested = {name.lower(): name for name in _TESTED.findall(code) if name not in defines}
    for name in defines:
        if (meant := tested.get(name.lower())) and not re.search(rf"\b{name}\b", code):
            yield Diagnostic(
                "error", None, None, f"the source never mentions the macro {name}. Did you mean {meant}?"
            )


def reviewed(diagnostics: Iterable[Diagnostic], request: BuildRequest) -> tuple[Diagnostic, ...]:
    """A build's diagnostics. Raises `BuildError` if any is an error."""
    defines = {name.partition("(")[0]: value for name, value in request.defines}
    found = [
        _with_clashes_as_errors(diagnostic, defines) for diagnostic in located(diagnostics, request.source)
    ]
    found += _misspelt(defines, request.source)
    found.sort(key=lambda diagnostic: diagnostic.severity != "error")
    errors = [diagnostic for diagnostic in found if diagnostic.severity == "error"]
    if not errors:
        return () if "-w" in request.options.split() else tuple(found)
    lines = [str(error) for error in errors[:ERRORS_IN_MESSAGE]]
    if len(errors) > ERRORS_IN_MESSAGE:
        lines.append(f"and {plural(len(errors) - ERRORS_IN_MESSAGE, 'more error')}, in .diagnostics")
    raise BuildError("\n".join(lines), found)
