"""Losses by scikit-learn alone, for the kernels' tests."""

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline

from structural_fuzzing.landscape import Landscape
from structural_fuzzing.refit.problem import make_problem
from structural_fuzzing.refit.source import RefitSource


def weighted_score(model, X, y, weights, scoring, splits):
    is_pipeline = isinstance(model, Pipeline)
    prefixes = [f"{name}__" for name, _ in model.steps] if is_pipeline else [""]
    scores = []
    for train, test in splits:
        arguments = {f"{prefix}sample_weight": weights[train] for prefix in prefixes}
        fitted = clone(model).fit(X[train], y[train], **arguments)
        scores.append(get_scorer(scoring)(fitted, X[test], y[test], sample_weight=weights[test]))
    return np.mean(scores)


class Case:
    """A problem's landscape, beside what scikit-learn makes of the same arguments."""

    def __init__(self, model, X, y, n_jobs=None, **options):
        self.model, self.X, self.y, self.options = model, X, np.asarray(y), options
        self.problem = make_problem(model, X, y, **options)
        self.landscape = Landscape(RefitSource(self.problem, n_jobs))
        self.kernel = self.landscape.source.kernel
        self.masks = np.arange(1 << min(self.landscape.n, 20))

    def expected(self, mask):
        groups = self.options.get("feature_groups")
        groups = list(groups.values()) if groups else [[j] for j in range(self.X.shape[1])]
        chosen = [j for dim, group in enumerate(groups) if mask >> dim & 1 for j in group]
        columns = sorted({*chosen, *self.options.get("fixed", ())})
        null = DummyClassifier() if is_classifier(self.model) else DummyRegressor()
        model, X = (self.model, self.X.take(columns, axis=1)) if columns else (null, self.X)
        scoring, splits = self.problem.scoring.given, self.problem.folds.splits
        if (weights := self.options.get("sample_weight")) is None:
            score = cross_val_score(model, X, self.y, scoring=scoring, cv=splits).mean()
        else:
            score = weighted_score(model, X, self.y, weights, scoring, splits)
        return -score if scoring.startswith("neg_") else 1 - score

    def check(self, rtol, masks=None, atol=1e-12):
        """Compare the landscape's losses with scikit-learn's, by default on every subset."""
        masks = self.masks if masks is None else masks
        expected = [self.expected(int(mask)) for mask in masks]
        np.testing.assert_allclose(self.landscape.losses(masks), expected, rtol, atol)

    @property
    def refitted(self):
        """The masks so far that no kernel answered."""
        return set(self.landscape.outcomes)

    def kernel_losses(self, masks):
        """The kernel's own answers for sorted masks, with NaN where it stands aside."""
        losses = np.empty(len(masks))
        for part, values in self.kernel.losses(masks):
            losses[np.searchsorted(masks, part)] = values
        return losses


def random_design(rng, rows, width):
    """Correlated columns, and options with overlapping or plain groups, fixed columns, weights."""
    X = rng.normal(size=(rows, width)) + 0.5 * rng.normal(size=(rows, 1))
    order, options = rng.permutation(width).tolist(), {}
    if rng.random() < 0.7:
        options["fixed"] = order[: rng.integers(2)]
        groups = [part.tolist() for part in np.array_split(order[1:], 4)]
        if rng.random() < 0.3:
            groups[2].append(groups[0][0])
        options["feature_groups"] = dict(zip("abcd", groups, strict=True))
    if rng.random() < 0.5:
        options["sample_weight"] = rng.uniform(0.2, 3, rows)
    return X, options
