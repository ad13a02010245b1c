"""The one renderer: whatever goes in comes out as the same text, or the same number."""

import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structural_fuzzing.markup import (
    Bullets,
    Folded,
    Heading,
    as_html,
    table_of_frame,
    table_of_rows,
)
from structural_fuzzing.markup.digits import aligned, exact, number

quick = settings(max_examples=100, derandomize=True, deadline=None)
AS_PYTHON = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ",")


def parsed(text):
    return float(text.replace("×10", "e").translate(AS_PYTHON))


def texts_in(html):
    texts, parser = [], HTMLParser()
    parser.handle_data = texts.append
    parser.feed(html)
    return [text for text in texts if text != "\n"]


@quick
@given(st.text("<>&\"'/ab$;#!-", min_size=1))
def test_text_stays_text_in_every_place(text):
    table = table_of_rows([text], [[text]], title=text, note=text)
    blocks = [text, Heading(text), Bullets([text]), table, Folded(table)]
    assert texts_in(as_html(blocks)) == [text] * 11


@quick
@given(st.floats(1e-30, 1e30), st.sampled_from([1, -1]), st.integers(1, 6))
def test_a_number_keeps_its_significant_digits(size, sign, digits):
    assert parsed(number(sign * size, digits)) == pytest.approx(
        sign * size, rel=5 * 10**-digits, abs=0
    )


@quick
@given(st.integers(-(10**6), 10**6), st.sampled_from([1, 2, 5, 25]), st.integers(-12, 12))
def test_ticks_are_written_exactly(start, step, power):
    ticks = (start + np.arange(5)) * step * 10.0**power
    assert [parsed(text) for text in exact(ticks)] == pytest.approx(ticks, rel=1e-12, abs=0)


def test_rounding_error_and_gaps_do_not_set_a_columns_digits():
    values = [2.5, 1e-17, -1e-17, 1e-16, 1e-16, np.nan, -np.inf]
    assert aligned(values) == ["2.50", "0.00", "0.00", "0.00", "0.00", "–", "−∞"]


def test_a_frame_keeps_its_kinds_of_column():
    frame = pd.DataFrame(
        {
            "rows": pd.array([1200, None], "Int64"),
            "error": [0.5, np.nan],
            "level": pd.Categorical(["a", None]),
            "seen": [True, False],
        }
    )
    table = table_of_frame(frame)
    assert table.rows == [("1,200", "0.5000", "a", "True"), ("–", "–", "–", "False")]
    assert [column.numeric for column in table.columns] == [True, True, False, False]


def test_the_renderer_loads_neither_pandas_nor_scikit_learn():
    script = "import sys, structural_fuzzing.markup.latex; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "structural_fuzzing.markup" in loaded and not {"pandas", "sklearn"} & set(loaded)
