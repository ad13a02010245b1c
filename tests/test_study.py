"""A study's tables against brute force and planted truth, and its answers to bad input."""

import pickle
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import structural_fuzzing as sf


def regression(coefficients, rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, len(coefficients))))
    X.columns = [f"c{i}" for i in X.columns]
    return X, X @ np.array(coefficients) + rng.normal(size=rows)


def fuzz(*args, **options):
    return sf.fuzz(*args, progress=False, **options)


class Picky(RegressorMixin, BaseEstimator):
    """Least squares that fails on one number of columns."""

    def __init__(self, width=2):
        self.width = width

    def fit(self, X, y):
        if X.shape[1] == self.width:
            raise RuntimeError("not this many")
        self.model_ = LinearRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.fixture(scope="module")
def small():
    X, y = regression([2, 1, 0.5, 0], rows=100)
    by_hand = {}
    for size in range(5):
        for dims in combinations(X, size):
            model, columns = (Ridge(), X[list(dims)]) if dims else (LinearRegression(), 0 * X)
            scores = cross_val_score(model, columns, y, scoring="neg_mean_squared_error")
            by_hand[dims] = -scores.mean()
    return fuzz(Ridge(), X, y, cv=KFold(5), costs={"c3": 1, "c0": 9, "c1": 2, "c2": 1}), by_hand


def test_subsets_and_best_by_size_equal_brute_force(small):
    study, by_hand = small
    ranked = sorted(by_hand, key=by_hand.get)
    assert list(study.subsets()["dims"]) == ranked
    assert np.allclose(study.subsets()["loss"], [by_hand[dims] for dims in ranked])
    assert list(study.subsets(top=3)["dims"]) == ranked[:3]
    best = [next(dims for dims in ranked if len(dims) == size) for size in range(5)]
    assert list(study.best_by_size()["dims"]) == best
    assert study.loss(["c2", "c0"]) == pytest.approx(by_hand["c0", "c2"])
    assert study.loss("c1") == pytest.approx(by_hand["c1",])


def test_the_front_trades_loss_against_cost(small):
    study, by_hand = small
    cost = {dims: sum({"c0": 9, "c1": 2}.get(name, 1) for name in dims) for dims in by_hand}
    undominated = [
        dims
        for dims in sorted(by_hand, key=cost.get)
        if not any(cost[o] <= cost[dims] and by_hand[o] < by_hand[dims] for o in by_hand)
    ]
    assert list(study.pareto()["dims"]) == undominated
    assert list(study.pareto()["cost"]) == [cost[dims] for dims in undominated]


def test_importance_and_interactions_equal_their_definitions(small):
    study, by_hand = small

    def without(*gone):
        return by_hand[tuple(name for name in study.names if name not in gone)]

    for name, row in study.importance().iterrows():
        firsts = [order[: order.index(name)] for order in permutations(study.names)]
        gains = [by_hand[tuple(sorted(s))] - by_hand[tuple(sorted((*s, name)))] for s in firsts]
        assert row["delta"] == pytest.approx(without(name) - without())
        assert row["alone"] == pytest.approx(by_hand[()] - by_hand[name,])
        assert row["shapley"] == pytest.approx(np.mean(gains))
        assert row["low"] < row["delta"] < row["high"]
    for (a, b), phi in study.interactions()[["dims", "phi"]].to_numpy():
        assert phi == pytest.approx(without(a, b) - without(a) - without(b) + without())


def test_every_table_names_its_loss_and_its_intervals(small):
    study = small[0]
    tables = [study.importance(), study.interactions(), study.equivalents(), study.compare(0, 1)]
    for table in tables:
        for text in (repr(table), table._repr_html_()):
            assert all(
                word in " ".join(text.split()) for word in ("squared error", "95%", "between rows")
            )


def test_editing_a_table_does_not_change_the_study(small):
    study = small[0]
    table = study.importance()
    table["verdict"] = "mine"
    assert "mine" not in set(study.importance()["verdict"])


def test_a_study_survives_pickling(small):
    assert pickle.loads(pickle.dumps(small[0])).summary() == small[0].summary()


