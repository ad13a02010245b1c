"""What the site is made from: the sidebar, the reference and the stored outputs.

test_browser.py checks the site itself, once it is built.
"""

import re
from fnmatch import fnmatch
from importlib import import_module

import nbformat
import pytest
import yaml

import structural_fuzzing as sf
from tools import NOTEBOOKS, ROOT
from tools.search_index import rewritten
from tools.signatures import Signature, arguments, docstring, members, public_fields
from tools.site import reference_entries

PAGES = [path.relative_to(ROOT / "nbs").as_posix() for path in NOTEBOOKS]


def patterns_in(item):
    if isinstance(item, list):
        return [pattern for part in item for pattern in patterns_in(part)]
    return [item] if isinstance(item, str) else patterns_in(item.get("contents") or item["href"])


def matches(page, pattern):
    return fnmatch(page, pattern) and ("**" in pattern or page.count("/") == pattern.count("/"))


def test_the_sidebar_lists_every_notebook_once():
    sidebar = yaml.safe_load((ROOT / "_quarto.yml").read_text())["website"]["sidebar"]["contents"]
    patterns = patterns_in(sidebar)
    listed = [page for pattern in patterns for page in PAGES if matches(page, pattern)]
    assert sorted(listed) == sorted(PAGES)
    assert [each for each in patterns if not any(matches(page, each) for page in PAGES)] == []


def public_symbols():
    """Every function, class, method and property in the reference, by name."""
    symbols = {}
    for name in reference_entries():
        owner, _, last = name.rpartition(".")
        if owner not in symbols:  # A class has brought its members already.
            symbol = getattr(import_module(f"structural_fuzzing.{owner}".rstrip(".")), last)
            symbols |= members(symbol, name) if callable(symbol) else {}
    return symbols


def faults_in(symbol):
    sections = docstring(symbol)
    if not sections["Summary"] or not sections["Summary"][0]:
        yield "has no summary"
    for title, names in [
        ("Parameters", [argument.name for argument in arguments(symbol)]),
        ("Attributes", public_fields(symbol)),
    ]:
        told = {
            name.strip("*\\ "): entry for entry in sections[title] for name in entry.name.split(",")
        }
        for name in names:
            if name not in told or not (told[name].type and told[name].desc):
                yield f"{title} lacks the type or the meaning of {name}"
        if title == "Parameters":
            yield from (f"there is no argument {name}" for name in told if name not in names)


def test_every_public_function_and_method_documents_every_argument():
    symbols = public_symbols()
    assert {"fuzz", "Study.to_html", "SubsetSelector.fit"} <= set(symbols)
    assert {name: found for name in symbols if (found := [*faults_in(symbols[name])])} == {}


def scale(x, *factors, by=(1, 2)):
    """Scale a number.

    Parameters
    ----------
    x : float, <1
        The number,
        in `metres`.
    *factors : float
        Others.
    old : int
        It is gone.
    """


def test_an_argument_that_is_not_documented_is_noticed():
    assert [*faults_in(scale)] == [
        "Parameters lacks the type or the meaning of by",
        "there is no argument old",
    ]


def test_an_entry_shows_each_argument_with_its_type():
    markdown = Signature(scale)._repr_markdown_()
    assert "scale(x, *factors, by=(1, 2))" in markdown
    assert "**x** [float, \\<1]{.type}\n:   The number,\n    in `metres`." in markdown
    assert "**\\*factors**" in markdown and "---" not in markdown


def test_the_search_index_has_each_name_and_no_source():
    index = [
        {"href": "library/masks.html#bits", "title": "Masks", "section": "Bits", "text": "fuzz"},
        {
            "href": "reference.html#any-model",
            "title": "Reference",
            "section": "Any",
            "text": "fuzz",
        },
        {"href": "guides/own_data.html", "title": "Own data", "section": "", "text": "fuzz"},
    ]
    entries = {entry["href"]: entry for entry in rewritten(index)}
    assert entries["reference.html#study.honest_loss"]["title"] == "honest_loss"
    assert sf.fuzz.__doc__.split()[0] in entries["reference.html#fuzz"]["text"]
    assert entries["library/masks.html"]["text"] == "" and "guides/own_data.html" in entries
    assert "reference.html#any-model" not in entries


@pytest.fixture(scope="module")
def cells():
    notebooks = (nbformat.read(path, as_version=4) for path in NOTEBOOKS)
    return [(page, cell) for page, nb in zip(PAGES, notebooks, strict=True) for cell in nb.cells]


def shown_as(cell, kind):
    return [out["data"][kind] for out in cell.get("outputs", []) if kind in out.get("data", {})]


def test_every_figure_has_alternative_text(cells):
    drawn = [(page, cell.source) for page, cell in cells if shown_as(cell, "image/png")]
    assert drawn and [(page, code[:60]) for page, code in drawn if "#| fig-alt:" not in code] == []


def test_pandas_cuts_no_cell_of_a_table_short(cells):
    tables = [(page, html) for page, cell in cells for html in shown_as(cell, "text/html")]
    assert (
        tables
        and {page for page, html in tables if re.search(r"[^>]\.\.\.\)?</t[dh]>", html)} == set()
    )
