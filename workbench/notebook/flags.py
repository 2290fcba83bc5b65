"""The line of `%%clkernel` and `%clkernel`.

IPython's own parser splits like a shell, which would break `--global (n, n // 4)`. Here an
expression runs up to the next flag that stands outside brackets and quotes.
"""

import difflib
import re
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..core.errors import WorkbenchError


class UsageError(WorkbenchError):
    """The magic's line is wrong."""


class Flag(NamedTuple):
    """A "word" is literal but for `$variable`, an "expression" is Python, and a "switch" has no value."""

    name: str
    metavar: str
    kind: Literal["word", "expression", "switch"]
    help: str
    repeats: bool = False


FLAGS = {
    flag.name: flag
    for flag in (
        Flag("--global", "EXPR", "expression", "Run with this global size: x.size, or (n, n // 4)."),
        Flag(
            "--local",
            "EXPR",
            "expression",
            "The local size. Without it, one that divides the range is chosen.",
        ),
        Flag("--offset", "EXPR", "expression", "The global offset."),
        Flag(
            "--args",
            "NAME=EXPR, ...",
            "expression",
            "Arguments. The rest are the variables of the same names.",
            True,
        ),
        Flag("--expect", "NAME=EXPR, ...", "expression", "Verify outputs, or slices of them: C=A @ B.", True),
        Flag("--plot", "", "switch", "Time the kernel over many runs, and plot timing and occupancy."),
        Flag("--check", "", "switch", "Look for races, out-of-bounds accesses and uninitialized values."),
        Flag("--timeout", "EXPR", "expression", "Stop the kernel after this many seconds."),
        Flag("--kernel", "NAME", "word", "Which kernel to run, where the source has several."),
        Flag("--as", "NAME", "word", "The variable to bind the kernel to, in place of its own name."),
        Flag("--device", "SELECTOR", "word", "Build for this device, and pin the kernels to it."),
        Flag("--lang", "LANG", "word", "opencl or sycl. Without it, the source tells."),
        Flag("-D", "NAME=VALUE", "word", "Define a macro.", True),
        Flag("-I", "DIR", "word", "Search this folder for headers.", True),
        Flag(
            "-o",
            "OPTIONS",
            "word",
            "Compiler options. The next word is taken even if it starts with -.",
            True,
        ),
        Flag("--header", "NAME", "word", "Make the cell a header for other cells to #include."),
        Flag("--argv", "WORDS", "expression", "The command line for a SYCL main(): 1024 a.txt, or '--n 8'."),
    )
}
# Beyond this a line is a mistake, such as pasted data.
LINE_LIMIT = 100_000

_LEXEME = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\s+|.""", re.S)
_FLAG = re.compile(r"--[A-Za-z][\w-]*(?==|\s|$)|-[DI]|-o(?=[\s=]|$)")
_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+""", re.S)
_BLANK = re.compile(r"\s*")


@dataclass(frozen=True)
class Line:
    """`values` has each given flag's values as written. `files` are the words that belong to no flag."""

    values: dict[str, list[str]] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def one(self, name: str) -> str | None:
        return self.values[name][0] if name in self.values else None

    def every(self, name: str) -> list[str]:
        return self.values.get(name, [])


def _outside_brackets(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    depth = 0
    for lexeme in _LEXEME.finditer(text, start):
        depth += lexeme[0] in ("(", "[", "{")
        if depth <= 0:
            yield lexeme
        depth -= lexeme[0] in (")", "]", "}")


def _expression(text: str, start: int) -> tuple[str, int]:
    for lexeme in _outside_brackets(text, start):
        if lexeme[0].isspace() and (_FLAG.match(text, lexeme.end()) or text.startswith("#", lexeme.end())):
            return text[start : lexeme.start()].strip(), lexeme.end()
    return text[start:].strip(), len(text)


def _word(text: str, start: int) -> tuple[str, int]:
    match = _WORD.match(text, start)
    end = match.end() if match else start
    if text[end : end + 1].strip():
        raise UsageError(f"A quote is not closed, or a backslash ends the line, in: {text[start:]:.80}")
    return "".join(shlex.split(text[start:end])), end


def _skip_blanks(text: str, position: int) -> int:
    return _BLANK.match(text, position).end()  # type: ignore[union-attr]


def _unknown(name: str) -> UsageError:
    close = difflib.get_close_matches(name, FLAGS, 1)
    hint = f"Did you mean {close[0]}?" if close else "Compiler options go after -o."
    return UsageError(f"There is no flag {name}. {hint} %clkernel? lists the flags.")


def _value(flag: Flag, text: str, position: int) -> tuple[str, int]:
    if flag.kind == "switch":
        return "", position
    position += text.startswith("=", position)
    if flag.kind == "expression":
        value, position = _expression(text, position)
    else:
        start = _skip_blanks(text, position)
        is_missing = flag.name != "-o" and start > position and _FLAG.match(text, start)
        value, position = ("", start) if is_missing else _word(text, start)
    if not value:
        raise UsageError(f"{flag.name} needs a value: {flag.name} {flag.metavar}")
    return value, position


def parse(text: str) -> Line:
    if len(text) > LINE_LIMIT:
        raise UsageError(f"The magic's line has {len(text):,} characters, over the limit of {LINE_LIMIT:,}.")
    line, position = Line(), 0
    while (position := _skip_blanks(text, position)) < len(text) and text[position] != "#":
        match = _FLAG.match(text, position)
        if match is None or match[0] not in FLAGS:
            word, position = _word(text, position)
            if word.startswith("-"):
                raise _unknown(word.partition("=")[0])
            line.files.append(word)
            continue
        flag = FLAGS[match[0]]
        if flag.name in line and not flag.repeats:
            raise UsageError(f"{flag.name} is given twice. Keep one.")
        value, position = _value(flag, text, match.end())
        line.values.setdefault(flag.name, []).append(value)
    return line


def unquoted(expression: str) -> str:
    """An expression that was quoted as for a shell, without its quotes."""
    lexemes = _LEXEME.findall(expression)
    return (
        expression[1:-1]
        if len(lexemes) == 1 and len(expression) > 1 and expression[0] in "'\""
        else expression
    )


def assignments(flag: str, text: str) -> dict[str, str]:
    """The `NAME=EXPR` items of a list. A name may be a Python keyword, and may have a subscript."""
    text = unquoted(text)
    items: dict[str, str] = {}
    commas = [lexeme.start() for lexeme in _outside_brackets(text) if lexeme[0] == ","]
    for start, end in zip([-1, *commas], [*commas, len(text)], strict=True):
        item = text[start + 1 : end].strip()
        match = re.fullmatch(r"([^\W\d]\w*(?:\[[^=]*\])?)\s*=(?!=)\s*(\S.*)", item, re.S)
        if item and (match is None or match[1] in items):
            raise UsageError(
                f"{flag} takes NAME=EXPR items, each name once, with commas between, but got: {item:.80}"
            )
        if match:
            items[match[1]] = match[2]
    return items


def help_text() -> str:
    """The flags, for `%clkernel?`."""
    return "\n".join(
        f"{flag.name} {flag.metavar}".rstrip() + f"\n{textwrap.indent(flag.help, '    ')}"
        for flag in FLAGS.values()
    )