@pytest.mark.parametrize("seed", range(8))
def test_the_recommendation_is_the_cheapest_within_the_margin(seed):
    rng = np.random.default_rng(seed)
    X, y = regression(rng.exponential(0.4, 6), rows=int(rng.integers(30, 300)), seed=seed)
    costs = dict(zip(X, rng.integers(0, 5, 6) / 10, strict=True)) if seed % 2 else None
    study = fuzz(Ridge(), X, y, costs=costs)
    table = study.equivalents()
    assert table["dims"][0] == study.subsets(1)["dims"][0] and table["loss"].is_monotonic_increasing
    importance, every = study.importance(), study.subsets()
    needed = set(importance.index[importance["verdict"] == "needed"])
    best, null = every["loss"][0], study.loss([])
    close = every[every["loss"] <= best + min(0.02 * best, 0.1 * (null - best))]
    close = close[[needed <= set(dims) for dims in close["dims"]]]
    cheapest = close.sort_values(["cost" if costs else "n_dims", "loss"])["dims"].iloc[0]
    assert study.recommended() == cheapest and cheapest in list(table["dims"])
    assert list(study.equivalents(2)["dims"]) == list(table["dims"][:2])
    for name, share in study.inclusion().items():
        assert share == pytest.approx(np.mean([name in dims for dims in table["dims"]]))


def test_inclusion_from_a_sample_is_close_to_the_full_count():
    study = fuzz(Ridge(), *regression([1, 0.3, 0.3, 0.25] + [0] * 12, rows=120), cv=5)
    dims = study.equivalents()["dims"]
    assert len(dims) > 4096 and study.findings().n_equivalents == pytest.approx(len(dims), rel=0.1)
    shares = [np.mean([name in subset for subset in dims]) for name in study.names]
    assert np.allclose(study.inclusion(), shares, atol=0.06)


def test_later_calls_do_not_change_the_rankings():
    study = fuzz(Ridge(), *regression([1, 1, 1, 1]), max_dims=2)
    before = study.subsets()
    assert study.loss(study.names) < before["loss"][0]
    assert set(study.importance()["verdict"]) == {"needed"}
    assert "up to 2 of 4" in study.summary()
    pd.testing.assert_frame_equal(study.subsets(), before)


def test_a_budget_is_kept_and_confessed():
    study = fuzz(KNeighborsRegressor(), *regression([2, 2, 0, 0, 0, 0], rows=80), budget=20)
    assert len(study.subsets()) == len(study.landscape.outcomes) == 20
    assert not study.exhaustive and "not exhaustive" in study.summary()


def test_seventy_dimensions():
    study = fuzz(Ridge(), *regression([0] * 68 + [1, 1], rows=400), max_dims=2)
    assert study.recommended() == ("c68", "c69")
    assert list(study.importance().query("verdict == 'needed'").index) == ["c68", "c69"]
    assert "2,415 pairs of dimensions were not examined" in study.summary()


def test_one_dimension():
    study = fuzz(Ridge(), *regression([1]))
    assert study.recommended() == ("c0",) and study.interactions().empty
    assert study.summary().startswith("c0 adds to the null model")


def test_failed_subsets_are_counted_and_never_ranked():
    study = fuzz(Picky(width=2), *regression([1, 1, 0]))
    assert len(study.failures()) == 3 and 2 not in set(study.subsets()["n_dims"])
    assert "failed on 3 subsets" in study.summary() and "not this many" in study.summary()
    for analysis in (study.importance, study.interactions, lambda: study.loss(["c0", "c1"])):
        with pytest.raises(ValueError, match=r"needs the subset.*not this many"):
            analysis()
    assert study.findings().importance is None


def test_training_error_gets_no_intervals():
    X, y = regression([1, 0])
    study = fuzz(Ridge(), X, y, cv=[(np.arange(300), np.arange(300))])
    assert study.importance()["low"].isna().all() and "no intervals" in study.summary()
    with pytest.raises(ValueError, match="training rows"):
        study.honest_loss()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {"c0": 1}}, r"lacks \['c1', 'c2'\]"),
        ({"costs": {"c0": 1, "c1": 1, "c2": -1}}, "cost of 'c2'"),
        ({"costs": {"c9": 1}}, "Unknown dimension 'c9'"),
        ({"costs": [1, 2, 3]}, "costs must be a dict"),
        ({"max_dims": 0}, "max_dims must be"),
        ({"budget": 3}, "budget must be a whole number of at least 5"),
        ({"budget": 7.5}, "budget must be"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fuzz(Ridge(), *regression([1, 1, 1]), **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda study: study.loss(["c7"]), "known ones are"),
        (lambda study: study.subsets(-1), "top must be"),
        (lambda study: study.interactions(1), "order must be"),
        (lambda study: study.honest_loss("worst"), "'recommended' or 'best'"),
        (lambda study: study.reassess(level=95), "level must be"),
        (lambda study: study.reassess(margin=2), "margin is a share"),
        (lambda study: study.compare(["c0"]), "at least two"),
        (lambda study: study.plot("pie"), "kind must be"),
    ],
)
def test_bad_calls_are_named(small, call, message):
    with pytest.raises(ValueError, match=message):
        call(small[0])
