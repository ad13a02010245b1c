"""How often a real effect is called needed, beside the best tests that we know of."""

import time

import numpy as np
import statsmodels.api as sm
from benchmarks.calibration import repeated
from benchmarks.calibration.claims import MODELS
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from statsmodels.stats.multitest import multipletests

import structural_fuzzing as sf
from structural_fuzzing.inference.evidence import Evidence
from structural_fuzzing.inference.gains import Gains
from structural_fuzzing.inference.verdicts import Removals

SIZES = {"linear": [2, 3, 4, 5, 0, 0, 0], "flexible": [4, 6, 8, 10, 0, 0]}


def chain(rng, rows, columns):
    """Columns that correlate by 0.4 with the next, and their coefficients' standard errors."""
    covariance = 0.4 ** np.abs(np.subtract.outer(range(columns), range(columns)))
    X = rng.multivariate_normal(np.zeros(columns), covariance, rows)
    return X, np.sqrt(np.diag(np.linalg.inv(covariance)) / rows)


def needed(model, X, y, seed):
    """The verdict rests on the full model and its ablations, so nothing more is worked out."""
    study = sf.fuzz(model, X, y, max_dims=1, random_state=seed, progress=False)
    return Removals(Gains(Evidence(study.landscape, study.survey))).needed


def beside_wald(seed, model, rows):
    """Effects of so many standard errors, and the sandwich Wald test under Holm's rule."""
    rng = np.random.default_rng(seed)
    X, errors = chain(rng, rows, len(SIZES["linear"]))
    signal = X @ (SIZES["linear"] * errors)
    if model == "logistic":
        y = (2.4 * signal > rng.logistic(size=rows)) * 1
        fit = sm.Logit(y, sm.add_constant(X)).fit(disp=0, cov_type="HC0")
    else:
        y = signal + rng.normal(size=rows)
        fit = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3", use_t=True)
    peer = multipletests(fit.pvalues[1:], method="holm")[0]
    return {"ours": needed(MODELS[model], X, y, seed), "peer": peer}


def bent(seed, rows):
    """The second and fourth effects are curved, with the same variance as straight ones."""
    rng = np.random.default_rng(seed)
    X, errors = chain(rng, rows, len(SIZES["flexible"]))
    terms = X.copy()
    terms[:, 1], terms[:, 3] = np.abs(X[:, 1]) / 0.6, np.sin(2 * X[:, 3]) / 0.7
    return X, terms @ (SIZES["flexible"] * errors) + rng.normal(size=rows)


def beside_hidimstat(seed, model, rows):
    from hidimstat import CFICV

    X, y = bent(seed, rows)
    folds = KFold(5, shuffle=True, random_state=seed)
    peer = CFICV(
        clone(MODELS[model]), folds, imputation_model_continuous=RidgeCV(), random_state=seed
    )
    peer.fit_importance(X, y)
    found = multipletests(np.nan_to_num(peer.pvalues_, nan=1), method="holm")[0]
    return {"ours": needed(MODELS[model], X, y, seed), "peer": found}


def figures():
    for simulation, model, rows, runs in [
        (beside_wald, "least squares", 250, 500),
        (beside_wald, "least squares", 3000, 500),
        (beside_wald, "logistic", 500, 300),
        (beside_hidimstat, "boosted", 400, 50),
        (beside_hidimstat, "forest", 400, 50),
    ]:
        linear = simulation is beside_wald
        results = repeated(simulation, runs, model=model, rows=rows)
        sizes = np.array(SIZES["linear" if linear else "flexible"])
        about = {"model": model, "rows": rows, "peer's name": "robust Wald" if linear else "CFICV"}
        for size in np.unique(sizes).tolist():  # at size 0, the share of studies with a false claim
            found = {
                who: np.stack(results[who])[:, sizes == size].any(axis=1).mean() for who in results
            }
            yield about | {"studies": runs, "size": size, **found}


def cost():
    """The verdicts' time over that of an exhaustive search of eight dimensions."""
    rng = np.random.default_rng(0)
    X, errors = chain(rng, 400, 8)
    y = X @ ([10, 8, 6, 4, 0, 0, 0, 0] * errors) + rng.normal(size=400)
    for name, model in {
        "forest of 20 trees": RandomForestRegressor(20),
        "30 boosted trees": HistGradientBoostingRegressor(max_iter=30),
    }.items():
        began = time.process_time()
        study = sf.fuzz(model, X, y, progress=False)
        searched = time.process_time()
        study.importance(), study.interactions()
        yield {"model": name, "added": (time.process_time() - searched) / (searched - began)}
