"""Diagnostics from the log of a Clang-based compiler."""

import dataclasses
import re
from collections.abc import Callable

from ..errors import Diagnostic

# Takes a file and line as the log gives them, and returns the header (None for the program's own
# text) and line that the user knows them by, or None if they are not in the user's code.
Locate = Callable[[str, int], tuple[str | None, int] | None]

# A failed overload lists hundreds of candidates.
MOST_NOTES = 20

# PoCL renames the built-in functions with macros, and so anything else that has such a name.
_RENAMED = "_cl_"

_SEVERITY = r"(?P<severity>fatal error|error|warning|note)"
_PLACE = r"(?P<file>[^\n:]{1,4096}):(?P<line>\d{1,9}):(?P<column>\d{1,9})"
_FORMS = (
    # PoCL puts the severity first.
    re.compile(rf"{_SEVERITY}: {_PLACE}(?: <Spelling=.*?>)?: (?P<message>.*)"),
    re.compile(rf"(?!\s){_PLACE}: {_SEVERITY}: (?P<message>.*)"),
    re.compile(rf"{_SEVERITY}: (?P<message>.*)"),
)
# Linkers and option parsers, each in its own words.
_OTHER_FAILURES = re.compile(
    r"Symbols not found|Cannot find symbol|ptxas.*(?:error|fatal)|[Uu]nrecognized build option"
    r"|Invalid build option|Error in processing command line|^Error\b(?!\(s\))"
)


def as_written(name: str) -> str:
    """A kernel's or parameter's name as in the source, where it may be `step` or `length`."""
    return name.removeprefix(_RENAMED)


def _parse_line(text: str, locate: Locate) -> Diagnostic | None:
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        is_failure = not text[:1].isspace() and _OTHER_FAILURES.search(text)
        return Diagnostic("error", None, None, text.strip("\0 ")) if is_failure else None
    severity = match["severity"].removeprefix("fatal ")
    message = match["message"].replace(f"'{_RENAMED}", "'")
    place = locate(match["file"], int(match["line"])) if "file" in match.groupdict() else None
    if place is None:
        return Diagnostic(severity, None, None, message)
    return Diagnostic(severity, place[1], int(match["column"]), message, place[0])


def parse_log(log: str, locate: Locate) -> tuple[Diagnostic, ...]:
    """Errors first, then warnings, each with its notes and without repeats. Columns count bytes."""
    found: dict[Diagnostic, list[Diagnostic]] = {}
    notes: list[Diagnostic] = []
    for text in log.splitlines():
        diagnostic = _parse_line(text, locate)
        if diagnostic is None:
            continue
        if diagnostic.severity != "note":
            notes = found[diagnostic] = []
        elif len(notes) < MOST_NOTES:
            notes.append(diagnostic)
    diagnostics = (dataclasses.replace(diagnostic, notes=tuple(notes)) for diagnostic, notes in found.items())
    return tuple(sorted(diagnostics, key=lambda diagnostic: diagnostic.severity != "error"))
