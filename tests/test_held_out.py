"""`held_out_study` against R, and against least squares on the rows of every split."""

import json
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import structural_fuzzing as sf
from structural_fuzzing.held_out import factorial

ANSWERS = json.loads((Path(__file__).parent / "data" / "answers.json").read_text())
FACTORS = ["poison", "treat"]
CORNERS = [(1, 3), (2, 3), (3, 1), (3, 2)]


@pytest.fixture
def poisons():
    return sf.datasets.load_poisons()


def grid(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


def capped_grid():
    return grid(s=[1, 2, 3], p=[1, 2, 3]).assign(y=lambda f: np.minimum(f.s * f.p, 5.0))


def scores(study, over="rows"):
    return study.table(over).set_index(["model", "split"])


def held_out_predictions(study, model):
    rows = study.predictions()
    return rows[(rows["model"] == model) & (rows["split"] == "held_out")]


@pytest.mark.parametrize("scale", ["raw", "reciprocal"])
def test_poisons_equal_r(poisons, scale):
    answer = ANSWERS["poisons_leave_one_cell_out_additive"][scale]
    poisons["time"] **= 1 if scale == "raw" else -1
    study = sf.held_out_study(poisons, FACTORS, "time")
    found = {
        "rmse_rows": scores(study)["rmse"]["additive", "held_out"],
        "rmse_cell_means": scores(study, "cells")["rmse"]["additive", "held_out"],
        "q2_vs_training_mean": study.verdicts()["q2"][0],
    }
    assert found == pytest.approx(answer, rel=1e-12)
    assert list(study.table()) == ["model", "split", "mae", "rmse"]
    assert scores(study).loc["interaction", "held_out"].isna().all()
    assert "interaction model is not identifiable" in study.summary()


def row_design(factors, order):
    blocks = [
        pd.get_dummies(column, drop_first=True).to_numpy(float).T
        if column.dtype.kind == "O"
        else [column.to_numpy(float)]
        for _, column in factors.items()
    ]
    terms = (term for size in range(1, order + 1) for term in combinations(blocks, size))
    columns = [np.prod(parts, axis=0) for term in terms for parts in product(*term)]
    return np.column_stack([np.ones(len(factors)), *columns])


def random_experiment(rng):
    """A table with replicates and missing cells, and a split that keeps every level."""
    while True:
        levels = {
            name: list("uvwx"[: rng.integers(2, 5)]) if rng.random() < 0.5 else [0.5, 1.0, 4.0]
            for name in "abcd"[: rng.integers(2, 5)]
        }
        cells = grid(**levels).sample(frac=rng.uniform(0.5, 1), random_state=rng).head(30)
        hidden = rng.integers(0, 4)
        kept = cells.iloc[hidden:]
        counts = [kept[name].value_counts().reindex(levels[name]) for name in levels]
        if all((count >= (1 if hidden else 2)).all() for count in counts):
            rows = cells.loc[cells.index.repeat(rng.integers(1, 5, len(cells)))]
            return rows.sample(frac=1, random_state=rng), cells.iloc[:hidden] if hidden else None


@pytest.mark.parametrize("seed", range(48))
def test_families_equal_least_squares_on_the_rows(seed):
    rng = np.random.default_rng(seed)
    factors, held_out = random_experiment(rng)
    y, order, rank = rng.normal(size=len(factors)), 2 + seed % 2, np.linalg.matrix_rank
    day = rng.integers(0, 3, len(y)) * (seed % 3 == 0 and len(y) > 20)  # incomplete blocks
    frame, blocks = factors.assign(y=y, day=day), "day" if day.any() else None
    study = sf.held_out_study(frame, list(factors), "y", held_out, order=order, blocks=blocks)
    cell = factors.index.to_numpy()
    hidden = [[one] for one in set(cell)] if held_out is None else [held_out.index]
    tests = [np.isin(cell, cells) for cells in hidden]
    seen = np.ones(len(y), bool) if held_out is None else ~tests[0]
    for model, size in {"additive": 1, "interaction": order}.items():
        X = np.hstack([row_design(factors, size), pd.get_dummies(day, drop_first=True)])
        ranks = [rank(X[~test]) for test in tests]
        errors = {
            "seen": X[seen] @ np.linalg.lstsq(X[seen], y[seen])[0] - y[seen],
            "held_out": np.concatenate(
                [X[test] @ np.linalg.lstsq(X[~test], y[~test])[0] - y[test] for test in tests]
            ),
        }
        if min(ranks) < rank(X):
            errors["held_out"] *= np.nan
        for split, error in errors.items():
            expected = [abs(error).mean(), np.sqrt((error**2).mean())]
            np.testing.assert_allclose(scores(study).loc[model, split], expected, 1e-7, 1e-10)
        by_cell = pd.Series(errors["held_out"]).groupby(np.concatenate([cell[t] for t in tests]))
        found = scores(study, "cells")["mae"][model, "held_out"]
        np.testing.assert_allclose(found, by_cell.mean().abs().mean(), 1e-7, 1e-10)
        condition = np.linalg.cond(X[seen]) if min(ranks) == X.shape[1] else np.inf
        design = study.designs().set_index("model").loc[model]
        assert list(design[:3]) == pytest.approx([X.shape[1], min(ranks), condition])
        assert design["identifiable"] == (min(ranks) == rank(X))


@pytest.mark.parametrize("held_out", [None, [(2, "b"), (3, "a")]])
@pytest.mark.parametrize("blocks", [None, "day"])
def test_a_held_out_cells_targets_change_none_of_its_predictions(held_out, blocks):
    frame = pd.concat([grid(dose=[1, 2, 3, 5], drug="abc")] * 2, ignore_index=True)
    frame["y"] = np.random.default_rng(0).normal(size=len(frame))
    frame["day"] = frame.index % 5
    changed = frame.assign(y=frame["y"].mask((frame["dose"] == 2) & (frame["drug"] == "b"), 1e15))
    models = [RandomForestRegressor(3), make_pipeline(StandardScaler(), Ridge())]
    before, after = (
        sf.held_out_study(
            data, ["dose", "drug"], "y", held_out, models, blocks=blocks
        ).predictions()
        for data in (frame, changed)
    )
    if held_out is None:
        own = before.index.isin([(2, "b")]) & (before["split"] == "held_out")
        before, after = before[own], after[own]
    assert before["model"].nunique() == 4
    assert list(before["predicted"]) == list(after["predicted"])


@pytest.mark.parametrize(
    "recode",
    [
        lambda x: x + 1e15,
        lambda x: x * 1e-100,
        lambda x: x * 1e100,
        lambda x: x * 0.1 + 1e9,
        lambda x: x + 2**62,
        lambda x: x.astype("uint8"),
        lambda x: x.astype("Int64"),
        lambda x: (x * 0.1 + 10).astype("float32"),
    ],
)
def test_origin_and_unit_change_neither_errors_nor_rank(recode):
    plain = capped_grid()
    moved = plain.assign(s=recode(plain["s"]), p=recode(plain["p"]))
    cross = (plain["s"] > 1) & (plain["p"] > 1)
    for hidden in [None, plain.set_index(["s", "p"]).index.isin(CORNERS), cross]:
        expected, found = (
            sf.held_out_study(f, ["s", "p"], "y", None if hidden is None else f[["s", "p"]][hidden])
            for f in (plain, moved)
        )
        pd.testing.assert_frame_equal(found.table(), expected.table(), atol=1e-4)
        assert list(found.designs()["rank"]) == list(expected.designs()["rank"])


def test_rounding_in_the_levels_does_not_pass_for_information():
    frame = grid(s=[1, 2, 3], p=[1, 2, 3]).assign(y=np.arange(9.0) ** 2)
    diagonal = frame["s"] == frame["p"]
    frame = frame.assign(s=frame["s"] * 0.1 + 1e9, p=frame["p"] * 0.3 + 7e8)
    study = sf.held_out_study(frame, ["s", "p"], "y", frame[~diagonal])
    assert set(study.verdicts()["verdict"]) == {"not identifiable"}


def test_a_far_level_is_still_predicted():
    frame = grid(dose=[0, 1, 2, 10**7], drug="ab")
    frame["y"] = frame["dose"] * np.where(frame["drug"] == "a", 1.0, 2.0)
    cells = held_out_predictions(sf.held_out_study(frame, ["dose", "drug"], "y"), "interaction")
    np.testing.assert_allclose(cells["predicted"], cells["observed"], rtol=1e-6, atol=1e-6)


def test_confounded_or_constant_factors_leave_predictions_determined(poisons):
    more = poisons.assign(batch=poisons["treat"].str.lower(), year=1964)
    found = sf.held_out_study(more, [*FACTORS, "batch", "year"], "time", models="additive")
    expected = sf.held_out_study(poisons, FACTORS, "time", models="additive")
    pd.testing.assert_frame_equal(found.table(), expected.table())
    assert found.designs().iloc[0].tolist() == ["additive", 9, 6, np.inf, True]


def test_regressors_equal_cross_val_predict(poisons):
    encoded = make_pipeline(make_column_transformer((OneHotEncoder(), FACTORS)), Ridge(2))
    models = {"encoded": encoded, "bare": Ridge(2), "plain": LinearRegression()}
    table = scores(sf.held_out_study(poisons, FACTORS, "time", models=models))
    cv = sf.HeldOutCombinations(FACTORS)
    errors = cross_val_predict(encoded, poisons[FACTORS], poisons["time"], cv=cv) - poisons["time"]
    assert table["mae"]["encoded", "held_out"] == pytest.approx(errors.abs().mean(), rel=1e-4)
    np.testing.assert_allclose(table.loc["bare"], table.loc["encoded"], rtol=1e-4)
    np.testing.assert_allclose(table.loc["plain"], table.loc["additive"])
    assert not hasattr(models["bare"], "coef_")


@pytest.mark.parametrize(
    "last",
    [
        LinearRegression(),
        LinearRegression(fit_intercept=False),
        Ridge(0, solver="svd"),
        TransformedTargetRegressor(func=np.log, inverse_func=np.exp),
    ],
)
def test_a_users_least_norm_solution_gets_no_score(poisons, last):
    models = {"products": make_pipeline(PolynomialFeatures(2), last), "sums": last}
    study = sf.held_out_study(poisons, FACTORS, "time", [(1, "A")], models)
    assert list(study.verdicts()["verdict"][2:]) == ["not identifiable", "identifiable"]
    assert held_out_predictions(study, "products")["predicted"].isna().all()


def test_an_unseeded_regressor_gives_the_same_result_twice(poisons):
    forest = RandomForestRegressor(3)
    first, second = (sf.held_out_study(poisons, FACTORS, "time", [(1, "A")], forest) for _ in "12")
    assert first.table().equals(second.table()) and forest.random_state is None


def test_a_constant_target_has_no_share_to_explain(poisons):
    study = sf.held_out_study(poisons.assign(time=0.1), FACTORS, "time")
    assert study.verdicts()["q2"].isna().all() and "saves" not in study.summary()
    assert study.verdicts()["high"][0] == 0


def test_tolerance_is_judged_on_held_out_cells():
    study = sf.held_out_study(capped_grid(), ["s", "p"], "y", CORNERS, tolerance=0.5)
    assert list(study.verdicts()["verdict"]) == ["within tolerance", "beyond tolerance"]
    assert "beyond tolerance (0.5)" in study.summary()
    assert study.verdicts()["low"].isna().all() and "take the values as exact" in study.summary()


@pytest.mark.parametrize(
    "untidy",
    [
        lambda f: f.sample(frac=1, random_state=0).iloc[:, ::-1],
        lambda f: f.set_axis(["same"] * len(f)),
        lambda f: f.astype({"poison": str, "treat": "string", "time": "Float64"}),
        lambda f: f.astype(object),
        lambda f: pl.from_pandas(f.astype({"poison": str})),
        lambda f: pa.Table.from_pandas(f),
        lambda f: f.assign(treat=f["treat"].cat.add_categories("unused"), notes=np.nan),
        lambda f: f.assign(poison=f["poison"].astype(int).map({1: 1, 2: "two", 3: 3.5})),
        lambda f: f.assign(poison=pd.to_datetime(f["poison"].astype(int) ** 2, unit="D")),
        lambda f: f.assign(poison=pd.cut(f["poison"].astype(int), 3)),
    ],
)
def test_untidy_data_gives_the_same_table(poisons, untidy):
    expected, found = (sf.held_out_study(f, FACTORS, "time") for f in (poisons, untidy(poisons)))
    pd.testing.assert_frame_equal(found.table(), expected.table())
    assert len(found.predictions()) == 48 and "not identifiable" in found.summary()


def test_names_stay_text_and_may_match_our_own(poisons):
    name = "a_b & <c> $5"
    frame = poisons.set_axis([name, "model", "split"], axis=1)
    study = sf.held_out_study(frame, ["model", "split"], name, models={name: Ridge()})
    page = study._repr_html_()
    assert "<c>" not in page and "a_b &amp; &lt;c&gt; $5" in page and name in study.summary()
    assert study.predictions().index.names == ["model", "split"]
    assert r"a\_b \& \textless{}c\textgreater{} \$5" in study.to_latex()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"held_out": [(1, "A"), (2, "A"), (3, "A")]}, "whole level treat='A'"),
        ({"held_out": [(1, "Z")]}, "'treat' has no level 'Z'"),
        ({"held_out": (1, "A")}, "must list combinations"),
        ({"held_out": []}, "is empty"),
        ({"factors": ["poison", "tret"]}, "Unknown column 'tret'.*'treat'"),
        ({"factors": "poison"}, "at least two factors"),
        ({"factors": ["poison", "poison"]}, "named twice"),
        ({"factors": ["poison", "time"]}, "also among the factors"),
        ({"factors": ["poison", "time"], "target": "treat"}, "'treat' must hold numbers"),
        ({"models": ["cubic"]}, "'cubic' must be"),
        ({"models": {"logit": LogisticRegression()}}, "'logit' must be"),
        ({"models": [Ridge(1), Ridge(2)]}, "Two models are called 'Ridge'"),
        ({"tolerance": np.nan}, "tolerance"),
        ({"order": 1}, "order"),
        ({"blocks": "treat"}, "blocks is 'treat', which is also among the factors"),
        ({"blocks": "day"}, "Unknown column 'day' in blocks"),
    ],
)
def test_bad_arguments_are_named(poisons, change, message):
    with pytest.raises(ValueError, match=message):
        sf.held_out_study(poisons, **{"factors": FACTORS, "target": "time", **change})


