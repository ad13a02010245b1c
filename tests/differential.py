"""Random problems, each scored by us and by `cross_val_score` on a model written for the subset."""

import json
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import sklearn
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, metrics, neighbors, preprocessing, svm, tree
from sklearn.base import is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import has_fit_parameter
from xgboost import XGBRegressor

from structural_fuzzing.landscape import Landscape
from structural_fuzzing.refit.estimators import parts_of
from structural_fuzzing.refit.kernels.scales import check_scales
from structural_fuzzing.refit.problem import make_problem
from structural_fuzzing.refit.source import RefitSource

NAMES = list("abcd")
SCORERS = {
    "value": [
        *("neg_mean_squared_error", "neg_mean_squared_error", "neg_mean_absolute_error", "r2"),
        *("neg_root_mean_squared_error", "neg_median_absolute_error", "explained_variance"),
    ],
    "count": ["neg_mean_poisson_deviance", "neg_mean_squared_error", "neg_mean_absolute_error"],
    "amount": ["neg_mean_gamma_deviance", "neg_mean_poisson_deviance", "r2"],
    "two": [
        *("neg_brier_score", "neg_log_loss", "roc_auc", "accuracy", "balanced_accuracy"),
        *("f1", "precision", "recall", "f1_macro", "average_precision"),
    ],
    "three": [
        *("neg_brier_score", "neg_log_loss", "roc_auc_ovr", "accuracy"),
        *("balanced_accuracy", "f1_macro", "matthews_corrcoef"),
    ],
}
REFUSALS = ("is missing from a fold", "not a mean over rows", "ignores columns so much")


def pick(rng, *options):
    return options[rng.integers(len(options))]


def draw_table(rng, rows):
    """Four correlated columns of any scale, offset and dtype, and a signal in them."""
    normal = rng.normal(size=(rows, 4)) + pick(rng, 0, 0, 0.5, 3) * rng.normal(size=(rows, 1))
    normal /= normal.std(axis=0)
    signal = normal @ (rng.normal(size=4) * rng.integers(2, size=4))
    table, everywhere = pd.DataFrame(), pick(rng, None, None, "float64", "float64", "float32")
    tame = rng.random() < 0.5
    for name, values in zip(NAMES, normal.T, strict=True):
        scale = 1 if tame else pick(rng, 1, 1, 1e-3, 10, 1e3)
        offset = 0 if tame else pick(rng, 0, 0, 5, 100, 1e4) * scale
        dtype = everywhere or pick(rng, "float64", "float64", "float32", "int64", "bool", "Float64")
        if dtype == "bool":
            table[name] = values > 0.3
        elif dtype == "int64":
            table[name] = np.round(values * 20 + offset).astype(dtype)
        else:
            table[name] = pd.Series(values * scale + offset).astype(dtype)
    return table, signal


def draw_target(rng, kind, signal):
    noisy = signal + pick(rng, 0.1, 1, 1) * rng.normal(size=len(signal))
    mean = np.exp(np.clip(signal / 2, -2, 2))
    if kind == "value":
        return noisy * pick(rng, 1, 1e-3, 1e4) + pick(rng, 0, 0, 1e3)
    if kind == "count":
        return rng.poisson(mean)
    if kind == "amount":
        return rng.gamma(2, mean)
    if kind == "two":
        return (noisy > np.quantile(noisy, pick(rng, 0.5, 0.5, 0.8))).astype(pick(rng, int, bool))
    labels = pick(rng, np.array([-3, 0, 7]), np.array(["low", "mid", "high"]))
    return labels[np.digitize(noisy, np.quantile(noisy, [0.3, 0.7]))]


