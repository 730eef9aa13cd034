import doctest
import inspect
import re
from pathlib import Path

import pytest

import tabpfgen

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for file, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not section or section in anchors(target)


@pytest.mark.parametrize("name", tabpfgen.__all__)
def test_the_api_page_has_each_public_name_as_it_is_called(name):
    signature = inspect.signature(getattr(tabpfgen, name))
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    assert f"`{name}{inspect.Signature(bare)}`" in (ROOT / "docs" / "api.md").read_text("utf-8")


@pytest.mark.parametrize("name", tabpfgen.__all__)
def test_examples_in_docstrings_run(name):
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(getattr(tabpfgen, name)):
        assert runner.run(example).failed == 0
