"""NVIDIA's PTX, and its assembler's report."""

import re

from .unit import Usage

_TOKEN = re.compile(r"//.*|^(?:\.\w+ )*\.entry (?P<entry>[\w$]+)|[{}]", re.M)


def only_kernel(ptx: str, name: str) -> str:
    """A program's PTX without its other kernels, or the argument info that follows and names them."""
    ptx = ptx.partition(".metadata_section")[0]
    kept, position, depth, dropping = [], 0, 0, False
    for token in _TOKEN.finditer(ptx):
        if token["entry"] not in (None, name) and not dropping:
            kept.append(ptx[position : token.start()])
            dropping = True
        depth += (token[0] == "{") - (token[0] == "}")
        if dropping and token[0] == "}" and not depth:
            position, dropping = token.end(), False
    return "".join([*kept, ptx[position:]])


def from_ptxas(log: str, name: str) -> Usage | None:
    """A kernel's entry in the log of `-cl-nv-verbose`. The driver cuts that off at 4 KiB, even in mid-line."""
    entry = log.partition(f"Compiling entry function '{name}'")[2].partition("Compiling entry function")[0]
    used = re.search(r"Used (\d+) registers(?:.*?(\d+) bytes smem)?.*\n", entry)
    spilled = re.search(r"(\d+) bytes spill stores", entry)
    return used and Usage(int(used[1]), int(used[2] or 0), spilled=int(spilled[1]) if spilled else 0)