def draw_model(rng, kind):
    """A function that writes the last step afresh for the columns that reach it, in their order."""
    penalty, intercept = pick(rng, 1e-3, 1.0, 1.0, 100.0), pick(rng, True, True, True, False)
    sign = dict(zip(NAMES, rng.integers(-1, 2, size=4).tolist(), strict=True))
    together = [set(rng.choice(NAMES, 2, replace=False)) for _ in range(2)]
    variance = dict(zip(NAMES, rng.uniform(0.1, 10, 4), strict=True))
    weight, near = pick(rng, None, None, "balanced"), pick(rng, "uniform", "distance")
    small = {"n_estimators": 3, "n_jobs": 1, "random_state": 0}
    light = {**small, "min_child_samples": 3, "verbose": -1}

    def signs(names):
        return [sign[name] for name in names]

    def sets(names):
        found = [[at for at, name in enumerate(names) if name in each] for each in together]
        return [each for each in found if each]

    def with_singles(names):
        return sets(names) + [[at] for at in range(len(names))]

    def grown(**options):
        return tree.DecisionTreeRegressor(max_depth=3, random_state=0, **options)

    plain = {
        "value": [
            *[linear_model.LinearRegression(fit_intercept=intercept)] * 3,
            *[linear_model.Ridge(penalty, fit_intercept=intercept)] * 3,
            linear_model.Ridge(penalty, solver=pick(rng, "svd", "lsqr", "cholesky")),
            linear_model.RidgeCV(),
            linear_model.Lasso(penalty / 10),
            neighbors.KNeighborsRegressor(3, weights=near),
            grown(max_features=1),
            GridSearchCV(grown(), {"max_depth": [0, 1, 4]}, cv=2),
        ],
        "count": [
            *[linear_model.PoissonRegressor(alpha=penalty / 10, fit_intercept=intercept)] * 3,
            linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky"),
            linear_model.TweedieRegressor(power=1.5, alpha=penalty / 10),
            grown(criterion="poisson"),
        ],
        "amount": [
            linear_model.GammaRegressor(alpha=penalty / 10, fit_intercept=intercept),
            linear_model.TweedieRegressor(power=pick(rng, 0, 1, 2, 3), link="log"),
        ],
        "two": [
            *[linear_model.LogisticRegression(C=penalty, fit_intercept=intercept)] * 3,
            linear_model.LogisticRegression(C=penalty, class_weight=weight),
            linear_model.LogisticRegression(solver="newton-cholesky", class_weight=weight),
            LinearDiscriminantAnalysis(solver=pick(rng, "svd", "svd", "lsqr")),
            GaussianNB(),
            neighbors.KNeighborsClassifier(4, weights=near),
            svm.SVC(max_iter=1000),
            tree.DecisionTreeClassifier(max_depth=3, random_state=0),
            LGBMClassifier(**light),
        ],
    }
    by_column = [
        lambda names: grown(monotonic_cst=signs(names)),
        lambda names: GridSearchCV(grown(), {"monotonic_cst": [signs(names), None]}, cv=2),
        lambda names: XGBRegressor(monotone_constraints=str(tuple(signs(names))), **small),
        lambda names: XGBRegressor(
            interaction_constraints=json.dumps(with_singles(names)), **small
        ),
        lambda names: LGBMRegressor(mc=",".join(map(str, signs(names))), **light),
        lambda names: LGBMRegressor(interaction_constraints=with_singles(names), **light),
        lambda names: ensemble.HistGradientBoostingRegressor(
            max_iter=2, min_samples_leaf=3, interaction_cst=sets(names) or None, random_state=0
        ),
        lambda names: neighbors.KNeighborsRegressor(
            3, metric="seuclidean", metric_params={"V": np.array([variance[n] for n in names])}
        ),
    ]
    if kind == "value" and rng.random() < 0.3:
        return pick(rng, *by_column), True
    model = pick(rng, *plain["two" if kind == "three" else kind])
    return lambda names: sklearn.clone(model), False


