"""Every Python example in the manual and in the docstrings runs, and prints what it shows.

A page's examples run as one script. Each line that it prints stands in a comment `# prints: ...`.
"""

import doctest
import html
import re

import pytest

import ms_ops
import ms_ops.emulator
from tests.support import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language="python"):
    """Those marked `py` need more than the package, and have tests of their own."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def assert_examples_print_what_they_show(page, folder):
    code = "\n".join(blocks(page))
    script = folder / "examples.py"
    script.write_text(code, encoding="utf-8")
    done = run_python(script, cwd=folder, PYTHONBREAKPOINT="0")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"# prints: (.*)", code)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_of_a_page_print_what_they_show(page, tmp_path):
    assert_examples_print_what_they_show(page, tmp_path)


@pytest.mark.parametrize(
    "wrong",
    [
        "print(1 + 1)  # prints: 3",
        "print(1 + 1)  # 2",
        "1 + 1  # prints: 2",
        "print(1 + 1)  # prints: 2\nraise ValueError",
    ],
    ids=["other_output", "output_not_shown", "no_output", "error"],
)
def test_a_wrong_example_is_caught(wrong, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nprint(1 + 1)  # prints: 2\n```\n")
    assert_examples_print_what_they_show(page, tmp_path)
    page.write_text(f"```python\n{wrong}\n```\n")
    with pytest.raises(AssertionError):
        assert_examples_print_what_they_show(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles]
            assert anchor in anchors, name


def test_the_map_names_every_function_and_cell():
    named = re.findall(r"`(\w+)`", (ROOT / "docs" / "operators.md").read_text(encoding="utf-8"))
    assert set(ms_ops.__all__) - set(named) == set()


def test_the_reference_shows_every_public_name_with_its_docstring(tmp_path):
    pytest.importorskip("pdoc")
    command = re.search(r"-m pdoc.*?\n.*", (ROOT / "scripts" / "docs.sh").read_text())[0]
    words = command.replace('"$folder"', ".").replace("\\", "").split()
    done = run_python(*words, cwd=tmp_path, PDOC_ALLOW_EXEC="1")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    for module in (ms_ops, ms_ops.sparse, ms_ops.emulator):
        page = (tmp_path / f"{module.__name__.replace('.', '/')}.html").read_text(encoding="utf-8")
        for name in module.__all__:
            entry = re.search(f'<section id="{name}">.*?</section>', page, re.S)[0]
            shown = re.sub(r"<[^>]*>|&\w+;|\W", "", html.unescape(entry))
            assert re.sub(r"\W", "", getattr(module, name).__doc__.splitlines()[0]) in shown, name


DOCSTRINGS = {
    name: getattr(module, name).__doc__
    for module in (ms_ops, ms_ops.sparse)
    for name in module.__all__
}


@pytest.mark.parametrize("name", [name for name, text in DOCSTRINGS.items() if ">>>" in text])
def test_a_docstring_example_prints_what_it_shows(name):
    example = doctest.DocTestParser().get_doctest(DOCSTRINGS[name], {}, name, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example).failed == 0
