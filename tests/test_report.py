"""The text tables, and the two kinds of HTML that are made from them."""

import re
from base64 import b64decode
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from example_findings import AWKWARD, example_findings
from sklearn.linear_model import LinearRegression

import structural_fuzzing as sf
from structural_fuzzing.report.html import html_brief, html_report
from structural_fuzzing.report.tables import text_tables

FINDINGS = example_findings(AWKWARD)


@pytest.fixture(scope="module")
def report():
    return html_report(FINDINGS)


def cells(findings, key, most_rows=100):
    return {c.heading: c.cells for c in text_tables(findings, most_rows)[key].columns}


def number(text):
    return float(text.replace("−", "-").replace(",", ""))


def test_a_loss_is_shown_as_the_metric_that_was_asked_for():
    shown = [number(cell) for cell in cells(FINDINGS, "front")["AUC"]]
    assert shown == pytest.approx(1 - FINDINGS.front["loss"], abs=5e-5)


@pytest.mark.parametrize("unit", [1e-12, 1e-4, 1, 1e5, 1e14])
def test_numbers_keep_their_digits_in_any_unit(unit):
    delta = unit * np.array([4.321, 1.234, -2.468])
    importance = pd.DataFrame({"delta": delta, "low": delta - unit, "high": delta + unit})
    shown = cells(replace(FINDINGS, importance=importance), "importance")
    assert [number(cell) / unit for cell in shown["Δ"]] == pytest.approx(delta / unit, abs=0.005)
    ends = [number(end) / unit for end in shown["Interval"][0].split(" to ")]
    assert ends == pytest.approx([3.32, 5.32], abs=0.005)


def test_empty_columns_and_tables_are_left_out():
    findings = replace(example_findings(intervals=False), failures=FINDINGS.failures[:0])
    assert not {"Interval", "Shapley"} & set(cells(findings, "importance"))
    assert "failures" not in text_tables(findings, 10)


def test_a_table_that_is_cut_says_so_and_keeps_the_pairs_that_were_found():
    pairs = FINDINGS.interactions.assign(relation="undecided")
    weakest = pairs["phi"].abs().idxmin()
    pairs.loc[weakest, "relation"] = "complements"
    table = text_tables(replace(FINDINGS, interactions=pairs), 2)["interactions"]
    assert table.note.endswith("The first 2 of 21 rows are shown.") and len(table.rows) == 2
    assert table.rows[0][0] == ", ".join(pairs["dims"][weakest])


def test_the_report_runs_from_findings_to_settings(report):
    parts = ["The best subset has an AUC", "<figure>", "<table", "Ridge(alpha=1)"]
    places = [report.index(part) for part in parts]
    assert places == sorted(places)


def test_the_report_refers_to_nothing_outside_itself(report):
    targets = re.findall(r'(?:src|href)="(data:|#)?', report)
    assert len(targets) > 5 and all(targets)


def test_names_stay_text_in_tables_and_figures(report):
    for html in report, html_brief(FINDINGS):
        assert "<c>" not in html and "<x>" not in html
        assert set(AWKWARD) <= {unescape(cell) for cell in re.findall(r">([^<]*)</td>", html)}
    importance = b64decode(re.findall(r'svg\+xml;base64,([^"]+)', report)[1])
    assert set(AWKWARD) <= set(ElementTree.fromstring(importance).itertext())


def test_the_least_of_findings_give_the_same_report_every_time():
    absent = ["equivalents", "equivalents_cloud", "importance", "interactions", "composition"]
    findings = replace(example_findings(["a"]), recommended=(), **dict.fromkeys(absent))
    first = html_report(findings)
    assert first == html_report(findings)
    assert first.count("<figure>") == 2 and "(none)" in first


def test_a_real_studys_notes_speak_of_the_headings_that_are_shown():
    study = sf.fuzz(LinearRegression(), *sf.datasets.load_hald(), scoring="r2", progress=False)
    tables = text_tables(study.findings(), 10)
    assert "Δ is" in tables["importance"].note and "Φ is" in tables["interactions"].note
    assert "higher is better" in tables["front"].note
    assert not any("low and high" in table.note for table in tables.values())
