"""Diagnostics from a SYCL compiler's log, without those about the code that we add."""

import dataclasses
import re
from collections.abc import Iterable

from ...errors import Diagnostic
from ..compiler_log import parse_log
from ..messages import BuildRequest
from .signatures import Signature

SOURCE = "workbench-source.cpp"
GENERATED = "workbench-generated.hpp"
_OURS = re.compile(rf"(?:.*/)?(?:{GENERATED}|rtc_\d+\.cpp|workbench-main\.cpp)|.*/include/workbench/\w+\.hpp")
_HEAD = re.compile(r"^(?=[^\s:][^\n:]*:\d+:\d+: (?:fatal error|error|warning): )", re.MULTILINE)
_NOTE = re.compile(r"^(?=[^\s:][^\n:]*:\d+:\d+: note: )", re.MULTILINE)
_NOISE = re.compile(
    r"^In file included from .*\n|\ADevice compilation failed\nDetailed information:\n\t?(?:In file incl.*\n)?",
    re.MULTILINE,
)


def file_names(request: BuildRequest) -> dict[str, str | None]:
    """The user's headers, and None for the source, by the flat names that the compiler gets."""
    headers = {f"workbench-header-{number}.h": name for number, name in enumerate(request.source.headers)}
    return {SOURCE: None, **headers}


def at_users_lines(text: str, request: BuildRequest) -> str:
    """A failed assertion's message, with `line 4` for the file and line that the compiler saw."""
    files = file_names(request)

    def place(match: re.Match[str]) -> str:
        return f"{files[match[1]]}, line {match[2]}" if files.get(match[1]) else f"line {match[2]}"

    return re.sub(r"(?m)(?:^\w+: )?(workbench-(?:source\.cpp|header-\d+\.h)):(\d+)", place, text)


def _is_ours(block: str) -> bool:
    # A brace that the user left open is missed only in our code.
    return bool(_OURS.fullmatch(block.partition(":")[0])) and "error: expected '}'" not in block


def clean(log: str) -> str:
    """The log without our reports, and without errors in our code that only follow from the user's."""
    blocks = [block for block in _HEAD.split(_NOISE.sub("", log)) if "workbench_report" not in block[:400]]
    if any(" error: " in block.partition("\n")[0] and not _is_ours(block) for block in blocks):
        blocks = [block for block in blocks if not _is_ours(block)]
    blocks = [
        block for block in blocks if " warning: " not in block.partition("\n")[0] or not _is_ours(block)
    ]
    parts = (_NOTE.split(block) for block in blocks)
    return "".join(head + "".join(note for note in notes if not _is_ours(note)) for head, *notes in parts)


def _at_the_cause(diagnostic: Diagnostic) -> Diagnostic:
    """An error inside a library's template belongs to the user's line that instantiated it."""
    cause = next((note for note in diagnostic.notes if note.line is not None), None)
    if diagnostic.line is not None or cause is None:
        return diagnostic
    return dataclasses.replace(diagnostic, line=cause.line, column=cause.column, file=cause.file)


def diagnostics(log: str, request: BuildRequest, *, failed: bool) -> tuple[Diagnostic, ...]:
    """From a clean log."""
    files = file_names(request)

    def locate(file: str, line: int) -> tuple[str | None, int] | None:
        name = file.rpartition("/")[2]
        return (files[name], line) if name in files else None

    unlinked = dict.fromkeys(re.findall(r"undefined reference to .*|cannot find -l\S+", log))
    # The driver puts its own name before its messages.
    parsed = parse_log(re.sub(r"^[\w+-]+: (?=error|warning)", "", log, flags=re.MULTILINE), locate)
    found = (*(Diagnostic("error", None, None, text) for text in unlinked), *map(_at_the_cause, parsed))
    if failed and not any(diagnostic.severity == "error" for diagnostic in found):
        return Diagnostic("error", None, None, log.strip()[-2000:] or "the compiler failed"), *found
    return found


def uncallable(signatures: Iterable[Signature]) -> tuple[Diagnostic, ...]:
    """Errors if no function can be called. Beside one that can, the others are only helpers."""
    signatures = list(signatures)
    if not all(signature.problem for signature in signatures):
        return ()
    fix = "Pass numbers, vectors, plain structs and pointers to these"
    messages = (f"Python cannot call {s.function.name}: {s.problem}. {fix}" for s in signatures)
    return tuple(Diagnostic("error", None, None, message) for message in messages)
