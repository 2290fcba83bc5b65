"""C++ as tokens, and the declarations at namespace scope. Types are left to the compiler."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""
      //(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z)
    | ( ^[ \t]*\#(?:\\\n|/\*.*?(?:\*/|\Z)|"[^"\n]*"|//[^\n]*|[^\n])*
      | (?:u8|[uUL])?R"(?P<end>[^\s()\\]{0,16})\(.*?(?:\)(?P=end)"|\Z)
      | [^\W\d]\w*
      | \.?\d(?:[eEpP][+-]|'\w|[\w.])*
      | "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n])*'?
      | :: | -> | \.\.\. | && | \|\| | << | [<=!]= | \S
      )
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_LINE_MARKER = re.compile(r'# \d+ "(.*)"')
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")


def tokens(text: str) -> list[str]:
    """The tokens, without comments. A directive is one token. `>>` is two, as it is in templates."""
    return [token.lstrip() for token, _ in _TOKEN.findall(text) if token]


def closing(words: Sequence[str], start: int) -> int:
    """Where the bracket at `start` closes, or the end. Only `<` at `start` makes angle brackets count."""
    depth = angles = 0
    counts_angles = words[start] == "<"
    for index in range(start, len(words)):
        word = words[index]
        if word in _OPENERS:
            depth += 1
        elif word in _CLOSERS:
            depth -= 1
        elif counts_angles and not depth:
            angles += (word == "<") - (word == ">")
        if depth <= 0 and not angles:
            return index
    return len(words)


def outermost(words: Sequence[str], *, angles: bool = False) -> Iterator[int]:
    """The positions outside all brackets, and those of the outermost opening brackets."""
    index = 0
    while index < len(words):
        yield index
        if words[index] in _OPENERS or (angles and words[index] == "<"):
            index = closing(words, index)
        index += 1


@dataclass(frozen=True)
class Declaration:
    """The tokens up to a `;` or a body in braces. An unnamed namespace is `""` in `scope`."""

    scope: tuple[str, ...]
    head: list[str]
    body: list[str] | None
    file: str


def _opened_scope(head: list[str]) -> tuple[str, ...] | None:
    if len(head) == 2 and head[0] == "extern" and head[1].startswith('"'):
        return ()
    if "namespace" not in head[:2]:
        return None
    rest = head[head.index("namespace") + 1 :]
    names = [rest[i] for i in outermost(rest) if rest[i].isidentifier()]
    return tuple(name for name in names if name not in ("inline", "__attribute__")) or ("",)


def declarations(words: list[str]) -> Iterator[Declaration]:
    """What the source declares, in order. Each directive but a line marker is a declaration too."""
    scopes: list[tuple[str, ...]] = [()]
    head: list[str] = []
    file, index = "", 0
    while index < len(words):
        word = words[index]
        if word[0] == "#":
            if marker := _LINE_MARKER.match(word):
                file = marker[1]
            else:
                yield Declaration(scopes[-1], [word], None, file)
        elif word == "{" and (opened := _opened_scope(head)) is not None:
            scopes.append(scopes[-1] + opened)
            head = []
        elif word in _OPENERS:
            start, index = index, closing(words, index)
            inside = words[start : index + 1]
            if word == "{":
                yield Declaration(scopes[-1], head, inside, file)
                head = []
            else:
                head += (token for token in inside if token[0] != "#")
            markers = (_LINE_MARKER.match(token) for token in reversed(inside) if token[0] == "#")
            file = next((marker[1] for marker in markers if marker), file)
        elif word == "}":
            scopes, head = scopes[:-1] or [()], []
        elif word == ";":
            if head:
                yield Declaration(scopes[-1], head, None, file)
            head = []
        else:
            head.append(word)
        index += 1
