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
from structural_fuzzing.report.html import html_brief, html_report, write_report
from structural_fuzzing.report.tables import text_tables

FINDINGS = example_findings(AWKWARD)


@pytest.fixture(scope="module")
def report():
    return html_report(FINDINGS)


def cells(findings, key, most_rows=100):
    return {c.heading: c.cells for c in text_tables(findings, most_rows)[key].columns}


def number(text):
    return float(
        text.replace("×10", "e").translate(str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ","))
    )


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
    assert not {"95% interval", "p", "Verdict"} & set(cells(findings, "importance"))
    assert "failures" not in text_tables(findings, 10)


def test_a_table_that_is_cut_says_so_and_keeps_the_pairs_that_were_found():
    pairs = FINDINGS.interactions.assign(relation="undecided")
    weakest = pairs["phi"].abs().idxmin()
    pairs.loc[weakest, "relation"] = "complements"
    table = text_tables(replace(FINDINGS, interactions=pairs), 2)["interactions"]
    assert table.note.startswith("The first 2 of 21 rows are shown.") and len(table.rows) == 2
    assert table.rows[0][0] == ", ".join(pairs["dims"][weakest])


def test_the_report_runs_from_findings_to_settings(report):
    parts = ["relapse", "Ridge(alpha=1)", "The best subset has an AUC", "<figure>", "NumPy"]
    places = [report.index(part) for part in parts]
    assert places == sorted(places)


def test_the_report_refers_to_nothing_outside_itself(report):
    targets = re.findall(r'(?:src|href)="(data:|#)?', report)
    assert len(targets) > 5 and all(targets)


def test_names_stay_text_in_tables_and_figures(report):
    for html in report, html_brief(FINDINGS):
        assert "<c>" not in html and "<x>" not in html
        assert set(AWKWARD) <= {unescape(cell) for cell in re.findall(r">([^<]*)</td>", html)}
    importance = b64decode(re.findall(r'svg\+xml;base64,([^"]+)', report)[0])
    assert set(AWKWARD) <= set(ElementTree.fromstring(importance).itertext())


def test_the_least_of_findings_give_the_same_report_every_time():
    absent = ["equivalents", "equivalents_cloud", "importance", "interactions", "composition"]
    findings = replace(example_findings(["a"]), recommended=(), **dict.fromkeys(absent))
    first = html_report(findings)
    assert first == html_report(findings)
    assert first.count("<figure>") == 2 and "(none)" in first


def test_a_real_report_names_what_was_studied_before_what_was_found(tmp_path):
    X, y = sf.datasets.load_hald()
    study = sf.fuzz(LinearRegression(), X, y.rename("heat"), scoring="r2", progress=False)
    page = study.to_html(tmp_path / "report.html").read_text(encoding="utf-8")
    opening = page[: page.index('id="findings"')]
    assert "<title>What matters for heat?</title>" in opening
    assert "13 rows" in opening and "LinearRegression" in opening and "higher is better" in opening


def test_each_term_is_defined_before_it_is_used(report):
    body = report[report.index("<main>") :]
    for term in (
        "dimension",
        "subset",
        "margin",
        "interval",
        "harmful",
        "replaceable",
        "substitutes",
    ):
        assert re.search(rf"\b{term}\b", body).start() == body.index(f"<dt>{term}</dt>") + len(
            "<dt>"
        )
    for symbol in "ΔΦ":
        assert body.index(symbol) == body.index(f"{symbol} is the fall in AUC")


def test_a_list_of_equivalents_says_that_it_is_cut_and_holds_the_recommendation():
    findings = example_findings([f"x{i}" for i in range(10)])
    assert findings.recommended not in list(findings.equivalents["dims"])
    table = text_tables(findings, 200)["equivalents"]
    assert table.note.startswith(f"The first 15 of {findings.n_equivalents} are shown.")
    assert table.rows[-1][0] == ", ".join(findings.recommended)
    assert [row[-1] for row in table.rows] == [""] * 15 + ["recommended"]


def test_a_long_subset_can_be_read_back_from_how_it_differs():
    names = [f"measurement {i}" for i in range(30)]
    findings = example_findings(names)
    findings = replace(
        findings,
        best=findings.best.assign(dims=[tuple(names[i : 30 - i // 2]) for i in range(15)]),
        recommended=tuple(names[12:24]),
        recommended_row=None,
    )
    ways = set()
    for text, dims in zip(cells(findings, "best")["Subset"], findings.best["dims"], strict=True):
        way = re.match(r"All|As recommended|", text)[0]
        start = {"All": names, "As recommended": findings.recommended, "": []}[way]
        changed = re.findall(r"measurement \d+", text)
        assert set(start) ^ set(changed) == set(dims)
        ways.add(way)
    assert len(ways) == 3


def test_a_report_that_cannot_be_finished_leaves_the_earlier_one(tmp_path):
    resource = pytest.importorskip("resource")
    path = tmp_path / "report.html"
    path.write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def findings_and_then_a_full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        return example_findings(["a"])

    try:
        with pytest.raises(OSError, match="too large"):
            write_report(findings_and_then_a_full_disk, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_a_report_is_written_through_a_link_and_keeps_the_files_permissions(tmp_path):
    path, link = tmp_path / "report.html", tmp_path / "latest.html"
    path.touch(mode=0o600)
    link.symlink_to(path)
    write_report(lambda: example_findings(["a"]), link, title="Costs & <benefits>")
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert "<h1>Costs &amp; &lt;benefits&gt;</h1>" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "message"), [("no/a.html", "no folder"), (".", "not a file")])
def test_a_bad_path_is_refused_before_any_analysis(name, message, tmp_path):
    with pytest.raises(OSError, match=message):
        write_report(lambda: pytest.fail("The findings were asked for."), tmp_path / name)