@pytest.mark.parametrize(
    ("spoil", "held_out", "message"),
    [
        (lambda f: f.assign(y=f["y"].mask(f.index == 0)), None, "'y' is missing .* 1 of 9"),
        (lambda f: f.assign(p=f["p"].mask(f.index == 0)), None, "'p' is missing in 1 of 9"),
        (lambda f: f.assign(p=f["p"].replace(3, np.inf)), None, "'p' has an infinite level"),
        (lambda f: f.iloc[:7], None, "whole level s=3"),
        (lambda f: f.iloc[:8], [(3, 3)], r"No row has .* \(3, 3\)"),
        (lambda f: f.iloc[:0], None, "no rows"),
    ],
)
def test_bad_data_is_named(spoil, held_out, message):
    with pytest.raises(ValueError, match=message):
        sf.held_out_study(spoil(capped_grid()), ["s", "p"], "y", held_out)


def test_thousands_of_cells_take_a_few_factorisations(monkeypatch):
    shapes, qr = [], np.linalg.qr
    monkeypatch.setattr(np.linalg, "qr", lambda a, mode: shapes.append(a.shape) or qr(a, mode))
    frame = grid(a=range(200), b=range(30)).assign(y=lambda f: np.sin(f.a) + np.cos(f.b))
    study = sf.held_out_study(frame.astype({"a": str, "b": str}), ["a", "b"], "y")
    assert scores(study)["mae"]["additive", "held_out"] < 1e-12
    assert len(shapes) <= 6 and max(columns for _, columns in shapes) < 30


def test_more_combinations_than_an_integer_can_number():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((200, 70)) < 0.5)
    frame["y"] = frame.to_numpy() @ rng.normal(size=70)
    study = sf.held_out_study(frame, range(70), "y", models="additive")
    assert scores(study)["mae"]["additive", "held_out"] < 1e-10


def test_an_oversized_design_is_refused_with_a_way_out(monkeypatch):
    monkeypatch.setattr(factorial, "MAX_ENTRIES", 1000)
    frame = grid(a="abcd", b="abcd", c="abcd").assign(y=np.arange(64.0))
    with pytest.raises(ValueError, match=r"64 cells by 21 columns.*additive"):
        sf.held_out_study(frame, list("abc"), "y")
    assert len(sf.held_out_study(frame, list("abc"), "y", models=["additive"]).table()) == 2
