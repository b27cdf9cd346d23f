"""Every Python example in the manual and in the docstrings runs."""

import doctest
import re

import pytest

import ms_ops
from tests.support import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_of_a_page_run(page, tmp_path):
    script = tmp_path / "examples.py"
    script.write_text("\n".join(blocks(page)), encoding="utf-8")
    done = run_python(script, cwd=tmp_path, PYTHONBREAKPOINT="0")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", [n for n in ms_ops.__all__ if ">>>" in getattr(ms_ops, n).__doc__])
def test_a_docstring_example_prints_what_it_shows(name):
    text = getattr(ms_ops, name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example).failed == 0
