"""The names that a kernel language has built in, read from the tables beside this file.

A table lists names under headings such as `[function]`, as `names | signature | description`.
`a{b,c}` stands for `ab ac`; in a signature, `$` stands for the name and `;` parts overloads.
The JupyterLab extension colours the names of the same tables.
"""

import itertools
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Entry:
    """A name that can be completed or explained."""

    name: str
    kind: str
    signature: str = ""
    description: str = ""

    def __str__(self) -> str:
        return f"{self.signature or self.name}\n\n{textwrap.fill(self.description, break_on_hyphens=False)}"


def expand(pattern: str) -> list[str]:
    """The names that a pattern such as `float{2,4}` stands for."""
    choices = (part.split(",") for part in re.split(r"[{}]", pattern))
    return ["".join(parts) for parts in itertools.product(*choices)]


@cache
def entries(*tables: str) -> tuple[Entry, ...]:
    """All that the named tables list."""
    return tuple(entry for table in tables for entry in _read(table))


def _read(table: str) -> Iterator[Entry]:
    kind = ""
    for line in files(__package__).joinpath(f"{table}.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            kind = line.strip("[]")
        elif line and not line.startswith("#"):
            patterns, signature, description = line.split(" | ") if " | " in line else (line, "", "")
            for name in itertools.chain.from_iterable(map(expand, patterns.split())):
                yield Entry(name, kind, signature.replace("$", name).replace("; ", "\n"), description)
