"""Names in generated source. They are the user's own, where C allows."""

import functools
import re
from collections.abc import Hashable

from ...language import builtins
from .graph import Graph, Node
from .operations import HELPERS, TEMPLATES
from .tracing import Traced

# Those of the generated loops, and reserved words that the language tables leave out.
_TAKEN = frozenset(
    """i j x y dy dx top left lane turn end first last from item sycl std main TILE_H TILE_W GROUP
    min max clamp register asm typeof linux unix export generic pipe quad complex imaginary uniform errno
    and or not xor compl bitand bitor concept requires stdin stdout stderr""".split()  # noqa: SIM905
)
_MACRO_LIKE = re.compile(r"[A-Z][A-Z0-9_]+|(cl|CL|CLK)_\w+")
_SIZES = re.compile(r"(height|width)\d*")


@functools.cache
def _built_in() -> tuple[frozenset[str], frozenset[str]]:
    """The names that a variable cannot have, and those that a kernel cannot."""
    entries = builtins.entries("c", "cpp", "math", "opencl")
    called = re.findall(r"(\w+)\(", " ".join([*TEMPLATES.values(), *HELPERS.values()]))
    words = {e.name for e in entries if e.kind != "function" or e.name.startswith(("get_", "barrier"))}
    return _TAKEN.union(words, called), _TAKEN.union(entry.name for entry in entries)


class Names:
    """Gives each thing one name, and no two things the same."""

    def __init__(self, graph: Graph) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken: set[str] = set()
        self.variables: dict[Node, str] = {}
        for frame in graph.frames:
            arrays = [(name, value) for name, value in frame.f_locals.items() if isinstance(value, Traced)]
            for name, array in sorted(arrays, key=lambda pair: pair[1].planes.size):
                for channel, node in enumerate(array.nodes):
                    self.variables.setdefault(node, f"{name}_{channel}" if array.planes.size > 1 else name)

    def of(self, thing: Hashable, wish: str, *, kernel: bool = False) -> str:
        if thing not in self._given:
            base = re.sub(r"[\W_]+", "_", wish, flags=re.ASCII).strip("_")[:40]
            base = base if base[:1].isalpha() else f"v{base}"
            if base in _built_in()[kernel] or _MACRO_LIKE.fullmatch(base) or _SIZES.fullmatch(base):
                base += "_"
            name, number = base, 1
            while name in self._taken:
                number += 1
                name = f"{base.rstrip('_')}_{number}"
            self._taken.add(name)
            self._given[thing] = name
        return self._given[thing]

    def value(self, node: Node) -> str:
        return self.of(node, self.variables.get(node, f"t{node.index}"))
