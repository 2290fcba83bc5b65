"""Completion and help at a place in kernel source."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..runtime.source import code_only
from .builtins import Entry, entries

# A name is read backward from the cursor, which keeps the time linear on any text.
_BACKWARD = re.compile(r"(?P<word>\w*)\s*(?:(?P<member>\.|>-)|::\s*(?P<scope>\w*))?")
_USING_SYCL = re.compile(r"\busing\s+namespace\s+[\w:]*sycl\b")
_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w+")
_DIRECTIVES = ("define", "elif", "else", "endif", "if", "ifdef", "ifndef", "include", "pragma", "undef")
# How far outward to look for a built-in, through calls of the source's own functions.
_MOST_CALLS = 8


@dataclass(frozen=True)
class Completions:
    """Each entry's name can replace `fragment`, the text just before the cursor."""

    fragment: str
    entries: tuple[Entry, ...]


def matching(fragment: str, candidates: Iterable[Entry]) -> Completions:
    """The candidates that start with `fragment`, each name once."""
    found: dict[str, Entry] = {}
    for entry in candidates:
        if entry.name.startswith(fragment):
            found.setdefault(entry.name, entry)
    return Completions(fragment, tuple(found.values()))


def _in_scope(code: str, end: int, lang: str) -> tuple[str, list[Entry]]:
    """The word that ends at `end`, and the built-in names that can stand in its place."""
    match = _BACKWARD.match(code[:end][::-1])
    assert match
    word = match["word"][::-1]
    if lang == "opencl":
        return word, [] if match["member"] else list(entries("c", "opencl", "math"))
    if match["member"]:
        return word, [entry for entry in entries("sycl") if entry.kind == "method"]
    namespace = [entry for entry in entries("sycl", "math") if entry.kind != "method"]
    if match["scope"] is not None:
        return word, namespace if match["scope"][::-1] == "sycl" else []
    return word, [*entries("c", "cpp"), *(namespace if _USING_SYCL.search(code) else ())]


def complete(source: str, cursor: int, lang: str) -> Completions:
    """Built-in names that fit at `cursor`, after the source's own. Nothing in a comment or a literal."""
    code = code_only(source)
    word, builtins = _in_scope(code, cursor, lang)
    if not code_only(source[:cursor] + "x").endswith("x"):
        return Completions("", ())
    start = cursor - len(word)
    if code[code.rfind("\n", 0, start) + 1 : start].strip() == "#":
        return matching(word, [Entry(name, "keyword") for name in _DIRECTIVES])
    if code.endswith("::", 0, start) and builtins:
        return matching(word, builtins)
    known = {entry.name for entry in entries("c", "math", *(("cpp", "sycl") if lang == "sycl" else (lang,)))}
    own = {name[0] for name in _IDENTIFIER.finditer(code) if name.start() != start} - known
    offered = sorted(builtins, key=lambda entry: entry.name.lower().lstrip("_"))
    return matching(word, [*(Entry(name, "text") for name in sorted(own)), *offered])


def _name_ends(code: str, cursor: int) -> list[int]:
    """Where the word at the cursor ends, then the name of each call that is open there, innermost first."""
    rest = re.match(r"\w*", code[cursor:])
    assert rest
    open_calls: list[int] = []
    statement = max(code.rfind(mark, 0, cursor) for mark in ";{}") + 1
    for bracket in re.compile(r"[()]").finditer(code, statement, cursor):
        if bracket[0] == "(":
            open_calls.append(bracket.start())
        elif open_calls:
            open_calls.pop()
    innermost = open_calls[: -_MOST_CALLS - 1 : -1]
    return [cursor + rest.end(), *(len(code[:start].rstrip()) for start in innermost)]


def explain(source: str, cursor: int, lang: str) -> Entry | None:
    """The built-in at `cursor`, or else the one whose arguments the cursor is among."""
    code = code_only(source)
    for end in _name_ends(code, cursor):
        word, builtins = _in_scope(code, end, lang)
        for entry in builtins:
            if entry.name == word and entry.description:
                return entry
    return None
