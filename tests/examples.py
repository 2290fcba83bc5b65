"""Runs the examples of Markdown pages, each page's in order in one IPython: `python examples.py PAGE`.

An example is a fenced `python` block, or any block that starts with `%%clkernel`. One that cannot run
here, say for want of a cluster, follows the comment `<!-- not run -->`.
"""

import re
import sys
from pathlib import Path

_BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w*)\n(.*?)^```", re.M | re.S)


def examples(page):
    blocks = _BLOCK.findall(page.read_text(encoding="utf-8"))
    return [
        code
        for left_out, lang, code in blocks
        if not left_out and (lang == "python" or code.startswith("%%clkernel"))
    ]


def run(page):
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    cells = examples(page)
    if page.name != "README.md":
        cells.insert(0, "%load_ext workbench\nimport numpy as np, workbench as wb")
    for code in cells:
        if not shell.run_cell(code).success:
            sys.exit(f"This example of {page.name} failed:\n{code}")
    print(f"{page.name}: {len(cells)} cells ran")


if __name__ == "__main__":
    run(Path(sys.argv[1]))
