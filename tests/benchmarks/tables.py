"""Tables with gaps and categories, and the pipeline that people put in front of them."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def ordinary(model):
    """Impute and scale the numbers, encode the categories, and fit. It runs on any columns."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encode = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(encode, model)


def mixed_table(rows, seed=0, numbers=7, levels=(2, 4, 7)):
    """Correlated numbers in odd units with 5% missing, categories, and a signal from both."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, numbers)) + 0.6 * rng.normal(size=(rows, 1))
    signal = values @ rng.normal(0, 0.4, numbers)
    values = (values + rng.normal(0, 3, numbers)) * 10 ** rng.uniform(-1, 3, numbers)
    values[rng.random(values.shape) < 0.05] = np.nan
    X = pd.DataFrame(values).add_prefix("n")
    for place, count in enumerate(levels):
        codes = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 3)))
        X[f"c{place}"] = [f"level {code}" for code in codes]
        signal += rng.normal(0, 0.5, count)[codes]
    return X, signal - signal.mean()
