import re

import pytest

import workbench as wb
from tests.conftest import ROOT
from tests.examples import examples
from workbench.notebook.flags import FLAGS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def with_needs(page):
    needs_compiler = any(re.search(r"\bmain\s*\(|sycl::queue", code) for code in examples(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.needs("sycl-compiler")] * needs_compiler)


@pytest.mark.parametrize("page", [with_needs(page) for page in PAGES if examples(page)])
def test_examples_run(python, page):
    assert "cells ran" in python(f"from tests.examples import Path, run; run(Path({str(page)!r}))")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_manual_covers_every_page_name_and_flag():
    readme, api, magics = (
        path.read_text() for path in (PAGES[0], ROOT / "docs/api.md", ROOT / "docs/magics.md")
    )
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in wb.__all__ if not re.search(rf"`(wb\.)?{name}\b", api)] == []
    assert [flag for flag in FLAGS if f"`{flag}" not in magics] == []
