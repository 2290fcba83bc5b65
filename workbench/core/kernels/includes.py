"""Reading a program's text and finding the headers that it includes."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import BuildError
from ..runtime.source import INCLUDE, Source
from ..units import format_bytes

# Text and headers together. Generated kernels reach a few MiB; compilers take minutes beyond that.
SOURCE_LIMIT = 16 << 20
# Each is an open file in the worker during a build.
MOST_HEADERS = 500

_COMPUTED_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]+[A-Za-z_]", re.M)


class CellHeaders:
    """Headers that exist only in this process. `version` changes whenever one does."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.version = 0

    def define(self, name: str, text: str) -> None:
        text = clean(text, name)
        if self.texts.get(name) != text:
            self.texts[name] = text
            self.version += 1


cell_headers = CellHeaders()


def _refuse_size(size: int, what: str) -> None:
    if size > SOURCE_LIMIT:
        raise BuildError(
            f"{what} has {format_bytes(size)} of text, over the limit of {format_bytes(SOURCE_LIMIT)}."
        )


def clean(text: str, what: str) -> str:
    """Text as a compiler can take it."""
    _refuse_size(len(text), what)
    if "\0" in text:
        raise BuildError(f"{what} holds NUL characters, so it is binary or UTF-16. Save it as UTF-8 text.")
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff")).encode(errors="replace").decode()


def read_file(path: Path) -> str:
    try:
        _refuse_size(path.stat().st_size, str(path))
        with path.open(encoding="utf-8", errors="replace") as file:
            return clean(file.read(SOURCE_LIMIT + 1), str(path))
    except OSError as error:
        raise BuildError(f"Cannot read {path}: {error.strerror}.") from None


def _find(written: str, folders: Sequence[Path]) -> Path | None:
    for folder in folders:
        try:
            if (path := folder / written).is_file():
                return path.resolve()
        except OSError:
            continue
    return None


def collect(text: str, folder: Path, include_dirs: Sequence[Path], notebook_folder: Path) -> Source:
    """The text with every header that it may reach. One that is not found is left for the compiler.

    `"name"` is a header cell, or else is beside the including file, in `include_dirs` or in the
    notebook's folder. `<name>` is a header cell or in `include_dirs`.
    """
    headers: dict[str, str] = {}
    links: dict[tuple[str | None, str], str] = {}
    names: dict[Path | str, str] = {}
    size = len(text)
    pending: list[tuple[str | None, str, Path]] = [(None, text, folder)]
    for includer, content, beside in pending:
        for match in INCLUDE.finditer(content):
            written = match["quoted"] or match["angled"]
            folders = [beside, *include_dirs, notebook_folder] if match["quoted"] else include_dirs
            found = written if written in cell_headers.texts else _find(written, folders)
            if found is None:
                continue
            if found not in names:
                name = names[found] = str(found) if written in headers else written
                if isinstance(found, Path):
                    pending.append((name, read_file(found), found.parent))
                else:
                    pending.append((name, cell_headers.texts[found], notebook_folder))
                headers[name] = pending[-1][1]
                size += len(headers[name])
                _refuse_size(size, "The source with its headers")
                if len(headers) > MOST_HEADERS:
                    raise BuildError(
                        f"The source includes more than {MOST_HEADERS} headers, which is the limit."
                    )
            links[includer, written] = names[found]
    return Source(text, headers, links)


def includes_by_macro(source: Source) -> bool:
    return any(_COMPUTED_INCLUDE.search(text) for text in (source.text, *source.headers.values()))
