from dataclasses import replace
from itertools import combinations, pairwise

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from example_findings import AWKWARD, example_findings, in_units

import structural_fuzzing as sf
from structural_fuzzing.report.plots.overview import plot_added_value, plot_overview, plot_shapley
from structural_fuzzing.report.plots.style import labels_for
from structural_fuzzing.source import LossName

matplotlib.use("agg")

FINDINGS = example_findings()
LONG = [f"Number of times at bat in season {i} of the player's whole career" for i in range(30)]
PLOTS = {
    "front": sf.plot_pareto,
    "importance": sf.plot_importance,
    "interactions": sf.plot_interactions,
    "composition": sf.plot_composition,
    "best": sf.plot_membership,
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def rows_of(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def points(ax, label):
    [line] = [line for line in ax.lines if line.get_label().startswith(label)]
    return line.get_xydata()


@pytest.mark.parametrize("key", PLOTS)
def test_a_plot_uses_the_given_axes_and_changes_nothing_else(key):
    table = getattr(FINDINGS, key)
    before, settings, ax = table.copy(), dict(plt.rcParams), plt.figure().add_subplot()
    assert PLOTS[key](table, ax=ax) is ax
    assert ax.get_title() and ax.get_xlabel() and len(plt.get_fignums()) == 1
    assert dict(plt.rcParams) == settings and table.equals(before)


@pytest.mark.parametrize("key", PLOTS)
def test_the_wrong_table_is_refused_by_the_name_of_a_column(key):
    with pytest.raises(ValueError, match=r"lacks \['\w+'"):
        PLOTS[key](pd.DataFrame({"other": [1]}))


@pytest.mark.parametrize("x", ["n_dims", "cost"])
def test_the_front_and_the_recommendation_are_where_the_table_puts_them(x):
    front = example_findings(null=0.25, costs=x == "cost").front
    ax = sf.plot_pareto(front, recommended=("height", "age"))
    expected = np.column_stack([front[x], 1 - front["loss"]])
    np.testing.assert_allclose(points(ax, "Pareto"), expected)
    np.testing.assert_allclose(points(ax, "Recommended"), expected[2:3])
    assert ax.get_ylabel() == "AUC (higher is better)"


def test_the_front_shows_its_intervals_and_its_margin_from_the_best_score():
    front = example_findings(null=0.25).front
    ax = sf.plot_pareto(front)
    best = 1 - front["loss"].min()
    ends = np.array(ax.collections[0].get_segments())[:, :, 1]
    np.testing.assert_allclose(ends, best - front[["low", "high"]])
    np.testing.assert_allclose(points(ax, "Margin")[:, 1], best - 0.005)


def test_a_subset_is_drawn_once_though_several_tables_hold_it():
    subsets = pd.DataFrame({"n_dims": [1, 1, 2, 2], "loss": [3.0, 4.0, 1.0, 1.5]})
    ax = sf.plot_pareto(subsets[::2], subsets=subsets, equivalents=subsets[2:])
    assert points(ax, "Other").tolist() == [[1, 4]] and points(ax, "Can't").tolist() == [[2, 1.5]]


def test_a_huge_null_loss_is_named_but_does_not_flatten_the_front():
    ax = sf.plot_pareto(example_findings(null=5000).front)
    assert ax.get_ylim()[0] > 0.5 and ax.texts[0].get_text() == "−4,999 (off scale)"


def test_a_million_subsets_are_thinned_but_keep_their_range():
    rng = np.random.default_rng(0)
    many = pd.DataFrame({"n_dims": rng.integers(1, 4, 10**6), "loss": rng.uniform(0.2, 0.3, 10**6)})
    drawn = points(sf.plot_pareto(FINDINGS.front, subsets=many), "Other")
    assert len(drawn) <= 20_000 and np.ptp(drawn[:, 1]) > 0.099


def test_each_dimension_has_its_own_interval_and_verdict():
    ax = sf.plot_importance(FINDINGS.importance[::-1])
    assert rows_of(ax) == ["age", "height", "weight"]
    assert [text.get_text() for text in ax.texts] == [
        "needed, p < 0.001",
        "replaceable",
        "undecided, p = 0.040",
    ]
    bars = [line.get_xdata() for line in ax.lines[1:7:2]]
    np.testing.assert_allclose(bars, FINDINGS.importance[["low", "high"]])
    [margin] = ax.patches
    assert (margin.get_x(), margin.get_width()) == (-0.005, 0.01)


def test_with_no_evidence_there_are_sizes_and_no_verdicts():
    importance = example_findings(intervals=False).importance
    importance.loc["height", "delta"] = np.nan
    ax = sf.plot_importance(importance)
    assert [text.get_text() for text in ax.texts] == ["", "not measured", ""]
    sizes = [bars[0].get_width() for bars in ax.containers]
    np.testing.assert_allclose(sizes, importance["delta"].dropna())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["Within the margin"]


def test_a_replaceable_dimension_that_earns_most_is_listed_first():
    importance = pd.DataFrame({"delta": np.arange(40.0), "shapley": [61.0] + [1.0] * 39})
    assert rows_of(sf.plot_importance(importance))[0] == "0"
    ax = plot_shapley(importance)
    assert rows_of(ax)[0] == "0" and [text.get_text() for text in ax.texts[:2]] == ["61%", "1%"]


@pytest.mark.parametrize(("loss", "sign"), [(LossName("AUC", 1), -1), (LossName("error"), 1)])
def test_added_value_puts_the_interval_of_the_difference_around_the_second_score(loss, sign):
    importance = pd.DataFrame({"delta": 0.05, "low": 0.02, "high": 0.09}, index=["marker"])
    subsets = pd.DataFrame({"dims": [("marker",), ()], "loss": [0.2, 0.25]})
    importance.attrs = subsets.attrs = {"loss": loss}
    ax = plot_added_value(importance, subsets)
    without, interval, with_it = (line.get_xdata() for line in ax.lines[1:4])
    assert rows_of(ax) == ["Without marker", "With marker"]
    np.testing.assert_allclose([*without, *with_it], [loss.score(0.25), loss.score(0.2)])
    np.testing.assert_allclose(interval - without, [-0.02 * sign, -0.09 * sign])
    with pytest.raises(ValueError, match="one dimension"):
        plot_added_value(FINDINGS.importance, FINDINGS.best)


def test_the_heat_map_is_centred_and_marks_each_relation():
    relation = ["substitutes", "undecided", "complements"]
    pairs = {"dims": list(combinations("abc", 2)), "phi": [2, 0.5, -1], "relation": relation}
    ax = sf.plot_interactions(pd.DataFrame(pairs))
    mesh, crosses = ax.collections
    assert mesh.get_clim() == (-2, 2)
    assert mesh.get_array().filled(0).tolist() == [[0, 2, 0.5], [2, 0, -1], [0.5, -1, 0]]
    marks = crosses.get_offsets().round()
    assert sorted(marks.tolist()) == [[0, 2], [2, 0]]
    frames = {(round(box.get_x() + 0.5), round(box.get_y() + 0.5)) for box in ax.patches}
    assert frames == {(0, 1), (1, 0), (1, 2), (2, 1)}
    # The colour bar's label runs upward, from the negative end.
    assert ax.figure.axes[1].get_ylabel().startswith("← complements")


def test_the_membership_matrix_has_a_dot_for_each_member():
    ax = sf.plot_membership(FINDINGS.best[::-1])
    dots = {(int(rank), rows_of(ax)[int(row)]) for rank, row in ax.lines[1].get_xydata()}
    ranked = enumerate(FINDINGS.best["dims"], start=1)
    assert dots == {(rank, name) for rank, dims in ranked for name in dims}


def test_shortened_names_stay_distinct():
    assert len(set(labels_for(LONG))) == len(LONG)
    assert max(map(len, labels_for(LONG))) < 40


def test_a_figure_says_when_it_leaves_dimensions_out():
    importance = pd.DataFrame({"delta": np.arange(100.0)})
    ax = sf.plot_importance(importance)
    assert rows_of(ax)[0] == "99" and "30 largest of 100" in ax.get_title()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("names", "unit"),
    [(LONG[:1], 1), (LONG[:3], 1e-7), (AWKWARD, 1e6), (LONG, 8e10)],
    ids=["1", "3", "awkward", "30"],
)
def test_in_the_overview_nothing_collides_or_leaves_the_page(names, unit):
    figure = plot_overview(in_units(example_findings(names), unit, LossName("mean squared error")))
    figure.draw_without_rendering()
    panels = [ax for ax in figure.axes if ax.get_title()]
    assert len(panels) == (1 if len(names) == 1 else 4)
    for ax in panels:
        for axis in ax.xaxis, ax.yaxis:
            boxes = [
                label.get_window_extent() for label in axis.get_ticklabels() if label.get_text()
            ]
            assert len(boxes) > 1 and not any(a.overlaps(b) for a, b in pairwise(boxes))
            assert axis.get_offset_text().get_text() == ""
        whole = ax.get_tightbbox()
        assert figure.bbox.padded(1).contains(*whole.min) and figure.bbox.padded(1).contains(
            *whole.max
        )
        assert ax.bbox.width > 2 * figure.dpi
        if legend := ax.get_legend():
            assert legend.get_window_extent().y1 < ax.xaxis.label.get_window_extent().y0


def test_the_overview_leaves_out_what_a_study_could_not_compute():
    # As from a table of runs that has neither the empty subset nor any pair removed.
    findings = replace(
        FINDINGS,
        front=FINDINGS.front[2:],
        importance=FINDINGS.importance.assign(shapley=np.nan),
        interactions=FINDINGS.interactions.assign(phi=np.nan),
        composition=None,
    )
    titles = [ax.get_title()[:14] for ax in plot_overview(findings).axes]
    assert titles == ["(a) The best s", "(b) The effect", "(c) Dimensions"]
