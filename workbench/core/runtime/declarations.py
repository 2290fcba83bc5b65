"""The member names of the structs in C text.

These are only candidates: the compiler confirms each one and gives its type and offset. So every
branch of an `#if` counts, and what cannot be read here is left out.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.M)
_TOKEN = re.compile(r"\w+|[^\s\w]")
_QUALIFIERS = frozenset(
    prefix + word
    for word in ("const", "volatile", "global", "constant", "local", "private")
    for prefix in ("", "__")
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
# Clang's own limit on nested brackets is 256.
MOST_NESTING = 100


class Member(NamedTuple):
    """A declared name. `members` is set where the declaration itself has a struct's body."""

    name: str
    type_name: str
    dimensions: int = 0
    members: "tuple[Member, ...] | None" = None


class _Group(NamedTuple):
    bracket: str
    items: "list[str | _Group]"


_Items = list[str | _Group]


def _nest(code: str) -> _Items:
    stack = [_Group("", [])]
    for token in _TOKEN.findall(_DIRECTIVE.sub("", code)):
        if token in _CLOSERS and len(stack) < MOST_NESTING:
            stack[-1].items.append(group := _Group(token, []))
            stack.append(group)
        elif token == _CLOSERS.get(stack[-1].bracket):
            stack.pop()
        elif token not in _QUALIFIERS:
            stack[-1].items.append(token)
    return stack[0].items


def _split(items: _Items, separator: str) -> Iterator[_Items]:
    part: _Items = []
    for item in [*items, separator]:
        if item == separator:
            yield part
            part = []
        elif isinstance(item, _Group) and item.bracket == "(" and part[-1:] == ["__attribute__"]:
            part.pop()
        else:
            part.append(item)


def _words(items: _Items) -> list[str]:
    return [item for item in items if isinstance(item, str) and item.isidentifier()]


class Declarations:
    def __init__(self, code: str) -> None:
        self._named: dict[str, list[Member]] = {}
        for statement in _split(_nest(code), ";"):
            # No semicolon ends a function, so its tokens run on into the next statement.
            keywords = [i for i, item in enumerate(statement) if item in ("typedef", "struct", "union")]
            if not keywords:
                continue
            if "typedef" in statement:
                for member in self._declared(statement[statement.index("typedef") + 1 :]):
                    self._named.setdefault(member.name, []).append(member)
            else:
                self._declared(statement[keywords[-1] :])

    def _declared(self, items: _Items) -> list[Member]:
        """The names that one declaration declares. A struct's tag is recorded on the way."""
        body = next(
            (i for i, item in enumerate(items) if isinstance(item, _Group) and item.bracket == "{"), None
        )
        members = None
        if body is None:
            declarators = list(_split(items, ","))
            type_name = " ".join(_words(declarators[0])[:-1])
        else:
            declarators = list(_split(items[body + 1 :], ","))
            type_name, group = " ".join(_words(items[:body])), items[body]
            assert isinstance(group, _Group)
            # A union's members overlap, so no one of them is its layout.
            inner = _split(group.items, ";") if type_name.startswith("struct") else ()
            members = tuple(member for part in inner for member in self._declared(part))
            self._named.setdefault(type_name, []).append(Member(type_name, "", 0, members))
        return [
            Member(
                words[-1], type_name, sum(isinstance(i, _Group) and i.bracket == "[" for i in part), members
            )
            for part in declarators
            if (words := _words(part))
        ]

    def resolve(self, member: Member) -> tuple[int, tuple[Member, ...] | None]:
        """A member's array dimensions and its struct's members, through any typedefs."""
        dimensions, choices = member.dimensions, [member]
        for _ in range(MOST_NESTING):
            if bodies := [choice.members for choice in choices if choice.members is not None]:
                return dimensions, tuple({field.name: field for body in bodies for field in body}.values())
            choices = [
                found for name in {c.type_name for c in choices} for found in self._named.get(name, ())
            ]
            if not choices:
                break
            dimensions += choices[0].dimensions
        return dimensions, None
