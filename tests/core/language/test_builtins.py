import pytest

import workbench as wb
from workbench.core.language.builtins import entries, expand

TABLES = ("c", "cpp", "math", "opencl", "sycl")


def test_patterns_expand():
    assert expand("{,u}int{2,4}_t") == ["int2_t", "int4_t", "uint2_t", "uint4_t"]
    assert expand("sin") == ["sin"]


@pytest.mark.parametrize("table", TABLES)
def test_names_are_distinct_and_functions_are_explained(table):
    names = [entry.name for entry in entries(table)]
    assert len(set(names)) == len(names) and all(name.isidentifier() for name in names)
    for entry in entries(table):
        if entry.kind in ("function", "method"):
            assert entry.name in entry.signature and entry.description.endswith(".")


def test_the_compiler_knows_the_opencl_types_and_constants():
    later_versions = ("atomic_", "memory_", "image", "half", "NULL")
    listed = [entry for entry in entries("c", "opencl") if not entry.name.startswith(later_versions)]
    types = [entry.name for entry in listed if entry.kind == "type"]
    constants = [entry.name for entry in listed if entry.kind == "constant"]
    source = "".join(f"typedef {name} type_{name};\n" for name in types)
    source += "__kernel void f(int unused) {" + "".join(f"(void){name};\n" for name in constants) + "}"
    assert list(wb.build(source).kernels) == ["f"]
