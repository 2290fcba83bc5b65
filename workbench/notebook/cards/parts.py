"""What cards are made of. Every part has an HTML and a plain-text form, and strings stay text in both."""

import base64
import functools
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from markupsafe import Markup

from ...core.errors import Diagnostic

# Terminals act on control characters, which a kernel or a driver may print.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NOTHING = Markup()


@dataclass(frozen=True)
class Part:
    html: Markup
    text: str


def _joined(parts: Iterable[Part | None]) -> Part:
    present = [part for part in parts if part is not None]
    return Part(
        _NOTHING.join(part.html for part in present), "\n".join(part.text for part in present if part.text)
    )


def sentence(text: str, *, dim: bool = False) -> Part:
    return Part(Markup('<div class="wb-text{}">{}</div>').format(" wb-dim" * dim, text), text)


def facts(rows: Mapping[str, str | None]) -> Part | None:
    """Labelled values. Those that are None or empty are left out."""
    present = {label: value for label, value in rows.items() if value}
    if not present:
        return None
    width = max(map(len, present))
    cells = _NOTHING.join(
        Markup('<div class="wb-dim">{}</div><div>{}</div>').format(*row) for row in present.items()
    )
    text = "\n".join(f"{label:<{width}}  {value}" for label, value in present.items())
    return Part(Markup('<div class="wb-facts">{}</div>').format(cells), text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Part:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def row(cells: Sequence[str], tag: str) -> Markup:
        return Markup("<tr>{}</tr>").format(
            _NOTHING.join(Markup(f"<{tag}>{{}}</{tag}>").format(c) for c in cells)
        )

    body = _NOTHING.join(row(cells, "td") for cells in lines[1:])
    html = Markup('<div class="wb-scroll"><table><thead>{}</thead><tbody>{}</tbody></table></div>')
    return Part(html.format(row(header, "th"), body), text)


def code(text: str) -> Part | None:
    """Preformatted text, such as a kernel's output."""
    text = text.removesuffix("\n")
    return Part(Markup('<pre tabindex="0">{}</pre>').format(text), text) if text else None


def folded(summary: str, *parts: Part | None) -> Part:
    """Details behind a click. Plain text leaves them out."""
    return Part(Markup("<details><summary>{}</summary>{}</details>").format(summary, _joined(parts).html), "")


def picture(png: bytes, description: str, width: int) -> Part:
    """An image, shown `width` CSS pixels wide."""
    html = Markup('<img src="data:image/png;base64,{}" alt="{}" width="{}">')
    return Part(html.format(base64.b64encode(png).decode(), description, width), "")


def diagnostic(found: Diagnostic, kind: str | None = None, own_file: str | None = None) -> Part:
    """A message at a place in the cell, or in `own_file` if the source is one.

    The JupyterLab extension underlines the place by the data-* attributes.
    """
    if own_file and found.file is None and found.line is not None:
        found = replace(found, file=own_file)
    data = {"line": found.line, "column": found.column, "file": found.file, "kind": kind}
    data |= {"severity": found.severity, "message": found.message}
    attributes = _NOTHING.join(Markup(' data-{}="{}"').format(k, v) for k, v in data.items() if v is not None)
    html = Markup(
        '<div class="wb-diagnostic" tabindex="0"{}><span class="wb-severity">{}</span> '
        '<span class="wb-dim">{}</span> {}{}</div>'
    ).format(
        attributes, kind or found.severity, found.place, found.message, _joined([code(found.excerpt)]).html
    )
    if found.notes:
        notes = code("\n".join(map(str, found.notes)))
        html += folded("1 note" if len(found.notes) == 1 else f"{len(found.notes)} notes", notes).html
    return Part(html, str(found))


@functools.cache
def _style() -> Markup:
    css = (Path(__file__).parents[1] / "static" / "card.css").read_text(encoding="utf-8")
    return Markup(f"<style>{css}</style>")


class Card:
    """`title` names the subject, `answer` is the figure or verdict, and `context` says where or how."""

    def __init__(
        self,
        title: str,
        answer: str,
        context: str,
        *parts: Part | None,
        tone: Literal["plain", "good", "warning", "error"] = "plain",
    ) -> None:
        body = _joined(parts)
        # The class keeps MathJax from reading `$...$` in a kernel's text as mathematics.
        self.html = _style() + Markup(
            '<div class="wb-card wb-{} tex2jax_ignore mathjax_ignore"><div class="wb-head"><span class="wb-title">{}'
            '</span> <span class="wb-answer">{}</span> <span class="wb-dim">{}</span></div>{}</div>'
        ).format(tone, title, answer, context, body.html)
        head = f"{title}: {' '.join(filter(None, (answer, context)))}"
        self.text = _CONTROL.sub("\ufffd", f"{head}\n{textwrap.indent(body.text, '  ')}".rstrip())

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return {"text/html": str(self.html), "text/plain": self.text}

    def __repr__(self) -> str:
        return self.text
