"""Tab and Shift-Tab in a `%%clkernel` cell and on a `%clkernel` line."""

import re
import shlex
from typing import Any

from IPython.core.completer import CompletionContext, SimpleCompletion, SimpleMatcherResult

from ..core.kernels.program import LANGUAGES
from ..core.language import lookup
from ..core.language.builtins import Entry
from ..core.language.lookup import Completions
from ..core.runtime import discovery
from . import flags
from .editor_text import KernelText

_FLAGS = {
    name: Entry(name, "param", f"{name} {flag.metavar}".rstrip(), flag.help)
    for name, flag in flags.FLAGS.items()
}
_MAGIC = re.compile(r"[ \t]*%?%clkernel\s")
# Kernels return void. The compiler would know which functions are kernels, but the source may not build yet.
_KERNEL = re.compile(r"\bvoid\s+(\w+)\s*\(")
_CURSOR = "\0"


def _last_value(line: str) -> tuple[str | None, str]:
    """The flag whose value the line ends in, if any, and that value so far."""
    for quote in ("", "'", '"'):
        try:
            parsed = flags.parse(line + _CURSOR + quote)
        except flags.UsageError:
            continue
        for name, values in parsed.values.items():
            if _CURSOR in values[-1]:
                return name, quote + values[-1].partition(_CURSOR)[0]
        break
    return None, ""


def _devices(fragment: str) -> Completions:
    devices = discovery.devices()
    quote = fragment[:1] if fragment.startswith(("'", '"')) else ""
    selectors = [device.kind for device in devices if not device.simulator]
    selectors += [device.id for device in devices] + [device.name for device in devices]
    return Completions(
        fragment,
        tuple(
            Entry(f"{quote}{each}{quote}" if quote and quote not in each else shlex.quote(each), "instance")
            for each in dict.fromkeys(selectors)
            if each.casefold().startswith(fragment.removeprefix(quote).casefold())
        ),
    )


def _python_names(word: str, completer: Any) -> Completions:
    """Jedi takes the whole cell for Python, and finds nothing in it."""
    path = re.split(r"[^\w.]", word)[-1]
    matches = completer.attr_matches(path) if "." in path else completer.global_matches(path)
    names = sorted(match.rpartition(".")[2] for match in matches)
    return lookup.matching(path.rpartition(".")[2], [Entry(name, "instance") for name in names])


def _on_magic(line: str, source: str | None, completer: Any) -> Completions | None:
    """`line` runs from the magic's name to the cursor. `source` is None for `%clkernel`."""
    word = re.split(r"\s", line)[-1]
    name, value = _last_value(line)
    if name == "--device":
        return _devices(value)
    if name == "--lang":
        return lookup.matching(value, [Entry(lang, "keyword") for lang in LANGUAGES])
    if name == "--kernel":
        return lookup.matching(value, [Entry(each, "function") for each in _KERNEL.findall(source or "")])
    if name == "-o":
        return Completions(word, ())
    is_finished = value.rstrip().endswith(tuple(")]}")) or value.rstrip()[-1:].isalnum()
    wants_file = source is None and not line.strip()
    if re.fullmatch(r"-[-a-z]*", word) or not (word or wants_file or (name and not is_finished)):
        given = {each for each in line.split()[: -1 if word else None] if each in _FLAGS}
        unused = [entry for each, entry in _FLAGS.items() if each not in given or flags.FLAGS[each].repeats]
        return lookup.matching(word, unused)
    if name and flags.FLAGS[name].kind == "expression":
        return _python_names(word, completer)
    return None


def completions(context: CompletionContext, completer: Any) -> SimpleMatcherResult:
    cell, before = context.full_text, context.text_until_cursor
    cursor = sum(len(line) + 1 for line in cell.split("\n")[: context.cursor_line]) + len(before)
    text, found = KernelText.of(cell), None
    if text and cursor >= text.body_start:
        found = lookup.complete(text.source, cursor, text.lang)
    elif magic := _MAGIC.match(before):
        found = _on_magic(before[magic.end() :], text.source if text else None, completer)
    if found is None:
        return {"completions": []}
    fragment = found.fragment if before.endswith(found.fragment) else ""
    offered = [SimpleCompletion(entry.name, type=entry.kind) for entry in found.entries]
    # IPython turns to Python's names when a matcher offers nothing, so offer what is there already.
    offered = offered or [SimpleCompletion(fragment, type="text")]
    return {"completions": offered, "matched_fragment": fragment, "suppress": True, "ordered": True}


def inspection(cell: str, cursor: int) -> dict[str, Any] | None:
    """The content of an `inspect_reply`, or None where the question is one for Python."""
    text = KernelText.of(cell)
    if text and cursor >= text.body_start:
        entry = lookup.explain(text.source, cursor, text.lang)
    else:
        start = cell.rfind("\n", 0, cursor) + 1
        words = re.compile(r"[^\s=]+").finditer(cell, start)
        entry = next((_FLAGS.get(word[0]) for word in words if word.end() >= cursor), None)
        if entry is None or not _MAGIC.match(cell, start):
            return None
    data = {"text/plain": str(entry)} if entry else {}
    return {"status": "ok", "found": bool(entry), "data": data, "metadata": {}}
