import os
from pathlib import Path

import pytest

import workbench
from workbench.core.runtime.memfd import memfd_create


def test_it_is_a_private_file():
    with open(memfd_create("test"), "w+") as file:
        file.write("text")
        file.seek(0)
        assert file.read() == "text" and not os.get_inheritable(file.fileno())


def test_a_refusal_raises():
    with pytest.raises(OSError, match="Invalid argument"):
        memfd_create("x" * 300)


def test_nothing_uses_the_function_that_conda_lacks():
    sources = Path(workbench.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "os.memfd_create(" in path.read_text(encoding="utf-8")] == []