def draw_front(rng, table, one_to_one):
    """A function that writes the steps before the model, and gives the columns' order after them.

    It may put gaps or text into the table.
    """
    scaler = pick(
        rng,
        *[preprocessing.StandardScaler()] * 3,
        preprocessing.StandardScaler(with_mean=False),
        preprocessing.MinMaxScaler(),
        preprocessing.RobustScaler(),
    )
    first, style = rng.permutation(NAMES)[:2].tolist(), pick(rng, "names", "positions")

    def reordered(names):
        chosen = [name for name in first if name in names]
        choice = chosen if style == "names" else [names.index(name) for name in chosen]
        step = make_column_transformer((scaler, choice), remainder="passthrough")
        return [step], chosen + [name for name in names if name not in chosen]

    def encoded(names):
        numbers = make_column_selector(dtype_include=["number", "bool"])
        words = [name for name in names if name == "c"]
        return [make_column_transformer((scaler, numbers), (encoder, words))], None

    def same(*steps):
        return lambda names: (list(steps), names)

    kinds = ["none", "none", "scaled", "scaled", "reordered", "gaps"]
    kind = pick(rng, *kinds, *([] if one_to_one else ["words", "words", "mixed"]))
    if kind == "gaps":
        table["b"] = table["b"].astype(float).mask(rng.random(len(table)) < 0.1)
        return same(SimpleImputer(strategy=pick(rng, "mean", "median")), scaler)
    if kind == "words":
        levels = pd.qcut(table["c"].astype(float).rank(method="first"), pick(rng, 2, 3, 12), False)
        table["c"] = levels.map("level {}".format).astype(pick(rng, object, "category"))
        drop = pick(rng, None, "first")
        encoder = preprocessing.OneHotEncoder(drop=drop, handle_unknown="ignore")
        return encoded
    if kind == "mixed":
        splines = preprocessing.SplineTransformer(n_knots=3, degree=2)
        return same(scaler, pick(rng, PCA(), preprocessing.PolynomialFeatures(2), splines))
    return {"none": same(), "scaled": same(scaler), "reordered": reordered}[kind]


@dataclass
class Case:
    table: pd.DataFrame
    y: np.ndarray
    write: object
    scoring: str
    splits: list
    weights: np.ndarray | None
    routing: bool
    fixed: list
    subsets: list


def draw_case(seed):
    rng = np.random.default_rng(seed)
    kind = pick(rng, "value", "value", "value", "two", "two", "three", "count", "amount")
    rows = pick(rng, 40, 60, 150)
    table, signal = draw_table(rng, rows)
    y = draw_target(rng, kind, signal)
    last, one_to_one = draw_model(rng, kind)
    front = draw_front(rng, table, one_to_one)

    def write(names):
        steps, order = front(names)
        return sklearn.clone(make_pipeline(*steps, last(order)) if steps else last(order))

    model = last(NAMES)
    weights = None
    if has_fit_parameter(getattr(model, "estimator", model), "sample_weight"):
        weights = pick(rng, None, None, rng.uniform(0.2, 3, rows), rng.integers(1, 4, rows))
    scorers = SCORERS[kind]
    if is_classifier(model) and not hasattr(model, "predict_proba"):
        scorers = ["accuracy", "f1_macro", *(["roc_auc"] if kind == "two" else [])]
    splits = list(KFold(2, shuffle=True, random_state=seed).split(table))
    fixed = pick(rng, [], [], [str(rng.choice(NAMES))])
    free = [name for name in NAMES if name not in fixed]
    subsets = [rng.choice(free, rng.integers(1, len(free) + 1), False).tolist() for _ in range(2)]
    scoring, routing = pick(rng, *scorers), rng.random() < 0.2
    return Case(table, y, write, scoring, splits, weights, routing, fixed, subsets)


def asking_for_weights(model):
    for part in parts_of(model):
        for method in ("fit", "score"):
            if "sample_weight" in getattr(getattr(part, f"set_{method}_request", 0), "__doc__", ""):
                getattr(part, f"set_{method}_request")(sample_weight=True)
    return model


