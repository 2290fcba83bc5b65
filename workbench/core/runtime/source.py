"""A program's text together with every header it includes, so that a worker reads no files."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

INCLUDE = re.compile(
    r'^(?P<head>[ \t]*#[ \t]*include[ \t]*)(?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>)', re.M
)

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?""", re.S
)


def code_only(text: str) -> str:
    """C text with comments and literals blanked out. Everything else keeps its line and column."""
    return _COMMENT_OR_LITERAL.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)


@dataclass(frozen=True)
class Source:
    """`links` gives the header that an `#include` means: (including header or None, name as written)."""

    text: str
    headers: Mapping[str, str] = field(default_factory=dict)
    links: Mapping[tuple[str | None, str], str] = field(default_factory=dict)

    def file(self, header: str | None) -> str:
        """The text of a header, or for None the program's own."""
        return self.text if header is None else self.headers[header]

    def relinked(self, header: str | None, path_of: Callable[[str], str]) -> str:
        """`file(header)`, with each of our headers included by the path that `path_of` gives it."""

        def relink(match: re.Match[str]) -> str:
            target = self.links.get((header, match["quoted"] or match["angled"]))
            return match[0] if target is None else f'{match["head"]}"{path_of(target)}"'

        return INCLUDE.sub(relink, self.file(header))

    def all_code(self) -> str:
        """The headers and the text in one piece, without comments and literals."""
        return "\n".join(code_only(text) for text in (*self.headers.values(), self.text))
