"""Imports point one way, the core is headless, and drivers stay in the runtime."""

import ast
import importlib.util

import pytest

import workbench as wb
from tests.conftest import ROOT

LEVELS = {
    "core.errors": 0,
    "core.units": 0,
    "core.devices": 1,
    "core.runtime": 2,
    "core.kernels": 3,
    "core": 4,
    "plots": 5,
    "notebook": 6,
    "cli": 6,
    "": 7,
}
FRONT_END = {"IPython", "ipywidgets", "anywidget", "ipykernel", "matplotlib", "comm", "traitlets"}
DRIVERS = {"pyopencl", "dpctl"}


def level(module):
    inner = module.removeprefix("workbench").removeprefix(".")
    return next(rank for name, rank in LEVELS.items() if f"{inner}.".startswith(f"{name}.") or not name)


def imports_of(path):
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


IMPORTS = [
    (".".join(path.relative_to(ROOT).with_suffix("").parts), imported)
    for path in (ROOT / "workbench").rglob("*.py")
    for imported in imports_of(path)
]


def test_imports_point_one_way():
    # The bare package is lazy, and is imported only for its version.
    ours = [(a, b) for a, b in IMPORTS if b.startswith("workbench.") and b != "workbench.__version__"]
    assert len(ours) > 100
    # The front ends may use the public names.
    assert [(a, b) for a, b in ours if level(b) > level(a) and level(a) < LEVELS["notebook"]] == []


def test_the_core_is_headless():
    assert [
        (a, b) for a, b in IMPORTS if a.startswith("workbench.core") and b.split(".")[0] in FRONT_END
    ] == []


def test_only_the_runtime_imports_drivers():
    assert [(a, b) for a, b in IMPORTS if b.split(".")[0] in DRIVERS and ".core.runtime." not in a] == []


@pytest.mark.parametrize("name", wb.__all__)
def test_public_names_exist_and_are_described(name):
    assert getattr(wb, name).__doc__