def by_hand(case, dims):
    names = [name for name in NAMES if name in (*dims, *case.fixed)]
    model, table, y, weights = case.write(names), case.table[names], case.y, case.weights
    scorer, best = metrics.get_scorer(case.scoring), not case.scoring.startswith("neg_")
    if weights is None:
        return best - cross_val_score(model, table, y, cv=case.splits, scoring=scorer).mean()
    if case.routing:
        options = {"scoring": scorer.set_score_request(sample_weight=True), "cv": case.splits}
        params = {"sample_weight": weights}
        scores = cross_val_score(asking_for_weights(model), table, y, params=params, **options)
        return best - scores.mean()
    keys = ["sample_weight"]
    if hasattr(model, "steps"):
        takers = [name for name, step in model.steps[:-1] if has_fit_parameter(step, keys[0])]
        keys = [f"{name}__sample_weight" for name in (*takers, model.steps[-1][0])]
    params = dict.fromkeys(keys, weights)
    fits = cross_validate(model, table, y, cv=case.splits, params=params, return_estimator=True)
    scores = [
        scorer(fitted, table.iloc[test], y[test], sample_weight=weights[test])
        for fitted, (_, test) in zip(fits["estimator"], case.splits, strict=True)
    ]
    return best - np.mean(scores)


def own_noise(case, dims, loss):
    """How far scikit-learn's own loss moves when each float moves by its last bit."""
    rng, moves = np.random.default_rng(0), []
    for _ in range(6):
        table = case.table.copy()
        for name in table.select_dtypes("floating"):
            values = table[name].to_numpy(table[name].dtype.type, na_value=np.nan)
            towards = rng.choice([-np.inf, np.inf], len(values)).astype(values.dtype)
            distinct = np.unique(values, return_inverse=True)[1]  # equal values stay equal
            table[name] = np.nextafter(values, towards[distinct])
        y = case.y
        if y.dtype == float:
            y = np.nextafter(y, rng.choice([-np.inf, np.inf], len(y)))
        moves.append(abs(by_hand(replace(case, table=table, y=y), dims) - loss))
    return np.nanmax(moves)


def compare(seed):
    """For each subset of a draw: how it was computed, its relative error, and any disagreement."""
    case = draw_case(seed)
    routing = sklearn.config_context(enable_metadata_routing=case.routing)
    with routing, warnings.catch_warnings(action="ignore"):
        model = case.write(NAMES)
        try:
            problem = make_problem(
                model, case.table, case.y, fixed=case.fixed, scoring=case.scoring,
                cv=case.splits, sample_weight=case.weights,
            )  # fmt: skip
            source = RefitSource(problem)
            check_scales(source.prepared)
        except ValueError as error:
            expected = any(words in str(error) for words in REFUSALS)
            return [("refused", 0.0, None if expected else f"seed {seed}: {error}")]
        landscape = Landscape(source, progress=False)
        return [compare_subset(seed, case, landscape, dims) for dims in case.subsets]


def compare_subset(seed, case, landscape, dims):
    mask = landscape.mask(dims)
    ours = landscape.losses([mask])[0]
    try:
        theirs = by_hand(case, dims)
    except (ValueError, TypeError, AttributeError, np.linalg.LinAlgError):
        theirs = np.nan
    if not np.isfinite(theirs):
        return "scikit-learn fails", 0.0, None
    way = "refit" if mask in landscape.outcomes else "kernel"
    single = (case.table.dtypes == "float32").any() or "XGB" in repr(case.write(NAMES))
    allowed = 5e-3 if way == "kernel" else 1e-4 if single else 1e-6
    error = abs(ours - theirs) / max(abs(theirs), 1e-9)
    if error <= allowed:
        return way, error, None
    if abs(ours - theirs) <= 3 * own_noise(case, dims, theirs):
        return f"{way}, where scikit-learn is as unsteady", error, None
    model = " ".join(repr(case.write(NAMES)).split())
    facts = f"{case.scoring}, {dims} + {case.fixed}, {case.table.dtypes.astype(str).tolist()}"
    failure = landscape.failures.get(mask, "")
    return way, error, f"seed {seed}: {way} {ours} for {theirs}; {facts}; {model} {failure}"
